#include "common/command.hpp"
#include "common/placement.hpp"
#include "uts/uts.hpp"

#include <cmath>

int main(int count, char** arguments) {
  std::tuple<std::uint32_t, double, std::uint32_t> shape{2000, 0.124875, 8};  // with this seed, the tree T3
  std::size_t seed = 42;
  std::string place = "anywhere";
  example::command line("uts", "Counts the nodes of a random tree, with a task for each: Unbalanced Tree Search.");
  line.add_triple("--binomial", shape, "B Q M", "The root has B children, and other nodes have M with probability Q");
  line.add_count("--seed", seed, 0, UINT32_MAX, "Chooses the tree");
  line.add_place(place);

  return line.run(count, arguments, [&] {
    const auto [root_children, probability, children] = shape;
    if (std::isnan(probability) || probability < 0 || probability > 1) {
      throw std::invalid_argument("Q is a probability, from 0 to 1");
    }
    // The published trees lie just past 1, and end only by their choice of seed.
    if (probability * children > 1.001) {
      throw std::invalid_argument("Q x M is over 1.001, so the tree would hardly end; lower Q or M");
    }
    const uts::binomial_tree tree{root_children, probability, children, static_cast<std::uint32_t>(seed)};

    tandem::runtime rt;
    const uts::count nodes = example::with_policy(place, [&](const auto& where) {
      return tandem::spawn(rt, where.named("uts"), uts::count_nodes{}, tree).get();
    });
    example::print_placement(rt);
    std::printf("%" PRIu64 "\n", nodes);
  });
}
