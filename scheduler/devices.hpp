// The runtime's device, which may be absent, still starting, or ready.
#pragma once

#include "runtime/launcher.hpp"
#include "scheduler/gpu_agent.hpp"
#include "scheduler/settings.hpp"

#include <mutex>
#include <thread>

namespace tandem::detail {

class device_slot {
 public:
  // Starts a device that was asked for by name, or throws.
  device_slot(engine& owner, const settings&);
  device_slot(const device_slot&) = delete;
  device_slot& operator=(const device_slot&) = delete;
  ~device_slot() { stop(); }

  // Call when no task is left.
  void stop();

  gpu_agent* if_ready() const { return ready_.load(acquire); }  // pairs with the release in start()

  // Begins starting it in the background, and returns it if it is ready already.
  gpu_agent* want() {
    gpu_agent* const agent = if_ready();
    if (agent == nullptr && !begun_.load(relaxed)) start_in_background();
    return agent;
  }

  // Waits for the start. Null if there is no device, and then absence() says why.
  gpu_agent* require() {
    gpu_agent* const agent = if_ready();
    return agent != nullptr ? agent : start_once();
  }
  const std::string& absence() const { return absence_; }

  // The rest need a ready device. Call this before a heavy task is placed on it.
  void start_heavy_class();
  gpu_agent* heavy_if_started() const { return heavy_ready_.load(acquire); }  // pairs with start_heavy_class()
  gpu_agent& agent_for(const job& task) const {
    gpu_agent* const heavy = task.kind->gpu->heavy ? heavy_if_started() : nullptr;
    return heavy != nullptr ? *heavy : *if_ready();
  }
  launcher& launches() { return *launcher_; }

 private:
  void start();
  gpu_agent* start_once();
  void start_in_background();

  engine& owner_;
  const std::string name_;
  const backend_settings backend_settings_;
  std::atomic<gpu_agent*> ready_{nullptr}, heavy_ready_{nullptr};
  std::atomic<bool> begun_{false};

  std::mutex mutex_;  // held during the start
  std::shared_ptr<backend> backend_;
  std::optional<launcher> launcher_;
  std::unique_ptr<gpu_agent> agent_, heavy_agent_;
  std::string absence_;
  std::thread starter_;
};

}  // namespace tandem::detail
