#include "common/command.hpp"
#include "common/placement.hpp"
#include "queens/queens.hpp"

int main(int count, char** arguments) {
  std::size_t n = 12;
  std::string place = "anywhere";
  example::command line("queens", "Counts the ways to place N queens on an N x N board so that none attacks another.");
  line.add_count("N", n, 1, queens::largest, "The size of the board; each step up takes about seven times as long");
  line.add_place(place);

  return line.run(count, arguments, [&] {
    tandem::runtime rt;
    const queens::count found = example::with_policy(
        place, [&](const auto& where) { return queens::solve(rt, where, static_cast<unsigned>(n)).get(); });
    example::print_placement(rt);
    std::printf("%" PRIu64 "\n", found);
  });
}
