#include "scheduler/devices.hpp"

#include "scheduler/engine.hpp"

namespace tandem::detail {

device_slot::device_slot(engine& owner, const settings& chosen)
    : owner_(owner), name_(chosen.devices), backend_settings_{chosen.gpu_stack} {
  if (name_ == "none") {
    absence_ = "devices are set to \"none\" (options::devices, TANDEM_DEVICES)";
  } else if (name_ != "auto") {
    start();
  }
  begun_.store(name_ != "auto" || !any_gpu_backend_linked(), relaxed);
}

void device_slot::start() {
  backend_ = open_backend(name_, backend_settings_);
  owner_.memory->space.attach(backend_);
  launcher_.emplace(*backend_, owner_.memory->space);
  agent_ = std::make_unique<gpu_agent>(owner_, *backend_, false);
  ready_.store(agent_.get(), release);
}

void device_slot::start_heavy_class() {
  if (heavy_if_started() != nullptr || backend_->description().heavy_workers == 0) return;
  const std::lock_guard lock(mutex_);
  if (!heavy_agent_) heavy_agent_ = std::make_unique<gpu_agent>(owner_, *backend_, true);
  heavy_ready_.store(heavy_agent_.get(), release);
}

gpu_agent* device_slot::start_once() {
  const std::lock_guard lock(mutex_);
  try {
    if (!agent_ && absence_.empty()) start();
  } catch (const std::exception& failure) {
    absence_ = failure.what();
  }
  return agent_.get();
}

void device_slot::start_in_background() {
  if (!begun_.exchange(true, relaxed)) starter_ = std::thread(&device_slot::start_once, this);
}

void device_slot::stop() {
  if (starter_.joinable()) starter_.join();
  if (agent_) agent_->stop();
  if (heavy_agent_) heavy_agent_->stop();
}

}  // namespace tandem::detail
