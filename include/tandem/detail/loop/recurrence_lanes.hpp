// An ordered loop on a device whose iterations take their predecessors' results, as a tandem::earlier.
//
// Waiting for a flag costs the writer a fence, and the reader its cache and then a trip for the data. Here each result
// is its own flag instead: the first tickets fill the results with a bit pattern for "unset", and a waiter polls the
// result itself. A result that happens to have that pattern is told from an unset one by the order_board, at which a
// waiter looks now and then.
//
// Invariant: once all are filled, each result is stored once. A lane that is over is on the board by the time that its
// warp ends the group, or has polled so often in vain.
#pragma once

#include <tandem/detail/loop/order.hpp>
#include <tandem/detail/loop/order_waits.hpp>
#include <tandem/detail/loop/recurrence.hpp>

#include <new>

namespace tandem::detail {

// body(i, earlier) returns a result, or a function that does.
template <class T, class Predecessors, class Body>
class recurrence_lanes : ordered_warp {
 public:
  TANDEM_FN recurrence_lanes(gpu::order_board board, T* results, Predecessors predecessors, Body body)
      : ordered_warp(board), results_(reinterpret_cast<word*>(results)), predecessors_(predecessors), body_(body) {}

  TANDEM_FN void run(std::size_t n) {
    const gpu::word fills = n / filled_by_ticket + 1;
    gpu::word ticket = draw();
    for (; ticket < fills; ticket = draw()) fill(ticket * filled_by_ticket, n);
    if ((ticket - fills) * lanes() >= n || !await_fills(fills)) return;
    for (gpu::word group = ticket - fills; group * lanes() < n; group = draw() - fills) {
      if (!run_group(group, n)) return;
    }
  }

 private:
  using word = result_word<T>;
  static constexpr std::size_t filled_by_ticket = 512;

  // In the upper 32 bits: a signalling NaN as a float and as a double, and an unlikely integer.
  static constexpr unsigned unset_bits = 0xfff5'9e37, unset_shift = 8 * sizeof(word) - 32;
  static constexpr word unset = word{unset_bits} << unset_shift;
  TANDEM_FN static bool looks_unset(word value) { return static_cast<unsigned>(value >> unset_shift) == unset_bits; }

  // A lane waits for a few predecessors at a time, of which number k has place k % results_at_hand.
  struct awaited {
    const word* at[results_at_hand];
    word values[results_at_hand];
    std::size_t taken;  // how many have had a place
  };

  TANDEM_FN void fill(std::size_t first, std::size_t n) const {
    for (std::size_t i = first + lane_; i < n && i < first + filled_by_ticket; i += gpu::machine::warp_size())
      gpu::one_side::store_word(results_[i], unset);
    gpu::sync_lanes();
    if (lane_ == 0) gpu::machine::add_release(board_.prepared(), 1);
  }

  // Returns false if the loop is abandoned first.
  TANDEM_FN bool await_fills(gpu::word fills) {
    // Pairs with the release in fill().
    while (gpu::machine::vote(gpu::machine::poll(board_.prepared()) != fills) != 0) {
      if (gives_up()) return false;
      gpu::machine::pause();
    }
    gpu::machine::end_polling();
    return true;
  }

  // Gives places to the next few predecessors. Returns the oldest of those, or i.
  template <class Named>
  TANDEM_FN std::size_t take_next(std::size_t i, const Named& named, awaited& own) const {
    std::size_t oldest = i;
    for (unsigned k = 0; k < results_at_hand; ++k) {
      if (own.taken + k >= count_named(named)) continue;
      const std::ptrdiff_t j = index_named(named, own.taken + k);
      own.values[k] = 0;
      if (!is_predecessor(i, j)) continue;
      own.values[k] = unset;
      own.at[k] = results_ + j;
      oldest = static_cast<std::size_t>(j) < oldest ? static_cast<std::size_t>(j) : oldest;
    }
    own.taken += results_at_hand;
    return oldest;
  }

  // Returns whether none looks unset any longer.
  TANDEM_FN static bool poll(awaited& own) {
    for (unsigned k = 0; k < results_at_hand; ++k) {
      if (looks_unset(own.values[k])) own.values[k] = gpu::one_side::load_word(*own.at[k]);
    }
    bool lacks_one = false;
    for (const word each : own.values) lacks_one |= looks_unset(each);
    return !lacks_one;
  }

