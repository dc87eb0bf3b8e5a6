// Chooses a side for the tasks that may run anywhere.
//
// A lone task goes to the side that would finish it first. In a stream, a side's pace is the slowest of submitting
// tasks to it, running them there, and following their chains, and the stream goes to the side with the better pace.
//
// A task is weighed as late as it can be: when it is ready, or when a device has room and the cores have a queue. Only
// one that gains from being sent ahead is weighed sooner. Weighing reads cache lines that other threads write, so a
// decision for a short task stands for the thread's next ones of that type, which follow it when they are ready.
// In a stream they follow it as they are submitted.
#pragma once

#include "scheduler/core/offload.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/memory/device_cache.hpp"
#include "scheduler/placement/chain_count.hpp"
#include "scheduler/placement/submit_meter.hpp"
#include "scheduler/placement/task_pattern.hpp"

#include <optional>

namespace tandem::detail {

// Any thread may call any member, for a task that it has to itself.
class placer final : public work_source {
 public:
  placer(const pool& threads, const device_set& devices);

  // Call first for each new `anywhere` task. If it is like the thread's last, and a decision for the cores still
  // stands, it follows that and needs nothing else. Otherwise this returns false.
  bool admit_like_last(task_record& task, std::span<const viewed_range> views) {
    memo* const mine = last_.followed;
    if (last_.key != key_ || !last_.pattern.matches(task, views)) return false;
    if (mine->followers == 0 || !mine->meter.is_in_same_burst()) return false;
    --mine->followers;
    task.portable().costs = mine->costs;
    task.where = placement::cpu;
    task.why = mine->why;
    if (mine->group != nullptr) {
      ++mine->in_a_row;
      mine->cached_chains.add_task(views);
    }
    mine->meter.count_task(*mine->costs);
    return true;
  }

  // Call for any other that either side can run. Places it if a decision stands for it.
  template <class ViewsCachedMemory>
  void admit(task_record& task, std::span<const viewed_range> views, ViewsCachedMemory views_cached_memory) {
    memo& mine = memo_of(*task.costs());
    if (!mine.meter.is_in_same_burst()) {
      mine.meter.start_burst();
      if (mine.covers_new_tasks && mine.side != cores) mine.followers = 0;
    }
    mine.meter.count_task(*mine.costs);
    last_.pattern.clear();
    last_.is_repeat = std::exchange(last_.followed, &mine) == &mine;
    if (mine.followers == 0 || !mine.covers_new_tasks || mine.group != nullptr || views_cached_memory()) return;
    follow(task, mine);
    if (key_ != serial_) return;
    expect_more_like(task, views, [](std::size_t) { return byte_range{0, UINTPTR_MAX}; });
    last_.key = serial_;  // such bounds must not outlast a special allocation that has come meanwhile
  }

  // Call before each allocation of memory::device or memory::cached, which a task's views may then be of.
  void note_special_memory();

  // Returns `anywhere` for a task that should be queued for whichever side gets to it.
  placement place_ready(task_record& task) {
    memo& mine = memo_of(*task.costs());
    return mine.followers != 0 && mine.group == nullptr ? follow(task, mine) : weigh_ready(task, mine);
  }
  // May leave it to place_ready().
  void place_waiting(task_record&, const predecessor_summary&);

  void place_with_cached_memory(task_record&, std::span<const viewed_range>, buffer_group&, cached_bytes to_move);
  // Call before that for a task that writes. Returns true if the decision for an earlier one stands for it too.
  bool follow_last_with_group(task_record& task, std::span<const viewed_range> views, const buffer_group& group) {
    memo& mine = memo_of(*task.costs());
    if (std::exchange(mine.group, &group) != &group) mine.in_a_row = mine.followers = 0;
    ++mine.in_a_row;
    if (mine.followers == 0 || side_with(group.side()) != mine.side) return false;
    mine.cached_chains.add_task(views);
    follow(task, mine);
    return true;
  }
  // Call after a task has followed a decision, for admit_like_last(). See task_pattern::set() for the bounds.
  template <class Bounds>
  void expect_more_like(task_record& task, std::span<const viewed_range> views, Bounds bounds_of) {
    if (task.where != placement::cpu || !last_.is_repeat) return;
    last_.key = key_;
    last_.pattern.set(task, views, bounds_of);
  }

  // Call when a task on cached memory has needed more than the last, since its group may have moved.
  static void expect_nothing() { last_.pattern.clear(); }

