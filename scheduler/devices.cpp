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
  const std::shared_ptr<backend> device = open_backend(name_, backend_settings_);
  owner_.memory->space.attach(device);
  agent_ = std::make_unique<gpu_agent>(owner_, *device);
  ready_.store(agent_.get(), release);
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
}

}  // namespace tandem::detail