  // Returns whether all are over, however they look, and has then loaded them.
  TANDEM_FN bool consult_board(awaited& own) const {
    bool are_over = true;
    for (unsigned k = 0; k < results_at_hand; ++k) {
      if (are_over && looks_unset(own.values[k]))
        are_over = board_.shows(mark_of(static_cast<std::size_t>(own.at[k] - results_)));
    }
    if (!are_over) return false;
    gpu::machine::end_polling();
    poll(own);
    return true;
  }

  // While a group is far from its turn, its whole warp polls one word, and slowly. Returns false if the loop is
  // abandoned first.
  TANDEM_FN bool await_result(std::size_t j) {
    TANDEM_NO_UNROLL
    while (gpu::machine::vote(looks_unset(gpu::one_side::load_word(results_[j]))) != 0) {
      if (gives_up()) return false;
      if (polls_ % polls_between_looks == 0 && gpu::machine::vote(!board_.shows(mark_of(j))) == 0) break;
      gpu::machine::pause();
    }
    return true;
  }

  // Returns false if the loop is abandoned.
  TANDEM_FN bool run_group(gpu::word group, std::size_t n) {
    const std::size_t first = group * lanes();
    const bool has_iteration = lane_ < lanes() && lane_ < n - first;
    const std::size_t i = has_iteration ? first + lane_ : first;
    const auto named = predecessors_(i);
    awaited own{};
    const std::size_t oldest_named = has_iteration ? take_next(i, named, own) : i;
    earlier_state state = earlier_state::pending;
    const earlier<T> values = earlier_access::make(reinterpret_cast<const T*>(results_), named, state, own.values);
    using returned = decltype(body_(i, values));
    // Left uninitialised, or the compiler could not tell what the pointers in a captured tandem::earlier point to.
    alignas(returned) unsigned char rest[sizeof(returned)];
    if constexpr (!std::is_same_v<returned, T>) {
      if (has_iteration) ::new (static_cast<void*>(rest)) returned(body_(i, values));
    }
    const auto finish = [&](earlier_state now) {
      state = now;
      if constexpr (std::is_same_v<returned, T>) {
        return body_(i, values);
      } else {
        return (*reinterpret_cast<returned*>(rest))();
      }
    };
    gpu::sync_lanes();
    if (gives_up() || !await_mark(board_.mark_of_room(group), true)) return false;
    if (const std::size_t oldest = least(oldest_named); oldest < first && !await_result(oldest)) return false;

    return run_rounds(group, own, has_iteration, [&] {
      if (own.taken < count_named(named)) {
        take_next(i, named, own);
        return false;
      }
      // The first call is compiled without loads and branches for the results.
      const T result =
          count_named(named) <= results_at_hand ? finish(earlier_state::at_hand) : finish(earlier_state::stored);
      word bits = 0;
      __builtin_memcpy(&bits, &result, sizeof bits);
      gpu::one_side::store_word(results_[i], bits);
      return true;
    });
  }

  // In every round, the lanes that have what they awaited call go_on() together, which returns whether a lane is over.
  template <class GoOn>
  TANDEM_FN bool run_rounds(gpu::word group, awaited& own, bool waits, GoOn go_on) {
    for (unsigned published = 0, polls = 1;; ++polls) {
      bool has_all = waits && poll(own);
      if (polls % polls_between_looks == 0) {
        if (const unsigned over = ~gpu::machine::vote(waits); over != published) publish(group, published = over);
        if (gpu::machine::vote(gpu::order_board::is_abandoned()) != 0) return false;
        if (waits && !has_all) has_all = consult_board(own);
      }
      if (gpu::machine::vote(has_all) == 0) {
        if (!TANDEM_DEVICE_PASS) gpu::machine::pause();
        continue;
      }
      if (has_all) waits = !go_on();
      gpu::sync_lanes();
      if (gpu::machine::vote(waits) == 0) break;
    }
    publish(group, gpu::order_board::all_lanes);
    return true;
  }

  word* const results_;
  Predecessors predecessors_;
  Body body_;
};

}  // namespace tandem::detail
