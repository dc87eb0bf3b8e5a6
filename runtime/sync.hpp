// Spinning and sleeping.
#pragma once

#include "runtime/clock.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cassert>
#include <chrono>
#include <climits>
#include <cstdint>
#include <thread>
#include <type_traits>
#include <utility>

namespace tandem::detail {

using namespace std::chrono_literals;

inline constexpr std::size_t cache_line = 64;
inline constexpr auto forever = clock::duration::max();

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;
inline constexpr auto acq_rel = std::memory_order_acq_rel;
inline constexpr auto seq_cst = std::memory_order_seq_cst;

inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Starts fetching the lines that hold these bytes, so that their misses overlap.
inline void prefetch_lines(const void* first, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(first);
  for (std::uintptr_t at = begin - begin % cache_line; at < begin + bytes; at += cache_line)
    __builtin_prefetch(reinterpret_cast<const void*>(at));
}

// Sleeps while the 32 bits at `word` equal `expected`. May return early.
inline void futex_wait(const void* word, std::uint32_t expected, clock::duration limit = forever) {
  const timespec span{limit / 1s, (limit % 1s) / 1ns};
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, limit == forever ? nullptr : &span, nullptr, 0);
}

// Uses only the address, so the word may already be gone: std::atomic::notify_all does not allow that.
inline void futex_wake(const void* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0); }

// One more turn of waiting for something that its holder keeps only briefly, unless the holder lost its core.
inline void back_off(unsigned turn) {
  if (turn < 256) {
    cpu_relax();
  } else if (turn < 512) {
    sched_yield();
  } else {
    std::this_thread::sleep_for(50us);
  }
}

// Half the atomic operations of std::mutex, which counts where a whole task costs 50 ns.
class spin_lock {
 public:
  void lock() {
    if (held_.exchange(true, acquire)) [[unlikely]]
      lock_when_free();
  }
  bool try_lock() { return !held_.load(relaxed) && !held_.exchange(true, acquire); }
  // For a lock that is usually free.
  bool try_lock_at_once() { return !held_.exchange(true, acquire); }
  void unlock() { held_.store(false, release); }

 private:
  [[gnu::noinline]] void lock_when_free() {
    for (unsigned turn = 0; !try_lock(); ++turn) back_off(turn);
  }

  std::atomic<bool> held_{false};
};

// A value that threads read and write without ordering anything by it.
template <class T>
class relaxed_atomic {
 public:
  relaxed_atomic(T value = {}) : value_(value) {}
  relaxed_atomic(const relaxed_atomic& other) : value_(T(other)) {}
  relaxed_atomic& operator=(const relaxed_atomic& other) { return *this = T(other); }  // NOLINT(cert-oop54-cpp)
  relaxed_atomic& operator=(T value) {
    value_.store(value, relaxed);
    return *this;
  }
  operator T() const { return value_.load(relaxed); }

 private:
  std::atomic<T> value_;
};

// A statistic with one writer at a time, so that counting is no read-modify-write.
class single_writer_counter {
 public:
  void add(std::uint64_t n = 1) { count_.store(count_.load(relaxed) + n, relaxed); }
  std::uint64_t read() const { return count_.load(relaxed); }

 private:
  std::atomic<std::uint64_t> count_{0};
};

// Stores `now`, and returns whether that changed `last`.
template <class T>
bool note_new_value(T& last, std::type_identity_t<T> now) {
  return std::exchange(last, now) != now;
}

}  // namespace tandem::detail
