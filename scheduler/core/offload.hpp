// The core's one interface to everything that concerns devices: placement, cached memory and the devices' queues.
#pragma once

#include "scheduler/task/accesses.hpp"

#include <mutex>
#include <optional>
#include <span>

namespace tandem::detail {

// The unfinished predecessors of a new task that a device may run.
struct predecessor_summary {
  std::span<const weak_task> tasks;
  std::optional<unsigned> device;       // set if they are all bound for this one
  bool can_move = false;                // the cost model placed some of them, so later ones could change sides too
  bool has_other_types = false;         // than its own
  bool is_first_after_kernel = false;   // one of them is a kernel in a stream, and has no other successor
  std::uint64_t distance = UINT64_MAX;  // in submissions, back to the latest of them
};

// Any thread may call any member. The core calls it only for tasks that a device may run, and while it waits.
class offload {
 public:
  offload(const offload&) = delete;
  offload& operator=(const offload&) = delete;

  // Sets the task's `where` and `why`, or throws if it cannot run where it was asked to.
  virtual void admit(task_record&, placement asked, std::span<const viewed_range>) = 0;
  // The same for a task that is kept, to be submitted later. It leaves `anywhere` open.
  virtual void admit_for_later(task_record&, placement asked, std::span<const viewed_range>) = 0;
  // A number that no other runtime has, and that changes with each allocation of memory::device or memory::cached.
  std::uint64_t memory_key() const { return memory_key_; }

  // Whether any buffer has ever been memory::cached. If so, every task with views needs make_resident().
  bool has_cached_memory() const { return has_cached_memory_; }
  // Call first for a child, holding no lock. It may wait for what a device wrote in bytes that no ancestor views.
  virtual void fetch_for_child(std::span<const viewed_range>, const task_record& parent) = 0;
  // Submits the copies of cached memory that the task needs. Hold the lock until the task's views are in its scope.
  // `parent` is null for a task from outside, and for a child of a join from outside.
  virtual std::unique_lock<std::mutex> make_resident(task_record&, std::span<const viewed_range>,
                                                     const task_record* parent) = 0;
  // Whether a child has ever used a device's copy. If so, code in a task calls the next after learning that a task has
  // finished, which brings back what its finished children wrote there in its views.
  bool has_made_loans() const { return has_made_loans_; }
  virtual void recall_loans() = 0;
  // Submits the copies that bring back all that the caller's children have written. For a scope that `has_loans`.
  virtual void close_loans() noexcept = 0;

  // For a ready task. Returns `anywhere` if it should be queued for whichever side takes it first.
  virtual placement destination(task_record&) = 0;
  // For a ready task whose destination is a device.
  virtual void send(task_record&) = 0;
  // send() and note_submission() in one, for a new task.
  virtual void send_new(task_record&) = 0;
  // Sends a new task ahead of its predecessors, if a device can wait for them by itself.
  virtual void send_early(task_record&, const predecessor_summary&) noexcept = 0;
  // Call after submitting a task that is bound for a device, holding no lock.
  virtual void note_submission(task_record&) = 0;
  // Call after adding to the pool's for_anywhere queue.
  virtual void notify_devices() = 0;
  // How many tasks a worker should take from that queue at once.
  virtual std::size_t worth_taking_at_once() const = 0;

  // Collects finished tasks from the devices, for a thread that waits. Returns whether there were any.
  virtual bool poll() = 0;
  // One idle worker at a time polls too. The first returns false if the caller is not needed, and the second once it
  // is needed no longer. The third follows a successful first.
  virtual bool begin_idle_polling() = 0;
  virtual bool poll_idle() = 0;
  virtual void end_idle_polling() = 0;

  // Takes back the tasks that belong to groups and have not started.
  virtual void recall_cancellable() = 0;
  // A count that grows whenever a device finishes something.
  virtual std::uint64_t progress() const = 0;

 protected:
  offload() = default;
  ~offload() = default;

  relaxed_atomic<bool> has_cached_memory_, has_made_loans_;
  relaxed_atomic<std::uint64_t> memory_key_;
};

}  // namespace tandem::detail
