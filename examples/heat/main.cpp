// Run it alone, or with mpirun. The last line is the same for any number of ranks.
#include "common/command.hpp"
#include "common/placement.hpp"
#include "heat/plate.hpp"

int main(int count, char** arguments) {
  std::size_t size = 1024, steps = 100;
  std::string place = "cpu";
  example::command line("heat", "Spreads heat through a square plate that MPI ranks share, and prints a checksum.");
  line.add_count("--size", size, 1, std::size_t{1} << 20, "The plate's rows and columns");
  line.add_count("--steps", steps, 0, std::size_t{1} << 30, "Steps in time");
  line.add_place(place);

  return line.run(count, arguments, [&] {
    tandem::mpi::runtime rt;
    if (size < static_cast<std::size_t>(rt.ranks())) throw std::invalid_argument("--size is below the number of ranks");
    heat::plate plate(rt, size, size, place == "cpu" ? tandem::memory::shared : tandem::memory::cached);

    example::with_policy(place, [&](const auto& where) {
      for (std::size_t step = 0; step < steps; ++step) {
        plate.exchange_halos();
        plate.advance(where);
      }
    });
    const std::uint64_t checksum = plate.checksum();

    if (rt.rank() != 0) return;
    std::printf("Ranks: %d, of which the first has %u threads\n", rt.ranks(), rt.threads());
    example::print_placement(rt);
    std::printf("%" PRIu64 "\n", checksum);
  });
}
