// Groups tasks into batches, sends them down a channel, and sorts out what comes back.
//
// A task may be sent before its predecessors have finished, provided that they are all on the device: its batch then
// waits there for theirs. It keeps its edges on the host, and the device's hold on it counts as one more predecessor.
// So the host finishes tasks in order whatever order it hears of them in, and a task that comes back without having
// run, because something before it failed or overstayed the lease, simply becomes ready later like any other.
//
// Invariant: a task's `slot` names an unretired batch exactly while that batch holds it.
// The caller keeps calls apart, except for has_news() and has_free_workers().
#pragma once

#include "runtime/channel.hpp"
#include "scheduler/batch.hpp"

#include <tandem/task.hpp>

#include <deque>
#include <unordered_map>

namespace tandem::detail {

class dispatcher {
 public:
  dispatcher(engine& owner, backend& device, bool heavy);

  // A task with no unfinished predecessor.
  void send(task_record& task) {
    if (!join_newest_batch(task)) send_anew(task);
  }
  // Returns false if the task is not simply one more for the batch being filled.
  bool join_newest_batch(task_record& task) {
    if (open_.empty() || (task.life.load(relaxed) & task_record::has_successors) != 0) return false;
    ticketed_batch& newest = *open_.back();
    if (!newest.waits.empty() || !newest.add_alike(task)) return false;
    task.pending.store(1, relaxed);
    task.step = 0;
    task.slot.store(static_cast<std::uint16_t>(newest.ticket % gpu::ring_slots), relaxed);
    return true;
  }
  // A task whose links are set. It goes now, or when its predecessors have, or else the ordinary way.
  void send_early(task_record&);

  // Publishes every batch that is still being filled.
  void flush();
  // Takes in completions, sends what was waiting for room, and keeps the workers going.
  void collect();
  // Fails everything on the device or waiting for it, now and from now on.
  void abandon(const std::string& cause);

  gpu::word entry_of(const gpu_kind&);

  bool has_news() const { return channel_.has_news(); }
  bool has_unsent() const { return !open_.empty() || (!backlog_.empty() && !fault_.empty()); }
  bool device_is_idle() const { return channel_.in_flight() == 0; }
  bool has_free_workers() const { return channel_.in_flight() < channel_.workers(); }
  bool wants_more() const { return backlog_.empty() && has_free_workers(); }
  const std::string& fault() const { return fault_; }
  const char* trace_name() const { return device_.description().runs_host_code ? "sim" : "gpu"; }

  // Tasks that the device is done with, for finisher::take_back().
  std::vector<task_record*> returned;
  tally tasks_run, batches_sent, batches_retired;

 private:
  struct ticketed_batch : batch {
    unsigned char* payload = nullptr;
    wait_set waits;
    task_record* stored = nullptr;  // if set, the batch is this task's stored_batch and has no members of its own
    gpu::word ticket = 0;
    bool open = false;
    bool unretired = false;
    clock::time_point sent_at;  // only when tracing
  };

  // What must be over on the device before a task may start.
  struct prerequisites {
    wait_set batches;
    unsigned first_step = 0;  // within the newest of them
  };

  using failure_notes = std::vector<std::optional<std::string>>;  // by member; empty if none failed

  ticketed_batch& batch_for(gpu::word ticket) { return *by_slot_[ticket % gpu::ring_slots]; }
  void send_anew(task_record&);
  bool has_room_for(const prerequisites&) const;

  ticketed_batch* join_open_batch(task_record&, gpu::word entry, const prerequisites&);
  void refuse_if_failed(const task_record&) const;
  ticketed_batch& open_batch(const task_record&, const prerequisites&);
  void place(task_record&, const prerequisites&);
  void publish(ticketed_batch&);
  void keep_workers();

  std::optional<prerequisites> prerequisites_of(task_record&);
  bool try_early(task_record&);
  void note_followers(task_record&);
  void send_waiting();

  void retire_completed();
  void retire(ticketed_batch&, gpu::completion);
  void retire_members(const ticketed_batch&, gpu::completion, const failure_notes&);
  void retire_stored(const ticketed_batch&, gpu::completion, const failure_notes&);
  void count_run(const task_record&, const ticketed_batch&, unsigned worker);
  void hand_back(task_record&, std::uint16_t as);
  void hand_back_failed(task_record&, std::exception_ptr cause);

  engine& owner_;
  backend& device_;
  address_space& memory_;
  channel channel_;
  std::vector<ticketed_batch> batches_{gpu::ring_slots};
  std::vector<ticketed_batch*> unused_;  // the last retired is the first reused, being still in the cache
  std::array<ticketed_batch*, gpu::ring_slots> by_slot_{};
  std::vector<ticketed_batch*> open_;  // oldest first
  unsigned waiting_batches_ = 0;       // unretired ones that wait for others
  std::deque<task_record*> backlog_;   // ready, but the ring is full
  std::deque<handle> followers_;       // not ready, but their predecessors may all have been sent
  std::unordered_map<const gpu_kind*, gpu::word> entries_;
  std::pair<const gpu_kind*, gpu::word> last_entry_{};
  std::string fault_;
};

}  // namespace tandem::detail
