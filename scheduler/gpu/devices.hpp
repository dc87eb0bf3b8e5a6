// The runtime's devices, which may be absent, still starting, or ready.
// The first has the device memory and runs what is on_gpu. The others are further candidates for `anywhere`.
#pragma once

#include "runtime/kernel_stream.hpp"
#include "runtime/thread.hpp"
#include "runtime/tree_memory.hpp"
#include "scheduler/costs/tuning.hpp"
#include "scheduler/gpu/fault_errors.hpp"
#include "scheduler/gpu/gpu_queue.hpp"
#include "scheduler/gpu/stream_executor.hpp"
#include "scheduler/pool/pool.hpp"

#include <fmt/format.h>
#include <tandem/options.hpp>

#include <functional>
#include <mutex>
#include <optional>

namespace tandem::detail {

// Any thread may call any member.
class device_set {
  const gpu_context context_;

 public:
  stream_executor streams{context_, *this};

  // Starts devices that were asked for by name, or throws.
  device_set(const gpu_context&, const options&);
  device_set(const device_set&) = delete;
  device_set& operator=(const device_set&) = delete;
  ~device_set() { stop(); }

  // Call when no task is left.
  void stop();

  // How many are ready. They all become so at once.
  unsigned count() const { return count_.load(acquire); }  // pairs with the release in start()
  // These three return the first device's queue.
  gpu_queue* if_ready() const { return count() != 0 ? units_[0].queue.get() : nullptr; }

  // Begins starting them in the background, unless they are ready already.
  gpu_queue* want() {
    gpu_queue* const queue = if_ready();
    if (queue == nullptr && !begun_.load(relaxed)) start_in_background();
    return queue;
  }

  // Waits for the start. Null if there is no device, and then why_none() says why.
  gpu_queue* require() {
    gpu_queue* const queue = if_ready();
    return queue != nullptr ? queue : start_once();
  }
  const std::string& why_none() const { return why_none_; }
  // For a caller that has found none ready. It does not wait.
  reason why_not_ready() const { return why_not_ready_.load(relaxed); }

  std::vector<std::string> names() const;

  template <class Visit>
  void for_each_queue(Visit visit) const {
    for (const unit& each : std::span(units_).first(count())) visit(*each.queue);
  }

  // Returns whether anything came back.
  bool poll_for_waiter();
  // Call after adding to the pool's for_anywhere queue.
  void wake_up() const;
  // Takes back the tasks that belong to groups and have not started.
  void recall_cancellable() const;

  // The rest need ready devices.
  gpu_queue& first() const { return *units_[0].queue; }
  gpu_queue& queue_of(unsigned device) const { return *units_[device].queue; }
  // For a task that is bound for a device. One of high priority takes a stream rather than queue behind others.
  bool goes_to_stream(const task_record& task) const {
    return task.takes_stream || (urgency_of(task) == priority::high && task.kind->gpu->can_be_launched() &&
                                 task.device == 0 && !first().has_free_workers() && streams.has_started());
  }

  std::uint64_t tasks_run() const;
  std::uint64_t batches_sent() const;
  // See offload::progress().
  std::uint64_t progress() const;

  // Returns use(a stream), for a tree, which drives the device from a core. The calling worker
  // lends its place meanwhile.
  template <class Use>
  std::optional<kernel_stream::failure> drive(const task_record& task, Use use) {
    const pool::blocked lending(context_.core.threads, *this_worker);
    const gpu_queue::doorbell_watch for_mail(context_.poller.is_in_use() ? if_ready() : nullptr);
    try {
      kernel_stream_pool::loan stream(*driven_);
      return use(*stream);
    } catch (const error& fault) {
      for_each_queue(std::mem_fn(&gpu_queue::check_for_fault));  // idle ones would not notice
      throw lost_to_fault(task.label(), fault.what());
    }
  }

  tree_memory_store& trees() { return trees_; }

  // The tasks of trees.
  std::atomic<std::uint64_t> launched_gpu_tasks{0};

 private:
  struct unit {
    std::shared_ptr<backend> device;
    std::unique_ptr<gpu_queue> queue;
  };

  void start();
  gpu_queue* start_once();
  void start_in_background();

  const std::string name_;
  const std::size_t stack_bytes_;
  const unsigned first_, most_;
  std::atomic<unsigned> count_{0};
  std::atomic<bool> begun_{false};
  std::atomic<reason> why_not_ready_{reason::device_starting};

  std::mutex mutex_;  // held during a start
  std::array<unit, tuning::most_gpus> units_;
  std::optional<kernel_stream_pool> driven_;
  tree_memory_store trees_;
  std::string why_none_;
  os_thread starter_;
};

device_set& devices_of(scheduler_core&);

}  // namespace tandem::detail
