// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

#include <algorithm>

namespace tandem::detail::tuning {

// Sharing a loop among spinning threads costs about this much, so a shorter one stays on one thread.
constexpr clock::duration serial_time(unsigned threads) { return 2us + std::min(threads, 16U) * 200ns; }
// The same while every thread has work, when sharing gains nothing.
inline constexpr auto serial_time_when_busy = 30us;
// A spinning thread reaches its share within this time. Until then nobody else takes it.
inline constexpr auto share_reserved_time = 5us;
// Nothing is stolen until the shares should have been done, or this time has passed. Stolen steps find a cold cache.
inline constexpr auto longest_without_stealing = 50us;
// In a loop with shorter shares every microsecond counts. So it has few chunks, and its visitors stay searchers.
inline constexpr auto brief_share_time = 200us;
// Waking a thread takes longer than this.
inline constexpr auto late_visit = 20us;
// Even starting all the threads takes less. A loop that is later than this has uneven steps.
inline constexpr auto longest_waking = 2ms;
// Two calls and reading the clock.
inline constexpr auto chunk_overhead = 30ns;
// Leaves room for arithmetic on a grain, even one from a file.
inline constexpr std::size_t largest_grain = std::size_t{1} << 48;
// Steps of 20 ns or more gain little from vector instructions, so they look for starved threads after each one.
inline constexpr std::size_t costly_grain = 1000;
// So does a loop that has never run, if that can cost a thread at most about 100 µs.
inline constexpr std::size_t longest_polled_share = std::size_t{1} << 17;
// Chunks shrink to single steps towards the end of a loop, which costs up to 20 µs. That is done if the loop is not
// brief and has had steps of 1 µs or more, or if each share takes a hundred times as long.
inline constexpr std::size_t guided_grain = 20;
inline constexpr auto guided_share_time = 2ms;
// A leader that makes way for more urgent jobs runs a chunk after this many naps, and so cannot be starved.
inline constexpr auto leader_nap = 100us;
inline constexpr unsigned most_leader_naps = 16;

// A chunk of an ordered loop. Shorter ones spend their time on cache misses, and longer ones hold up their successors.
inline constexpr auto ordered_chunk_time = 4us;
// Its threads meet, and go back to the pool for more urgent work, after this time or so many chunks' worth.
inline constexpr auto ordered_round_time = 1ms;
inline constexpr unsigned chunks_in_ordered_round = 64;
// Each round that gains nothing doubles the time on one thread before the next, up to so many rounds' worth.
inline constexpr unsigned most_serial_rounds = 32;
// A thread waits this long for an iteration before it lends its place and sleeps, and looks again after the second.
inline constexpr auto ordered_spin_time = 50us;
inline constexpr auto ordered_nap = 1ms;

// A reduction's blocks for each thread. They are a power of two. A block costs about 20 ns, and a thread that has few
// cannot share its work evenly. So their number rises to the usual while they stay short, and to the most once they are
// long.
inline constexpr std::size_t fewest_blocks = 4, usual_blocks = 16, most_blocks = 256;
inline constexpr std::size_t short_block = 64, long_block = 4096;
// All the blocks' results exist at once, and such a result may be a whole histogram.
inline constexpr std::size_t blocks_of_costly_results = 8;

}  // namespace tandem::detail::tuning
