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
#include "scheduler/core/standing_placement.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/memory/device_cache.hpp"
#include "scheduler/placement/chain_count.hpp"
#include "scheduler/placement/submit_meter.hpp"

#include <optional>

namespace tandem::detail {

// Any thread may call any member, for a task that it has to itself.
class placer final : public work_source {
 public:
  placer(const pool& threads, const device_set& devices, std::uint64_t model_serial);

  // Call for each new task that either side can run. Returns true if a decision stands for it, and has placed it.
  template <class ViewsCachedMemory>
  bool admit(task_record& task, ViewsCachedMemory views_cached_memory) {
    memo& mine = memo_of(*task.costs());
    if (!mine.meter.is_in_same_burst()) {
      mine.meter.start_burst();
      if (mine.covers_new_tasks && mine.side != cores) mine.followers = 0;
    }
    mine.meter.count_task(*mine.costs);
    is_repeat_ = std::exchange(last_admitted_, &mine) == &mine;
    if (mine.followers == 0 || !mine.covers_new_tasks || mine.group != nullptr || views_cached_memory()) return false;
    follow(task, mine);
    return true;
  }

  // Call after a new task has followed a decision. See standing_placement::grant().
  template <class Bounds>
  static void let_stand(task_record& task, std::span<const viewed_range> views, Bounds bounds_of, std::uint64_t key) {
    memo& mine = *last_admitted_;
    if (task.device != 0 || !is_repeat_ || mine.costs != task.costs()) return;
    if (mine.group != nullptr && !mine.cached_chains.try_pause()) return;
    standing.grant(task, views, bounds_of, key, std::min(mine.followers, mine.meter.left_in_window()));
  }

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

  // It first counts the tasks that the thread's standing_placement has placed.
  memo& memo_of(task_costs& costs) const {
    if (const unsigned placed = standing.revoke(); placed != 0) {
      last_admitted_->followers -= placed;
      last_admitted_->in_a_row += placed;
      last_admitted_->meter.count_within_window(placed);
    }
    memo& mine = memos_[costs.number % memos_.size()];
    if (mine.costs != &costs || mine.placer != serial_) [[unlikely]]
      mine = {serial_, &costs};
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
  float gain_with_data(const task_costs&) const;
  reason reason_for(const task_costs&, unsigned side) const;

  static thread_local constinit std::array<memo, 8> memos_;
  static inline thread_local constinit memo* last_admitted_ = nullptr;
  static inline thread_local constinit bool is_repeat_ = false;  // the task before the last had that memo too

  const pool& pool_;
  const device_set& devices_;
  const std::uint64_t serial_;
  const float threads_;
  relaxed_atomic<unsigned> joining_trial_;  // how many more loops follow the last that was tried on the cores
  std::atomic<const task_costs*> lately_queued_{nullptr};  // released, since a reader may never have met them
};

inline thread_local constinit std::array<placer::memo, 8> placer::memos_{};

placer& placer_of(scheduler_core&);

}  // namespace tandem::detail