  // Judges by a task that is or was lately in the queue.
  bool device_might_take(unsigned device, queue_state) const override;
  // Places the task on the device if it will finish sooner there.
  bool give_to_device(task_record&, unsigned device, queue_state) override;
  // How many tasks of the queue a core should take at once.
  std::size_t worth_taking_at_once() const;

 private:
  // Only the first device takes whole streams, and has copies of cached memory.
  static constexpr unsigned cores = task_costs::cores, first_device = task_costs::side_of(0), either_side = ~0U;
  static bool is_device(unsigned side) { return side != cores && side != either_side; }
  static unsigned other_than(unsigned side) { return side == cores ? first_device : cores; }
  static unsigned side_with(copy_side copy) { return copy == copy_side::host ? cores : first_device; }

  // What one thread remembers about one type.
  struct memo {
    std::uint64_t placer = 0;
    task_costs* costs = nullptr;
    submit_meter meter{};

    unsigned side = either_side;  // the last decision
    reason why{};
    unsigned followers = 0;               // how many more tasks it stands for
    bool covers_new_tasks = false;        // and not only ready ones
    const buffer_group* group = nullptr;  // that those must write, or null if they must view no cached memory
    unsigned in_a_row = 0;                // that have written that group

    // As the last task with an unfinished predecessor showed.
    float chains = 1e9F;
    unsigned mixed_for = 0;       // if it followed another type, for how many more ready tasks that is taken to hold
    chain_count cached_chains{};  // users of cached memory are placed before their predecessors are known
    std::uint64_t takings = 0;    // from the cores' queue
  };

  // Invariant: while the pattern is set, it is of tasks that `followed` has placed on the cores.
  struct last_task {
    memo* followed = nullptr;
    bool is_repeat = false;  // of the type before it
    std::uint64_t key = 0;
    task_pattern pattern;
  };

  memo& memo_of(task_costs& costs) const {
    memo& mine = memos_[costs.number % memos_.size()];
    if (mine.costs != &costs || mine.placer != serial_) [[unlikely]] {
      mine = {serial_, &costs};
      last_.pattern.clear();
    }
    return mine;
  }

  static placement assign(task_record& task, unsigned side, reason why) {
    task.why = why;
    if (task.extras != nullptr && !task.borrows_extras) note_predictions(task, is_device(side) ? side : first_device);
    if (side == either_side) return placement::anywhere;
    if (side != cores) task.device = static_cast<std::uint8_t>(task_costs::device_of(side));
    return task.where = side == cores ? placement::cpu : placement::gpu;
  }
  static placement follow(task_record& task, memo& mine) {
    --mine.followers;
    return assign(task, mine.side, mine.why);
  }
  // Places a task, and lets that stand for so many more.
  static placement decide(task_record&, memo&, unsigned side, reason why, unsigned followers);
  static void note_predictions(task_record&, unsigned device_side);

  placement weigh_ready(task_record&, memo&);
  unsigned side_for_stream(const memo&) const;
  placement send_stream(task_record&, memo&, unsigned side) const;
  placement send_lone(task_record&, memo&, unsigned side);
  bool is_taking_tasks(memo&, unsigned side) const;
  unsigned soonest_side(const task_record&, const task_costs&) const;
  bool run_as_trial(task_record&, unsigned side) const;
  bool should_split(task_record&) const;

  bool is_tiny(const task_costs&) const;
  float occupancy_on(const task_costs&, unsigned side) const;
  float pace_on(const memo&, unsigned side, float chains) const;
  std::optional<float> gain_on_device(const task_costs&, unsigned device, queue_state) const;
  bool goes_by_pace(const memo&) const;
  float gain_with_data(const memo&, std::array<float, 2> paces) const;
  reason reason_for(const task_costs&, unsigned side) const;

  static thread_local constinit std::array<memo, 8> memos_;
  static thread_local constinit last_task last_;

  const pool& pool_;
  const device_set& devices_;
  const std::uint64_t serial_;
  const float threads_;
  relaxed_atomic<std::uint64_t> key_;       // `serial_` at first, and then a new number for each special allocation
  relaxed_atomic<unsigned> joining_trial_;  // how many more loops follow the last that was tried on the cores
  std::atomic<const task_costs*> lately_queued_{nullptr};  // released, since a reader may never have met them
};

inline thread_local constinit std::array<placer::memo, 8> placer::memos_{};
inline thread_local constinit placer::last_task placer::last_{};

placer& placer_of(scheduler_core&);

}  // namespace tandem::detail
