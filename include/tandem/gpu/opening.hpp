// Lets the first block of a grid to arrive set up what all its blocks share, since none is sure to start before
// another.
#pragma once

#include <tandem/gpu/report.hpp>

namespace tandem::detail::gpu {

// For all the threads of a block. `token` is the same in the first of each, and greater than any before it here.
template <class Open>
TANDEM_FN void open_once(opening& words, word token, Open open) {
  if (machine::any(is_first_thread() && machine::max_relaxed(words.claimed, token) < token)) {
    open();
    machine::sync();
    if (is_first_thread()) machine::max_release(words.opened, token);
  } else if (is_first_thread()) {
    while (machine::load_acquire(words.opened) != token) machine::pause();  // pairs with the release above
  }
  machine::sync();
}

// For all the threads of a block, which then need a barrier.
TANDEM_FN inline void clear_words(word* words, unsigned count) {
  for (unsigned i = machine::rank(); i < count; i += machine::threads()) machine::store_relaxed(words[i], 0);
}

}  // namespace tandem::detail::gpu
