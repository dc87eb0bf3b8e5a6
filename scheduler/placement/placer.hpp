// Chooses a side for the tasks that may run anywhere.
//
// A lone task goes to the side that would finish it first. In a stream, a side's pace is the slower of submitting tasks
// to it and running them there, and the stream goes to the side with the better pace.
//
// A side is chosen as late as it can be: when the task is ready, or when a device has room and the cores have a queue.
// Only what gains from being sent ahead, or is too small to be worth weighing, is placed sooner.
#pragma once

#include "scheduler/core/offload.hpp"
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

  // Call for each new task. If the first of its window was too small to leave the cores, puts it there too, and returns
  // true.
  bool keep_on_cores(task_record& task, task_costs& costs) {
    memo& mine = memo_of(costs);
    if (mine.meter.count_task()) [[unlikely]]
      start_window(mine, costs);
    if (!mine.keeps_window || memory_matters_) return false;
    last_kept_ = &mine;
    assign(task, cores, reason::too_small);
    return true;
  }

  // The same for a task whose costs have not been looked up, if it is like the last that was kept. That is a third of
  // the instructions.
  bool keep_like_last(task_record& task, std::span<const viewed_range> views) {
    memo* const mine = last_kept_;
    if (mine == nullptr || mine->placer != serial_ || !mine->keeps_window || &mine->costs->kind != task.kind)
      return false;
    if (task.extras != nullptr || task.kind->survey != nullptr || memory_matters_) return false;
    if (mine->costs->size != size_class::of(task, views)) return false;
    if (!mine->meter.count_within_window()) return false;
    task.portable().costs = mine->costs;
    task.where = placement::cpu;
    task.why = reason::too_small;
    return true;
  }

  // Returns `anywhere` for a task that should be queued for whichever side gets to it.
  placement place_ready(task_record& task) {
    memo& mine = memo_of(*task.costs());
    if (mine.uses_left == 0) return weigh_ready(task, mine);
    --mine.uses_left;
    return follow(task, mine);
  }

  // Call before handing out memory::device or memory::cached. From then on, every task's views are looked at.
  void note_special_memory() { memory_matters_ = true; }

  // May leave it to place_ready().
  void place_waiting(task_record&, const predecessor_summary&);
  void place_with_cached_memory(task_record&, std::span<const viewed_range>, buffer_group&, cached_bytes to_move);
  // Call before that for a task that writes. Returns true if the decision for an earlier one stands for it too.
  bool follow_last_with_group(task_record& task, std::span<const viewed_range> views, const buffer_group& group) {
    memo& mine = memo_of(*task.costs());
    if (std::exchange(mine.group, &group) != &group) mine.in_a_row = mine.followers = 0;
    ++mine.in_a_row;
    if (mine.followers == 0 || (group.side() == copy_side::host) != (mine.side == cores)) return false;
    --mine.followers;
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
  static constexpr unsigned cores = task_costs::cores, either_side = ~0U;
  static bool is_device(unsigned side) { return side != cores && side != either_side; }

  // A task on cached memory, if each side had its data.
  struct comparison {
    float gain = 0;             // of the first device over the cores; negative for a loss
    std::array<float, 2> pace;  // by side
    bool is_measured;           // on both sides
    bool is_by_pace = false;    // the gain is that of a stream
  };

  // What one thread remembers about one type. Weighing reads cache lines that other threads write, so a decision stands
  // for a few microseconds.
  struct memo {
    std::uint64_t placer = 0;
    task_costs* costs = nullptr;
    submit_meter meter{};
    bool keeps_window = false;  // on the cores

    reason why{};  // the decision for ready tasks
    unsigned side = cores, uses_left = 0;

    float chains = 1e9F;          // that the tasks form, as the last one with a predecessor showed
    unsigned idle_decisions = 0;  // since `takings` grew
    std::uint64_t takings = 0;    // from the cores' queue

    // Users of cached memory are placed before their predecessors are known.
    chain_count cached_chains{};
    const buffer_group* group = nullptr;  // of the last that wrote
    unsigned in_a_row = 0,
             followers = 0;  // how many have written that group, and how many more the decision stands for
  };

  memo& memo_of(task_costs& costs) const {
    memo& mine = memos_[costs.number % memos_.size()];
    if (mine.costs != &costs || mine.placer != serial_) [[unlikely]]
      mine = {serial_, &costs};
    return mine;
  }

  static placement assign(task_record& task, unsigned side, reason why) {
    task.why = why;
    if (task.extras != nullptr && !task.borrows_extras)
      note_predictions(task, is_device(side) ? side : task_costs::side_of(0));
    if (side == either_side) return placement::anywhere;
    if (side != cores) task.device = static_cast<std::uint8_t>(task_costs::device_of(side));
    return task.where = side == cores ? placement::cpu : placement::gpu;
  }
  static placement follow(task_record& task, memo& mine) {
    if (is_device(mine.side)) mine.meter.count_sent_to_device();
    return assign(task, mine.side, mine.why);
  }
  static void note_predictions(task_record&, unsigned device_side);
  static void start_window(memo&, task_costs&);

  placement weigh_ready(task_record&, memo&);
  std::optional<unsigned> side_for_stream(task_costs&, memo&) const;
  unsigned soonest_side(const task_record&, const task_costs&) const;
  bool run_as_trial(task_record&, unsigned side) const;
  bool should_split(task_record&) const;

  bool keep_if_tiny(const task_costs&, memo&) const;

  float core_occupancy(const task_costs& costs) const {
    return costs.time_on(cores) / (costs.kind.loop ? 1 : threads_);
  }
  float pace_on(task_costs&, unsigned side, float chains) const;
  // How much longer each task of a stream takes on the device than on the cores. Negative for a gain.
  float loss_of_pace(task_costs& costs, unsigned device, float chains) const {
    return pace_on(costs, task_costs::side_of(device), chains) - pace_on(costs, cores, chains);
  }
  std::optional<float> gain_on_device(const task_costs&, unsigned device, queue_state) const;
  comparison compare_sides(task_costs&, const memo&) const;
  static void decide_with_group(memo&, const comparison&, buffer_group&, cached_bytes to_move);
  reason reason_for(const task_costs&, unsigned side) const;

  static thread_local constinit std::array<memo, 8> memos_;
  static inline thread_local constinit memo* last_kept_ = nullptr;

  const pool& pool_;
  const device_set& devices_;
  const std::uint64_t serial_;
  const float threads_;
  relaxed_atomic<bool> memory_matters_;
  relaxed_atomic<unsigned> joining_trial_;  // how many more loops follow the last that was tried on the cores
  std::atomic<const task_costs*> lately_queued_{nullptr};  // released, since a reader may never have met them
};

inline thread_local constinit std::array<placer::memo, 8> placer::memos_{};

placer& placer_of(scheduler_core&);

}  // namespace tandem::detail
