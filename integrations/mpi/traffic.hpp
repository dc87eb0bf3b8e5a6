// The messages that MPI is working on. For one thread.
#pragma once

#include "integrations/mpi/communicator.hpp"
#include "integrations/mpi/message.hpp"

#include <vector>

namespace tandem::detail {

// Failures are thrown, with the message's name in them.
class traffic {
 public:
  explicit traffic(const communicator& ranks) : ranks_(ranks) {}

  bool empty() const { return requests_.empty(); }

  void start(const message_ref&);
  // Completes the messages that are over, and returns whether any piece was.
  bool poll();

  // Oldest first. A long message is visited several times.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const piece& each : pieces_) {
      if (each.whole) visit(*each.whole);  // null for one that finished just before another's error
    }
  }

 private:
  struct piece {
    message_ref whole;
    int count;
  };

  int start_piece(const message&, std::byte* data, int count, MPI_Request&) const;
  static void finish(const piece&, const MPI_Status&, int outcome);

  const communicator& ranks_;
  std::vector<piece> pieces_;
  std::vector<MPI_Request> requests_;  // of the same pieces
  std::vector<int> finished_;
  std::vector<MPI_Status> statuses_;
};

}  // namespace tandem::detail
