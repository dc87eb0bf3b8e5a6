// Acts for the device on the host: sends it tasks, lets it take from the cores' work, and finishes what comes back.
//
// Whoever is at hand does the polling: a waiter, an idle worker, or a thread that is streaming submissions. The agent's
// own thread does it when nobody else does, and sleeps when the device has nothing. Invariant: while `busy_` is set, or
// tasks wait in the pool's for_anywhere queue, that thread is awake or napping.
#pragma once

#include "scheduler/dispatcher.hpp"
#include "scheduler/tuning.hpp"

#include <mutex>
#include <thread>

namespace tandem::detail {

class gpu_agent {
 public:
  // One agent serves one class of workers. That of the light class takes from the cores for both.
  gpu_agent(engine& owner, backend& device, bool heavy);
  gpu_agent(const gpu_agent&) = delete;
  gpu_agent& operator=(const gpu_agent&) = delete;
  ~gpu_agent() { stop(); }

  void stop();

  const device_description& description() const { return description_; }
  const char* trace_name() const { return dispatcher_.trace_name(); }
  bool has_code_for(const gpu_kind& kind) const { return kind.device_symbol != nullptr || description_.runs_host_code; }
  bool broken() const { return broken_.load(acquire); }
  // Once broken.
  const std::string& fault() const { return dispatcher_.fault(); }

  gpu::word entry_of(const gpu_kind&);

  void send(task_record& task) {
    // An open batch means that the device is busy and somebody will poll.
    std::unique_lock guard(lock_);
    if (!dispatcher_.join_newest_batch(task)) send_anew(task, guard);
  }
  void send_early(task_record&, std::unique_ptr<gpu_links>);

  // Call after submitting a task for the device, holding no lock.
  void note_submission() {
    const unsigned count = submissions_.load(relaxed) + 1;  // racing submitters may lose a count, which is harmless
    submissions_.store(count, relaxed);
    if (count % tuning::sends_between_polls != 0) return;
    submitter_polling_.store(true, relaxed);
    poll();
    submitter_polling_.store(false, relaxed);
  }

  // Returns whether anything came back.
  bool poll_for_waiter();

  // Lets one idle worker do the polling, so that it runs what the device releases without handing it to another core.
  class idle_polling {
   public:
    explicit idle_polling(gpu_agent* agent);
    idle_polling(const idle_polling&) = delete;
    idle_polling& operator=(const idle_polling&) = delete;
    ~idle_polling() { end(); }

    void poll();

   private:
    void end();

    gpu_agent* agent_;
    unsigned submissions_ = 0;
  };

  // Call after adding to the pool's for_anywhere queue.
  void rouse() {
    if (asleep_.load(seq_cst) != 0) [[unlikely]]
      wake();
  }

  const tally& tasks_run;
  const tally& batches_sent;
  const tally& batches_retired;

 private:
  void send_anew(task_record&, std::unique_lock<spin_lock>&);
  void after_change();
  bool takes_from_cores() const { return !heavy_ && !broken(); }
  bool wants_more() const;
  bool wants_polling();
  bool poll();
  void take_from_cores();
  void check_for_fault();
  void wake();
  void sleep(clock::duration limit);
  void serve();

  engine& owner_;
  backend& device_;
  const device_description description_;
  const bool heavy_;
  std::atomic<bool> broken_{false}, stopping_{false};
  std::atomic<std::uint32_t> asleep_{0};

  // How the agent's thread knows that others are polling.
  alignas(cache_line) std::atomic<unsigned> submissions_{0};
  std::atomic<bool> submitter_polling_{false};
  alignas(cache_line) std::atomic<unsigned> waiter_polls_{0};
  spin_lock idle_poller_;

  alignas(cache_line) spin_lock lock_;   // guards the dispatcher, and writing these two
  std::atomic<bool> busy_{false};        // something is on the device or on its way
  std::atomic<bool> needs_poll_{false};  // something waits on the host's side
  dispatcher dispatcher_;
  std::thread thread_;
};

}  // namespace tandem::detail
