#include "soak/script.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace soak {
namespace {

// Takes several small choices from each random number, because drawing them costs as much as a task does.
class dice {
 public:
  explicit dice(std::mt19937_64& random) : random_(&random) {}

  std::uint16_t below(std::size_t limit) { return static_cast<std::uint16_t>(next() * limit >> 16U); }
  bool chance(double share) { return share > 0 && static_cast<double>(next()) < share * 65536; }

 private:
  std::size_t next() {
    bits_ = rolls_++ % 4 == 0 ? (*random_)() : bits_ >> 16U;
    return bits_ & 0xFFFFU;
  }

  std::mt19937_64* random_;
  std::uint64_t bits_ = 0;
  unsigned rolls_ = 0;
};

// Within a quarter of the times after which threads sleep, idle GPU workers leave, and a lease ends.
std::uint16_t choose_pause(dice& roll) {
  const unsigned near = roll.chance(0.08) ? 5000 : roll.chance(0.5) ? 250 : 60;
  return static_cast<std::uint16_t>(near * 3 / 4 + roll.below(near / 2));
}

step write_step(const profile& style, std::uint16_t cells, dice& roll) {
  const form kind = roll.chance(style.loops) ? form::loop : roll.chance(style.teams) ? form::team : form::single;
  const std::size_t longest = std::min<std::size_t>(cells, kind == form::loop ? cells : kind == form::team ? 40 : 1);
  const auto choose_stretch = [&] {
    const auto count = static_cast<std::uint16_t>(1 + roll.below(longest));
    return stretch{style.memory[roll.below(style.regions_used)], roll.below(cells - count + 1U), count};
  };
  step next{kind, style.places[roll.below(style.places.size())], choose_stretch(), choose_stretch(), 0, 0};
  if (next.where == place::cpu && (next.from.in == device || next.to.in == device)) next.where = place::anywhere;
  if (roll.chance(style.pauses)) next.pause_us = choose_pause(roll);
  return next;
}

}  // namespace

script write_script(const profile& style, std::mt19937_64& random) {
  dice roll(random);
  script program{{}, style.most_cells, roll.chance(0.125)};
  while (program.cells > style.fewest_cells && roll.chance(0.7)) program.cells /= 2;
  program.steps.reserve(style.steps);
  auto salt = static_cast<std::uint32_t>(random());
  while (program.steps.size() < style.steps) {
    program.steps.emplace_back(write_step(style, program.cells, roll)).salt = salt++;
  }
  return program;
}

void run_serially(const script& program, memory_image& memory) {
  const auto cells_of = [&](stretch part) { return std::span(memory[part.in]).subspan(part.first, part.count); };
  for (const step& each : program.steps) {
    const std::span<cell> from = cells_of(each.from), to = cells_of(each.to);
    const cell sum = each.kind == form::loop ? 0 : std::accumulate(from.begin(), from.end(), cell{0});
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = stir(to[i], each.salt + sum + i);
  }
}

}  // namespace soak
