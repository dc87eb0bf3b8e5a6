#include "scheduler/costs/serial_runs.hpp"

#include "support/support.hpp"

using tandem::detail::serial_runs;

namespace {

// A serial run is slow if the loops around it are parallel, or if its own last run was.
int serial_among(int runs, serial_runs& history, bool others_are_parallel) {
  int serial = 0;
  for (bool was_parallel = true; runs-- != 0;) {
    const bool is_serial = history.take_turn();
    if (is_serial) history.add(others_are_parallel || was_parallel);
    was_parallel = !is_serial;
    serial += is_serial ? 1 : 0;
  }
  return serial;
}

}  // namespace

TEST_CASE("a short loop stays on one thread, though its first run there is slow") {
  serial_runs history;
  CHECK(serial_among(1000, history, false) == 1000);
}

TEST_CASE("a short loop among parallel ones becomes parallel, and comes back when they are gone") {
  serial_runs history;
  CHECK(serial_among(10'000, history, true) < 30);
  serial_among(1100, history, false);
  CHECK(serial_among(100, history, false) == 100);
}
