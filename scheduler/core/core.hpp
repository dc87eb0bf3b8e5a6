// The CPU runtime: a pool of threads, and the scopes that order the tasks submitted to it.
#pragma once

#include "runtime/fork_generation.hpp"
#include "scheduler/core/observer.hpp"
#include "scheduler/core/offload.hpp"
#include "scheduler/core/scope.hpp"
#include "scheduler/pool/pool.hpp"

namespace tandem::detail {

// The base of a runtime. The derived class sets `offload`, and `observer` if there is one, before the first task is
// submitted.
class scheduler_core : private pool_client {
 public:
  scheduler_core(unsigned thread_count, const thread_source::factory& make_source)
      : threads(*this, *this, thread_count, make_source) {}
  scheduler_core(const scheduler_core&) = delete;
  scheduler_core& operator=(const scheduler_core&) = delete;

  // In the child of a fork, a runtime of the parent's must be neither used nor destroyed.
  bool is_forked() const { return origin_.is_inherited(); }
  void refuse_if_forked() const { origin_.refuse_if_inherited(); }

  // Counts tasks of any kind and with any outcome. Only its growth means anything.
  std::uint64_t tasks_finished() const;

  // Keeps the runtime from being destroyed, for a thread that holds only a task of it. That task must be unfinished.
  class keep_alive {
   public:
    explicit keep_alive(scheduler_core& kept) : count_(kept.keep_alives_) { count_.fetch_add(1, relaxed); }
    keep_alive(const keep_alive&) = delete;
    keep_alive& operator=(const keep_alive&) = delete;
    ~keep_alive() { count_.fetch_sub(1, release); }  // pairs with the acquire in await_keep_alives()

   private:
    std::atomic<unsigned>& count_;
  };

  detail::offload* offload = nullptr;
  detail::observer* observer = nullptr;
  const address_space* memory = nullptr;  // where its buffers are
  std::atomic<unsigned> error_logs_in_use{0};
  outside_scope outside{*this};
  alignas(cache_line) scope_registry child_scopes;
  // Those that exist, and how many threads are inside their sources without having given up their places.
  alignas(cache_line) std::atomic<unsigned> pipelines{0};
  std::atomic<unsigned> places_held_by_sources{0};
  pool threads;

 protected:
  ~scheduler_core() = default;

  // Waits for every task, including those that the destructors of finishing tasks submit.
  void drain();
  void await_keep_alives() const;
  void report_untaken_errors();

 private:
  void run_jobs_from(worker&, job& first) final;
  void run_job(worker&, job&) final;
  bool begin_idle_polling() final { return offload->begin_idle_polling(); }
  bool poll_idle() final { return offload->poll_idle(); }
  void end_idle_polling() final { offload->end_idle_polling(); }
  std::size_t batch_size() final { return offload->worth_taking_at_once(); }

  const fork_generation origin_;
  alignas(cache_line) std::atomic<unsigned> keep_alives_{0};
};

}  // namespace tandem::detail
