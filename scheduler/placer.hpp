// Chooses a side for the tasks that may run anywhere.
//
// A side is chosen as late as it can be: when the task is ready, or when a device has room and the cores have a queue.
// Only what gains from being sent ahead is placed sooner: chains that run faster on a device, and users of cached
// memory.
#pragma once

#include "scheduler/record.hpp"
#include "scheduler/task_costs.hpp"

#include <optional>

namespace tandem::detail {

// What a new task knows of its unfinished predecessors.
struct neighbourhood {
  std::optional<unsigned> device;  // if they are all bound for this one
  bool can_move = false;           // some were placed by the cost model, and their like could come along
};

// The bytes of cached memory that would have to move for a task to run on each side.
struct cached_bytes {
  std::size_t for_cores, for_device;
};

// Any thread may call any member, for a task that it has to itself.
class placer {
 public:
  placer(engine& owner, unsigned threads) : owner_(owner), threads_(static_cast<float>(threads)) {}

  // Returns `anywhere` for a task that should be queued for whichever side gets to it.
  placement place_ready(task_record& task) {
    const task_costs& costs = *task.costs();
    const float time = costs.time_on(task_costs::cores);
    // The cores get through such tasks faster than a thread can submit them.
    const bool too_small = time != 0 && time < threads_ * tuning::submission_ns;
    if (!too_small || costs.has_trial_due() || cores_fall_behind()) return weigh_ready(task);
    return assign(task, task_costs::cores, reason::too_small);
  }

  // May leave it to place_ready().
  void place_waiting(task_record&, const neighbourhood&);
  void place_with_cached_memory(task_record&, cached_bytes to_move);

  // For a loop that is about to run. `anywhere` means both.
  placement place_loop(task_record&, std::size_t iterations);

  // The state of the cores' queue, as a device that might take from it sees it.
  struct queue_state {
    std::size_t length;
    float unserved_ns;  // since a core last took from it, while all were busy
  };
  // Judges by a task that is or was lately in the queue.
  bool device_might_take(unsigned device, queue_state) const;
  // Places the task on the device if it will finish sooner there.
  bool give_to_device(task_record&, unsigned device, queue_state);
  // How many tasks of the queue a core should take at once.
  std::size_t worth_taking_at_once() const;

 private:
  placement assign(task_record& task, unsigned side, reason why) const {
    task.why = why;
    if (task.notes != nullptr) note_predictions(task, side);
    if (side != task_costs::cores) task.device = static_cast<std::uint8_t>(side - 1);
    return task.where = side == task_costs::cores ? placement::cpu : placement::gpu;
  }
  void note_predictions(task_record&, unsigned side) const;

  placement weigh_ready(task_record&);
  std::optional<placement> run_as_trial(task_record&, unsigned first_side, unsigned last_side) const;
  bool cores_fall_behind();
  std::optional<float> gain_on_device(const task_costs&, unsigned device, queue_state) const;
  placement assign_device(task_record&, unsigned device) const;
  bool has_regretted(task_costs&, float loss, float cost_of_moving) const;

  engine& owner_;
  const float threads_;
  loose<const task_costs*> lately_queued_;
};

}  // namespace tandem::detail
