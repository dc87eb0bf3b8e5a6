// The barrier of one simulated worker. As on a GPU, it counts votes and does not wait for members that have left.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace tandem::detail::sim {

class barrier {
 public:
  void assemble(unsigned members) {
    const std::lock_guard lock(mutex_);
    present_ = members;
  }

  bool any(bool vote) {
    std::unique_lock lock(mutex_);
    votes_ = votes_ || vote;
    ++waiting_;
    const std::uint64_t mine = round_;
    release_if_complete();
    released_.wait(lock, [&] { return round_ != mine; });
    return outcome_;
  }

  // How many members came to the round that the caller has just left.
  unsigned met() {
    const std::lock_guard lock(mutex_);
    return met_;
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    --present_;
    release_if_complete();
  }

 private:
  void release_if_complete() {
    if (waiting_ != present_ || waiting_ == 0) return;
    met_ = waiting_;
    outcome_ = votes_;
    votes_ = false;
    waiting_ = 0;
    ++round_;
    released_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable released_;
  unsigned present_ = 0;
  unsigned waiting_ = 0;
  unsigned met_ = 0;
  std::uint64_t round_ = 0;
  bool votes_ = false;
  bool outcome_ = false;
};

}  // namespace tandem::detail::sim
