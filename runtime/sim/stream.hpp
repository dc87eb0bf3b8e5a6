// sim's stream: a thread that runs functions in order.
#pragma once

#include "runtime/device_stream.hpp"
#include "runtime/sim/fault_injection.hpp"
#include "runtime/sim/workers.hpp"
#include "runtime/thread.hpp"

#include <condition_variable>
#include <deque>
#include <functional>

namespace tandem::detail::sim {

class stream final : public device_stream {
 public:
  explicit stream(fault_injection& of_device) : faults_(of_device) {}
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() override;

  // Stands for a kernel. If it throws, the device faults.
  void enqueue(std::function<void()> work);

  void* handle() override { return this; }
  using device_stream::launch;
  void launch(const gpu::lease&) override;
  void copy(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) override;
  void wait() override;
  void throw_if_failed() override;
  std::optional<std::string> add_mark() override;
  bool take_mark() override;

 private:
  void serve();

  fault_injection& faults_;
  delays delays_{faults_.delay_seed, 0};
  std::atomic<unsigned> marks_reached_{0};
  std::optional<workers> blocks_;  // from the first launch on

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::deque<std::function<void()>> queued_;  // an empty one ends the thread
  os_thread thread_{"tandem-sim", [this] { serve(); }};
};

}  // namespace tandem::detail::sim
