// A stream or queue of a device, for Tandem's kernels and copies and for the vendor's calls in native tasks.
#pragma once

#include <tandem/gpu/ring.hpp>

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tandem::detail {

// All that one launch is given.
struct planned_launch {
  const void* kernel = nullptr;  // a task type's own, or null for the workers'
  gpu::lease terms{};
  gpu::launch_args args{};
};

// Launches that one stream gets together, probably many times.
struct launch_list {
  std::vector<planned_launch> launches;
  // Whether they lately ran in a short time. A kernel that starts early takes room while it waits, and behind a long
  // one would keep unrelated work off the device.
  bool is_quick = false;
  std::shared_ptr<void> compiled = nullptr;  // by the back end
};

// For one thread at a time. Members throw tandem::error once the device has failed.
class device_stream {
 public:
  device_stream() = default;
  device_stream(const device_stream&) = delete;
  device_stream& operator=(const device_stream&) = delete;
  virtual ~device_stream() = default;

  // Makes its device the one that the vendor's calls on this thread use, which it then stays.
  virtual void make_current() {}
  // What a task's native_stream converts to.
  virtual void* handle() = 0;
  // Enqueues the workers' kernel, for terms that have no ring.
  virtual void launch(const gpu::lease&) = 0;
  // Enqueues a task type's own kernel. Only a back end whose compiler makes such kernels is asked to.
  virtual void launch(const void* /*kernel*/, const gpu::launch_terms&, const gpu::launch_args&) { std::terminate(); }
  void enqueue_one(const planned_launch& one) {
    one.kernel != nullptr ? launch(one.kernel, one.terms.launch, one.args) : launch(one.terms);
  }
  virtual void enqueue_all(launch_list& list) {
    for (planned_launch each : list.launches) {
      each.terms.launch.follows_short_kernel = false;
      enqueue_one(each);
    }
  }
  // How many blocks of a type's own kernel fit on the device together.
  virtual unsigned blocks_at_once(const void* /*kernel*/, const gpu::launch_terms&) { std::terminate(); }
  // As backend::copy_rows(), between memory that the device reaches. See device_description::copies_in_streams.
  virtual void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/, std::size_t /*rows*/,
                    std::size_t /*pitch*/) {
    std::terminate();
  }
  // Returns when all that was enqueued is over.
  virtual void wait() = 0;
  // For a caller that watches memory for the device's progress, and so would not notice a fault.
  virtual void throw_if_failed() = 0;

  // Call these around enqueueing something. Once a later mark is reached, take_time() gives the device's own figure for
  // the oldest such piece, if the back end has one.
  virtual void start_timing() {}
  virtual void stop_timing() {}
  virtual std::optional<std::chrono::nanoseconds> take_time() { return std::nullopt; }

  // Ends one task's work: nothing later starts before it is over and its writes are visible everywhere.
  // Call it on the thread that enqueued that work. Returns why the driver refused some of it, if it did.
  virtual std::optional<std::string> add_mark() = 0;
  // Removes the oldest mark if the device has got there, and returns whether it has.
  virtual bool take_mark() = 0;
  // The same when the work before that mark is known to be over, although its kernel may not have ended.
  virtual bool take_mark_early() { return take_mark(); }
};

}  // namespace tandem::detail
