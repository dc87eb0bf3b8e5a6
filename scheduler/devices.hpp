// The runtime's devices, which may be absent, still starting, or ready.
// The first has the device memory and runs what is on_gpu. The others are further candidates for `anywhere`.
#pragma once

#include "runtime/launcher.hpp"
#include "runtime/tree_memory.hpp"
#include "scheduler/gpu_agent.hpp"
#include "scheduler/pool.hpp"
#include "scheduler/post_office.hpp"
#include "scheduler/settings.hpp"

#include <fmt/format.h>

#include <functional>
#include <mutex>
#include <optional>

namespace tandem::detail {

class device_set {
 public:
  // Starts devices that were asked for by name, or throws.
  device_set(engine& owner, const settings&);
  device_set(const device_set&) = delete;
  device_set& operator=(const device_set&) = delete;
  ~device_set() { stop(); }

  // Call when no task is left.
  void stop();

  // How many are ready. They all become so at once.
  unsigned count() const { return count_.load(acquire); }  // pairs with the release in start()
  // These three return the first device's agent.
  gpu_agent* if_ready() const { return count() != 0 ? units_[0].light.get() : nullptr; }

  // Begins starting them in the background, unless they are ready already.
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

  std::vector<std::string> names() const;

  template <class Visit>
  void for_each_agent(Visit visit) const {
    for (const unit& each : std::span(units_).first(count())) {
      visit(*each.light);
      if (gpu_agent* const heavy = each.heavy_ready.load(acquire)) visit(*heavy);
    }
  }

  // Returns whether anything came back.
  bool poll_for_waiter() const;
  // Call after adding to the pool's for_anywhere queue.
  void rouse() const;
  // Takes back the tasks that belong to groups and have not started.
  void recall_cancellable() const;

  // The rest need ready devices. Call this before a heavy task is placed on one.
  void start_heavy_class();
  gpu_agent& agent_for(const task_kind& kind, unsigned device) const {
    // Pairs with the release in start_heavy_class().
    gpu_agent* const heavy = kind.gpu->heavy ? units_[device].heavy_ready.load(acquire) : nullptr;
    return heavy != nullptr ? *heavy : *units_[device].light;
  }
  gpu_agent& agent_for(const task_record& task) const { return agent_for(*task.kind, task.device); }
  // Returns use(launcher). The calling worker lends its place meanwhile.
  template <class Use>
  std::optional<launcher::failure> launch(const task_record& task, Use use) {
    const pool::blocked lending(cores_, *this_worker);
    const gpu_agent::attendance for_mail(post_.is_open() ? if_ready() : nullptr);
    try {
      return use(*launcher_);
    } catch (const error& fault) {
      for_each_agent(std::mem_fn(&gpu_agent::check_for_fault));  // idle ones would not notice
      throw error(fmt::format("the GPU failed ({}) while {} was on it", fault.what(), task.label()));
    }
  }

  tree_memory_store& trees() { return trees_; }

 private:
  struct unit {
    std::shared_ptr<backend> device;
    std::unique_ptr<gpu_agent> light, heavy;
    std::atomic<gpu_agent*> heavy_ready{nullptr};
  };

  void start();
  gpu_agent* start_once();
  void start_in_background();

  engine& owner_;
  pool& cores_;
  const post_office& post_;
  const std::string name_;
  const std::size_t stack_bytes_;
  const unsigned first_, most_;
  std::atomic<unsigned> count_{0};
  std::atomic<bool> begun_{false}, heavy_started_{false};

  std::mutex mutex_;  // held during a start
  std::array<unit, tuning::most_gpus> units_;
  std::optional<launcher> launcher_;
  tree_memory_store trees_;
  std::string absence_;
  std::thread starter_;
};

}  // namespace tandem::detail
