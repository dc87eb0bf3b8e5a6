#include "scheduler/devices.hpp"

#include "scheduler/engine.hpp"

namespace tandem::detail {

device_set::device_set(engine& owner, const settings& chosen)
    : owner_(owner),
      cores_(owner.threads),
      post_(owner.post),
      name_(chosen.devices),
      stack_bytes_(chosen.gpu_stack),
      first_(chosen.first_gpu.value_or(0)),
      most_(chosen.gpus) {
  if (name_ == "none") {
    absence_ = "devices are set to \"none\" (options::devices, TANDEM_DEVICES)";
  } else if (name_ != "auto") {
    start();
  }
  begun_.store(name_ != "auto" || !any_gpu_backend_linked(), relaxed);
}

void device_set::start() {
  unsigned wanted = 1;
  for (unsigned index = 0; index < wanted; ++index) {
    unit& next = units_[index];
    next.device = open_backend(name_, {stack_bytes_, first_ + index});
    if (index == 0) owner_.memory->space.attach(next.device);
    next.light = std::make_unique<gpu_agent>(owner_, *next.device, worker_class{index, false});
    owner_.saved_costs.introduce(index, next.device->description().name);
    wanted = std::min(most_, next.device->description().devices_alike);
  }
  launcher_.emplace(*units_[0].device, owner_.memory->space);
  count_.store(wanted, release);
}

void device_set::start_heavy_class() {
  if (heavy_started_.load(acquire)) return;
  const std::lock_guard lock(mutex_);
  for (unsigned index = 0; index < count(); ++index) {
    unit& each = units_[index];
    if (each.heavy || each.device->description().heavy_workers == 0) continue;
    each.heavy = std::make_unique<gpu_agent>(owner_, *each.device, worker_class{index, true});
    each.heavy_ready.store(each.heavy.get(), release);
  }
  heavy_started_.store(true, release);
}

gpu_agent* device_set::start_once() {
  const std::lock_guard lock(mutex_);
  try {
    if (count() == 0 && absence_.empty()) start();
  } catch (const std::exception& failure) {
    insist([&] { absence_ = failure.what(); });
  }
  return if_ready();
}

void device_set::start_in_background() {
  if (!begun_.exchange(true, relaxed)) starter_ = std::thread(&device_set::start_once, this);
}

void device_set::stop() {
  if (starter_.joinable()) starter_.join();
  for (const unit& each : units_) {
    if (each.light) each.light->stop();
    if (each.heavy) each.heavy->stop();
  }
}

std::vector<std::string> device_set::names() const {
  std::vector<std::string> all(count());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = units_[i].device->description().name;
  return all;
}

bool device_set::poll_for_waiter() const {
  bool any = false;
  for_each_agent([&](gpu_agent& each) { any = each.poll_for_waiter() || any; });
  return any;
}

void device_set::rouse() const {
  for (const unit& each : std::span(units_).first(count())) each.light->rouse_to_take();
}

void device_set::recall_cancellable() const { for_each_agent(std::mem_fn(&gpu_agent::recall_cancellable)); }

}  // namespace tandem::detail
