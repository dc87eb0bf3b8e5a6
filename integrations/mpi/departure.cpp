#include "integrations/mpi/departure.hpp"

#include <algorithm>

namespace tandem::detail {
namespace {

constexpr auto nap_at_the_door = 1ms;

bool is_over(MPI_Request& request) {
  int over = 0;
  check_mpi(MPI_Test(&request, &over, MPI_STATUS_IGNORE));
  return over != 0;
}

}  // namespace

void departure::remind_peer_of(const message& overdue) {
  // If some rank has left an all_reduce out, the rank before it will come to remind it.
  const bool is_collective = overdue.way.kind == message_kind::all_reduce;
  const int peer = is_collective ? (ranks_.rank() + 1) % ranks_.size() : overdue.way.peer;
  reminder& latest = sent_[peer];
  if (!is_over(latest.request)) return;
  latest.text = {overdue.way.opposite(ranks_.rank()), overdue.number};
  check_mpi(MPI_Issend(&latest.text, sizeof latest.text, MPI_BYTE, peer, 0, ranks_, &latest.request));
}

void departure::leave(const std::function<std::uint64_t(route)>& calls_on) {
  const auto read_reminders_until = [&](const auto& condition) {
    while (!condition()) {
      int found = 0;
      MPI_Status from;
      check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, ranks_, &found, &from));
      if (found == 0) {
        std::this_thread::sleep_for(nap_at_the_door);
        continue;
      }
      owed_call owed{};
      check_mpi(MPI_Recv(&owed, sizeof owed, MPI_BYTE, from.MPI_SOURCE, 0, ranks_, MPI_STATUS_IGNORE));
      if (owed.number <= calls_on(owed.way)) continue;
      throw error(fmt::format("its runtime was destroyed without making {}, for which rank {} waits",
                              describe(owed.way, owed.number), from.MPI_SOURCE));
    }
  };
  read_reminders_until([&] { return std::ranges::all_of(sent_, [](auto& to) { return is_over(to.second.request); }); });
  MPI_Request barrier = MPI_REQUEST_NULL;
  check_mpi(MPI_Ibarrier(ranks_, &barrier));
  read_reminders_until([&] { return is_over(barrier); });
}

}  // namespace tandem::detail
