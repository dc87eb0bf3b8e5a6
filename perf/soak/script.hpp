// Random programs of dependent tasks, and what they come to when run one after another.
#pragma once

#include <tandem/config.hpp>

#include <array>
#include <cstdint>
#include <random>
#include <vector>

namespace soak {

using cell = std::uint64_t;

// One-to-one in `value`, so a task that is lost, repeated or out of order leaves a difference that no later one undoes.
TANDEM_FN inline cell stir(cell value, cell input) {
  value = (value ^ input) * 0x9E3779B97F4A7C15U;
  return value ^ (value >> 29U);
}

enum region : std::uint8_t { shared, device, cached };
inline constexpr std::size_t regions = 3;
inline constexpr std::uint16_t region_cells = 4096;

enum class place : std::uint8_t { cpu, gpu, anywhere };
enum class form : std::uint8_t { single, team, loop };

struct stretch {
  region in;
  std::uint16_t first, count;
};

// Stirs into each cell of `to` its index, the salt and, unless it is a loop, the sum of `from`.
struct step {
  form kind;
  place where;
  stretch from, to;
  std::uint16_t pause_us;  // before it is submitted
  std::uint32_t salt;
};

// What one submitter's programs are like.
struct profile {
  const char* name;
  std::size_t steps;
  std::vector<place> places;  // drawn from evenly
  std::size_t regions_used;   // of `memory`
  std::array<region, regions> memory;
  std::uint16_t fewest_cells;  // few cells make long chains, and many make wide graphs
  std::uint16_t most_cells = region_cells;
  double teams = 0, loops = 0, pauses = 0;  // shares of the steps
  bool nested = false;                      // whether a task submits them
};

struct script {
  std::vector<step> steps;
  std::uint16_t cells;  // of each region, from its start
  bool grouped;
};

script write_script(const profile& style, std::mt19937_64& random);

using memory_image = std::array<std::vector<cell>, regions>;

void run_serially(const script& program, memory_image& memory);

}  // namespace soak
