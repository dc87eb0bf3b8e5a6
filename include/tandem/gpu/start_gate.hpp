// Lets a loop's entry wait for its predecessors itself, after it has read its arguments and worked out its indices.
// One warp runs an instruction in about five cycles, so doing those after the wait would add half a microsecond to each
// link of a chain.
//
// The gate is only a short cut. It opens if every awaited word says that all is well. Otherwise, or after a while, the
// entry returns having done nothing, and the worker waits in the ordinary way and calls it again.
// In a kernel of its own a loop must pass the gate, which is where it waits for the kernel before.
// Invariant: worker_state::awaited_count is 0 except from arming the gate until it opens or is disarmed.
#pragma once

#include <tandem/gpu/lease.hpp>

namespace tandem::detail::gpu {

// For all the threads of a block in a launch. Returns whether it should run, once the launch before has ended.
// `fetch()` loads what that one has computed, in the same trip to memory.
template <class Fetch>
TANDEM_FN bool await_turn(Fetch fetch) {
  const worker_state& self = machine::state();
  const launch_terms& terms = self.terms.launch;
  const word* const at = &terms.control->turn;
  const word own = terms.turn;
  word* const clocks = machine::block() == 0 && is_first_thread() ? terms.clocks : nullptr;
  const bool is_known = terms.checks_turn_early, has_turn = is_known && self.has_turn;
  const bool may_change = terms.cancellable;
  machine::await_last_kernel();
  machine::let_next_kernel_start();  // doing it twice is harmless
  const word turn = is_known || !is_first_thread() ? own
                    : may_change                   ? machine::load_relaxed(*at)
                                                   : machine::load_cached(*at);
  fetch();
  if (clocks != nullptr) clocks[0] = machine::wall();
  if (is_known) return has_turn;
  return !machine::any(turn != own);
}

// For all the threads of a block.
class start_gate {
 public:
  TANDEM_FN explicit start_gate(bool is_in_launch) : is_in_launch_(is_in_launch) {
    const worker_state& self = machine::state();
    count_ = is_in_launch ? 0 : machine::load_local(self.awaited_count);
    for (unsigned k = 0; k < words_of_lane; ++k) {
      const unsigned index = machine::rank() + k * machine::warp_size();
      own_[k] = count_ != 0 ? awaited_word(self.awaited[index < count_ ? index : 0]) : awaited_word{nullptr, 0, 0};
    }
    if (count_ != 0) entered_ = self.entered;
  }

  // Whether there is probably time to prefetch.
  TANDEM_FN bool will_wait() const {
    return is_in_launch_ ? machine::state().terms.launch.follows_short_kernel : count_ != 0;
  }

  // Returns whether the entry may go on, and has then called fetch().
  template <class Fetch>
  TANDEM_FN bool pass(Fetch fetch) const {
    if (is_in_launch_) return await_turn(fetch);
    if (count_ != 0 && !await_words()) return false;
    fetch();
    return true;
  }
  TANDEM_FN bool pass() const {
    return pass([] {});
  }

 private:
  TANDEM_FN bool await_words() const {
    if (machine::any(machine::rank() < machine::warp_size() && !poll())) return false;
    if (is_last_thread()) {
      worker_state& self = machine::state();
      machine::store_local(self.awaited_count, 0);
      if (entered_ != nullptr) begin_share(self, *entered_);
    }
    return true;
  }

  // About 400 µs, after which the time that the gate saves hardly counts. The ordinary wait has more reasons to end.
  static constexpr unsigned most_polls = 2048;
  static constexpr unsigned words_of_lane = TANDEM_DEVICE_PASS ? 1 : most_awaited / 2;  // a warp of sim has two lanes

  TANDEM_FN bool poll() const {
    TANDEM_NO_UNROLL
    for (unsigned polls = 1; polls < most_polls; ++polls) {
      bool is_outside = false, is_past = false;
      for (const awaited_word& each : own_) {
        const word seen = machine::poll(*each.at);  // pairs with the same releases as the ordinary wait
        is_outside |= seen - each.least > each.slack;
        is_past |= seen > each.least + each.slack;
      }
      if (machine::vote(is_outside) == 0) {
        machine::end_polling();
        return true;
      }
      if (machine::vote(is_past || (polls % 32 == 0 && lease_is_closing(machine::state()))) != 0) break;
    }
    return false;
  }

  bool is_in_launch_;
  unsigned count_;
  awaited_word own_[words_of_lane];  // with an initialiser, nvcc would load its zeroes from global memory
  gate* entered_ = nullptr;
};

// For all the threads of a block, after the barrier that follows an entry. Returns whether the gate has stayed shut.
TANDEM_FN inline bool disarm_gate(worker_state& self) {
  if (machine::load_local(self.awaited_count) == 0) return false;
  machine::sync();
  if (is_first_thread()) machine::store_local(self.awaited_count, 0);
  machine::sync();
  return true;
}

}  // namespace tandem::detail::gpu
