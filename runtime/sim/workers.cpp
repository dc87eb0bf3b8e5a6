#include "runtime/sim/workers.hpp"

#include "runtime/sync.hpp"

#include <tandem/gpu/worker.hpp>

#include <algorithm>
#include <exception>

namespace tandem::detail {
namespace {

struct thread_place {
  unsigned worker, rank, threads;
  gpu::worker_state* state;
  sim::barrier* barrier;
  sim::barrier* warp;
  unsigned* shuffled;  // of the warp's lanes

  sim::fault_injection* fault_injection;
  sim::delays* delays;
};
thread_local constinit thread_place here{};

// Since the thread last met others. Every polling loop reads the clock, and what it waits for needs a core too.
thread_local constinit unsigned clock_readings = 0;
constexpr unsigned readings_before_yielding = 8;

struct thread_stopped {};

// Between any two steps of the protocol a thread may be held up, or find that the device has faulted.
void take_step() {
  here.delays->seldom();
  if (here.fault_injection->faulted) throw thread_stopped{};
}

// A barrier also opens when a thread is lost to a fault, and nobody may pass it then.
bool meet(sim::barrier& others, bool vote) {
  clock_readings = 0;
  const bool outcome = others.any(vote);
  take_step();
  return outcome;
}

[[noreturn]] void fault_device() {
  here.fault_injection->faulted = true;
  throw thread_stopped{};
}

// The fault comes when a task has done its writing, or a part of it, and before anybody is told.
void call_task(gpu::word entry, const void* args) {
  take_step();
  gpu::call_any_entry{}(entry, args);
  const gpu::worker_state& self = *here.state;
  const bool has_run = gpu::machine::load_local(self.awaited_count) == 0;
  if (has_run && self.terms.host != nullptr && self.ticket >= here.fault_injection->first_faulty_ticket) fault_device();
}

// Compiled for the host, tandem::fail throws, and here ends the thread as it would on a GPU.
void serve_until_failure(const gpu::lease& terms) {
  try {
    gpu::serve(terms, call_task);
  } catch (const thread_stopped&) {
    return;
  } catch (const std::exception& failure) {
    if (failure.what() == sim::trap_request) fault_device();
    gpu::fail_thread(failure.what());
  } catch (...) {
    gpu::fail_thread("it threw an exception, which a portable task must not do");
  }
}

void serve_as_thread(const gpu::lease& terms) {
  try {
    here.delays->often();
    serve_until_failure(terms);
  } catch (const thread_stopped&) {
    return;
  }
}

}  // namespace

namespace gpu::machine {

unsigned rank() { return here.rank; }
unsigned threads() { return here.threads; }
unsigned block() {
  here.delays->seldom();  // this is asked just before a batch is reported
  return here.worker;
}
worker_state& state() { return *here.state; }
bool any(bool vote) { return meet(*here.barrier, vote); }
// A team is a warp or a whole block.
bool any_in_team(unsigned, unsigned, bool vote) { return any(vote); }
void sync_warp() { meet(*here.warp, false); }
bool sync_whole_warp() {
  sync_warp();
  return here.warp->met() == warp_size();
}

unsigned shuffle(unsigned bits, unsigned from) {
  here.shuffled[here.rank % warp_size()] = bits;
  sync_warp();
  const unsigned taken = here.shuffled[from];
  sync_warp();
  return taken;
}

word now() {
  take_step();
  if (++clock_readings > readings_before_yielding) std::this_thread::yield();
  return static_cast<word>(clock::real_now().time_since_epoch() / 1ns);
}
void pause() {
  if (here.fault_injection != nullptr) take_step();  // a core may pause too
  std::this_thread::yield();
}
void prefetch(const void* at) { __builtin_prefetch(at); }
void stop_thread() { throw thread_stopped{}; }

}  // namespace gpu::machine

namespace sim {

workers::workers(unsigned count, unsigned threads_each, fault_injection& of_device)
    : team_size_(threads_each), faults_(of_device), workers_(count) {
  for (worker& each : workers_) {
    each.warps = std::vector<barrier>(team_size_ / gpu::machine::warp_size());
    each.shuffled.resize(team_size_);
  }
  try {
    for (unsigned i = 0; i < count * team_size_; ++i) {
      threads_.emplace_back("tandem-sim", [this, i] { serve_leases(i / team_size_, i % team_size_); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void workers::stop() {
  drain();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (os_thread& thread : threads_) thread.join();
}

unsigned workers::threads_in(const gpu::lease& terms) const {
  return terms.host != nullptr ? team_size_ : terms.launch.threads;
}

void workers::launch(const gpu::lease& terms) {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [&] { return serving_ == 0; });
  for (worker& each : workers_) {
    each.threads.assemble(threads_in(terms));
    for (barrier& warp : each.warps) warp.assemble(std::min(threads_in(terms), gpu::machine::warp_size()));
  }
  terms_ = terms;
  serving_ = threads_.size();
  ++launches_;
  started_.notify_all();
}

void workers::drain() {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [&] { return serving_ == 0; });
}

void workers::serve_leases(unsigned index, unsigned rank) {
  worker& own = workers_[index];
  delays own_delays(faults_.delay_seed, 1 + index * team_size_ + rank);
  const unsigned warp = rank / gpu::machine::warp_size();
  here = {index,
          rank,
          team_size_,
          &own.state,
          &own.threads,
          &own.warps[warp],
          &own.shuffled[std::size_t{warp} * gpu::machine::warp_size()],
          &faults_,
          &own_delays};
  std::unique_lock lock(mutex_);
  for (std::uint64_t served = 0;; ++served) {
    started_.wait(lock, [&] { return stopping_ || launches_ != served; });
    if (stopping_) return;
    lock.unlock();
    here.threads = threads_in(terms_);
    if (index < terms_.workers && rank < here.threads) {
      serve_as_thread(terms_);
      own.threads.leave();
      own.warps[warp].leave();
    }
    lock.lock();
    if (--serving_ == 0) emptied_.notify_all();
  }
}

}  // namespace sim
}  // namespace tandem::detail
