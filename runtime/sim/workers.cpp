#include "runtime/sim/workers.hpp"

#include "runtime/sync.hpp"

#include <tandem/gpu/worker.hpp>

#include <exception>

namespace tandem::detail {
namespace {

struct member_place {
  unsigned worker, rank, members;
  gpu::worker_state* state;
  sim::crew* crew;
  sim::crew* teams;
};
thread_local constinit member_place here{};

struct member_stopped {};

// Compiled for the host, tandem::fail throws, and here ends the member as it would on a GPU.
void serve_as_member(const gpu::lease& terms) {
  try {
    gpu::serve(terms);
  } catch (const member_stopped&) {
    return;
  } catch (const std::exception& failure) {
    gpu::fail_member(failure.what());
  } catch (...) {
    gpu::fail_member("it threw an exception, which a portable task must not do");
  }
}

}  // namespace

namespace gpu::machine {

unsigned rank() { return here.rank; }
unsigned members() { return here.members; }
unsigned worker() { return here.worker; }
worker_state& state() { return *here.state; }
bool any(bool vote) { return here.crew->any(vote); }
bool any_in_team(unsigned team, unsigned, bool vote) { return here.teams[team].any(vote); }
word now() { return static_cast<word>(clock::now().time_since_epoch() / 1ns); }
void pause() { std::this_thread::yield(); }
void stop_member() { throw member_stopped{}; }

}  // namespace gpu::machine

namespace sim {

workers::workers(unsigned count, unsigned team_size) : team_size_(team_size), workers_(count) {
  for (unsigned i = 0; i < count * team_size; ++i) {
    threads_.emplace_back(&workers::serve_leases, this, i / team_size, i % team_size);
  }
}

workers::~workers() {
  drain();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void workers::launch(const gpu::lease& terms) {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [&] { return serving_ == 0; });
  for (worker& each : workers_) {
    each.members.assemble(team_size_);
    for (crew& team : each.teams) team.assemble(team_size_ / most_teams);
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
  here = {index, rank, team_size_, &workers_[index].state, &workers_[index].members, workers_[index].teams.data()};
  std::unique_lock lock(mutex_);
  for (std::uint64_t served = 0;; ++served) {
    started_.wait(lock, [&] { return stopping_ || launches_ != served; });
    if (stopping_) return;
    lock.unlock();
    if (index < terms_.workers) serve_as_member(terms_);
    here.crew->leave();
    lock.lock();
    if (--serving_ == 0) emptied_.notify_all();
  }
}

}  // namespace sim
}  // namespace tandem::detail
