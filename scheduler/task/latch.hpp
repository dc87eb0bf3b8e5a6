// A count that threads can sleep on until it falls to 0 or 1.
// Invariant: a sleeper sets `watched` in the word that it sleeps on, so a decrement either sees it or stops the sleep.
#pragma once

#include "runtime/sync.hpp"

namespace tandem::detail {

class latch {
 public:
  explicit latch(std::uint32_t count) : word_(count * one) {}

  // Pairs with count_down().
  std::uint32_t count(std::memory_order order = acquire) const { return word_.load(order) / one; }

  void count_up(std::uint32_t n) { word_.fetch_add(n * one, relaxed); }

  // Returns what is left. A waiter may destroy the latch as soon as this has taken effect.
  std::uint32_t count_down(std::uint32_t n) {
    const std::uint32_t after = word_.fetch_sub(n * one, acq_rel) - n * one;
    assert(after + n * one >= n * one && "the count fell below zero");
    if ((after & watched) != 0 && after / one <= 1) futex_wake(&word_);
    return after / one;
  }

  void sleep_while_above(std::uint32_t floor, clock::duration limit) {
    const std::uint32_t seen = word_.fetch_or(watched, relaxed) | watched;
    if (seen / one > floor) futex_wait(&word_, seen, limit);
  }

  // For a latch with one waiter that will be used again.
  void forget_sleeper() {
    if ((word_.load(relaxed) & watched) != 0) word_.fetch_and(~watched, relaxed);
  }

 private:
  static constexpr std::uint32_t watched = 1;
  static constexpr std::uint32_t one = 2;

  std::atomic<std::uint32_t> word_;
};

}  // namespace tandem::detail
