// Everything that one runtime consists of.
#pragma once

#include "runtime/lineage.hpp"
#include "runtime/profiler.hpp"
#include "scheduler/device_cache.hpp"
#include "scheduler/devices.hpp"
#include "scheduler/memory_home.hpp"
#include "scheduler/native_agent.hpp"
#include "scheduler/pool.hpp"
#include "scheduler/post_office.hpp"
#include "scheduler/saved_costs.hpp"
#include "scheduler/scope.hpp"
#include "scheduler/settings.hpp"
#include "scheduler/stall_watch.hpp"
#include "scheduler/trace.hpp"

namespace tandem::detail {

class engine {
 public:
  explicit engine(const settings& chosen);
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine();

  // In the child of a fork, an engine of the parent's must be neither used nor destroyed.
  bool is_forked() const { return origin_.is_inherited(); }
  void refuse_if_forked() const { origin_.refuse_if_inherited(); }

  statistics stats() const;
  // Of any kind and with any outcome. Only its growth means anything.
  std::uint64_t tasks_finished() const;

  // Keeps the engine from being destroyed, for a thread that holds only a task of it. That task must be unfinished.
  class visit {
   public:
    explicit visit(engine& visited) : visitors_(visited.visitors_) { visitors_.fetch_add(1, relaxed); }
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit() { visitors_.fetch_sub(1, release); }  // pairs with the acquire in ~engine()

   private:
    std::atomic<unsigned>& visitors_;
  };

  const std::optional<placement> forced_side;
  const std::optional<fixed_shape> forced_shape;
  const std::unique_ptr<tracer> trace;  // null when off
  const profiler_calls* const profiler = attached_profiler();
  const std::shared_ptr<memory_home> memory;
  std::atomic<unsigned> error_logs_in_use{0};

  outside_scope outside{*this};
  alignas(cache_line) scope_registry child_scopes;
  alignas(cache_line) std::atomic<std::uint64_t> bytes_copied{0}, loops_on_gpu{0};
  alignas(cache_line) detail::saved_costs saved_costs;
  cost_model costs;
  device_cache cache;
  pool threads;
  post_office post{*this};
  detail::placer placer;
  device_set devices;
  native_agent natives{*this};

 private:
  void report_untaken_errors();

  const lineage origin_;
  std::optional<stall_watch> stall_watch_;
  alignas(cache_line) std::atomic<unsigned> visitors_{0};
};

}  // namespace tandem::detail
