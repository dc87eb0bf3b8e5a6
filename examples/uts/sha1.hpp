// SHA-1 (FIPS 180-4) of a message that fits one block. No library has it for a GPU.
#pragma once

#include <tandem/config.hpp>

#include <cstdint>
#include <utility>

namespace uts {

// Five big-endian words.
struct digest {
  std::uint32_t a, b, c, d, e;
};

TANDEM_FN inline std::uint32_t rotated(std::uint32_t x, int bits) { return x << bits | x >> (32 - bits); }

// A template, so that every compiler unrolls the rounds and keeps the schedule in registers.
template <int Round>
[[gnu::always_inline]] TANDEM_FN inline void sha1_round(digest& state, std::uint32_t (&schedule)[16]) {
  std::uint32_t& word = schedule[Round % 16];
  if (Round >= 16) {
    word = rotated(schedule[(Round + 13) % 16] ^ schedule[(Round + 8) % 16] ^ schedule[(Round + 2) % 16] ^ word, 1);
  }
  const auto [a, b, c, d, e] = state;
  const std::uint32_t mixed = Round < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                              : Round < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                              : Round < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                           : (b ^ c ^ d) + 0xca62c1d6;
  state = {rotated(a, 5) + mixed + e + word, a, rotated(b, 30), c, d};
}

template <int... Rounds>
[[gnu::always_inline]] TANDEM_FN inline digest sha1_block(std::uint32_t (&block)[16],
                                                          std::integer_sequence<int, Rounds...>) {
  constexpr digest start{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  digest state = start;
  (sha1_round<Rounds>(state, block), ...);
  return {start.a + state.a, start.b + state.b, start.c + state.c, start.d + state.d, start.e + state.e};
}

template <class... Words>
TANDEM_FN digest sha1(Words... message) {
  std::uint32_t block[16]{message..., 0x80000000};
  block[15] = 32 * sizeof...(Words);
  return sha1_block(block, std::make_integer_sequence<int, 80>{});
}

}  // namespace uts
