// How ranks leave, and how a message for one that has left is noticed. For one thread.
//
// A rank whose message is overdue sends its peer a reminder, which names the call that the peer owes it. Reminders are
// read only by a rank that has made its last call, and so knows whether that one was among them. They are synchronous
// sends, so at most one is on its way to each peer, and none is once every rank has reached the final barrier.
#pragma once

#include "integrations/mpi/communicator.hpp"
#include "integrations/mpi/message.hpp"

#include <functional>
#include <map>

namespace tandem::detail {

class departure {
 public:
  explicit departure(MPI_Comm ranks) : ranks_(communicator::copy_of(ranks)) {}

  void remind_peer_of(const message& overdue);

  // Returns when every rank has called this. Throws if one waits for more calls than this rank has made on a route.
  void leave(const std::function<std::uint64_t(route)>& calls_on);

 private:
  struct owed_call {
    route way;
    std::uint64_t number;
  };
  struct reminder {
    owed_call text{};
    MPI_Request request = MPI_REQUEST_NULL;
  };

  const communicator ranks_;
  std::map<int, reminder> sent_;  // the latest to each peer
};

}  // namespace tandem::detail
