#include "scheduler/gpu/devices.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/exit_drain.hpp"
#include "scheduler/costs/saved_costs.hpp"

namespace tandem::detail {

device_set::device_set(const gpu_context& context, const options& chosen)
    : context_(context),
      name_(chosen.devices),
      stack_bytes_(chosen.gpu_stack),
      first_(chosen.first_gpu.value_or(0)),
      most_(chosen.gpus) {
  if (name_ == "none") {
    why_none_ = "devices are set to \"none\" (options::devices, TANDEM_DEVICES)";
    why_not_ready_.store(reason::devices_off, relaxed);
  } else if (name_ != "auto") {
    start();
  } else if (!any_gpu_backend_linked()) {
    why_not_ready_.store(reason::no_gpu_backend, relaxed);
  } else if (gpu_must_start_first()) {
    start_once();
  }
  begun_.store(name_ != "auto" || !any_gpu_backend_linked(), relaxed);
}

void device_set::start() {
  unsigned wanted = 1;
  for (unsigned index = 0; index < wanted; ++index) {
    unit& next = units_[index];
    next.device = open_backend(name_, {stack_bytes_, first_ + index});
    if (index == 0) context_.memory.attach(next.device);
    next.queue = std::make_unique<gpu_queue>(context_, *this, *next.device, index);
    context_.saved.introduce(index, next.device->description().name);
    wanted = std::min(most_, units_[0].device->description().devices_alike);
  }
  driven_.emplace(*units_[0].device, context_.memory);
  if (!units_[0].device->description().runs_host_code) drain_before_driver_exits();
  count_.store(wanted, release);
}

gpu_queue* device_set::start_once() {
  const std::lock_guard lock(mutex_);
  try {
    if (count() == 0 && why_none_.empty()) start();
  } catch (const std::exception& failure) {
    retry_on_oom([&] { why_none_ = failure.what(); });
    if (any_gpu_backend_linked()) why_not_ready_.store(reason::no_gpu_found, relaxed);
  }
  return if_ready();
}

void device_set::start_in_background() {
  if (begun_.exchange(true, relaxed)) return;
  starter_ = os_thread(context_.core.threads.starter(), "tandem-start", [this] { start_once(); });
}

void device_set::stop() {
  streams.stop();
  if (starter_.joinable()) starter_.join();
  for (const unit& each : units_) {
    if (each.queue) each.queue->stop();
  }
}

std::vector<std::string> device_set::names() const {
  std::vector<std::string> all(count());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = units_[i].device->description().name;
  return all;
}

std::uint64_t device_set::tasks_run() const {
  std::uint64_t total = launched_gpu_tasks.load(relaxed) + streams.tasks_run.read();
  for_each_queue([&](const gpu_queue& each) { total += each.tasks_run.read(); });
  return total;
}

std::uint64_t device_set::batches_sent() const {
  std::uint64_t total = 0;
  for_each_queue([&](const gpu_queue& each) { total += each.batches_sent.read(); });
  return total;
}

std::uint64_t device_set::progress() const {
  std::uint64_t total = streams.tasks_over.read();
  for_each_queue([&](const gpu_queue& each) { total += each.batches_retired.read(); });
  return total;
}

bool device_set::poll_for_waiter() {
  bool any = streams.poll_for_waiter();
  for_each_queue([&](gpu_queue& each) { any = each.poll_for_waiter() || any; });
  return any;
}

void device_set::wake_up() const {
  for (const unit& each : std::span(units_).first(count())) each.queue->wake_to_take();
}

void device_set::recall_cancellable() const { for_each_queue(std::mem_fn(&gpu_queue::recall_cancellable)); }

}  // namespace tandem::detail
