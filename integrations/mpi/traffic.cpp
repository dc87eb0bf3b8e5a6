#include "integrations/mpi/traffic.hpp"

namespace tandem::detail {
namespace {

// MPI counts in ints. The last piece is always a shorter one, so unequal lengths always show in some piece.
constexpr std::size_t piece_bytes = std::size_t{1} << 30;

[[noreturn]] void throw_failure_of(const message& failed, std::string_view why) {
  throw error(fmt::format("{} failed: {}", describe(failed), why));
}

}  // namespace

int traffic::start_piece(const message& whole, std::byte* data, int count, MPI_Request& request) const {
  const auto [kind, peer, tag] = whole.way;
  if (kind == message_kind::send) return MPI_Isend(data, count, whole.type, peer, tag, ranks_, &request);
  if (kind == message_kind::receive) return MPI_Irecv(data, count, whole.type, peer, tag, ranks_, &request);
  return MPI_Iallreduce(MPI_IN_PLACE, data, count, whole.type, whole.operation, ranks_, &request);
}

void traffic::start(const message_ref& whole) {
  whole->started = clock::now();
  for (std::size_t at = 0; at <= whole->bytes.size(); at += piece_bytes) {
    const auto count = static_cast<int>(std::min(piece_bytes, whole->bytes.size() - at) / whole->element_size);
    pieces_.push_back({whole, count});
    ++whole->pieces_in_flight;
    const int outcome = start_piece(*whole, whole->bytes.data() + at, count, requests_.emplace_back());
    if (outcome != MPI_SUCCESS) throw_failure_of(*whole, mpi_message(outcome));
  }
}

void traffic::finish(const piece& over, const MPI_Status& status, int outcome) {
  message& whole = *over.whole;
  int kind_of_error = MPI_SUCCESS;
  MPI_Error_class(outcome, &kind_of_error);
  int count = over.count;
  if (outcome == MPI_SUCCESS && whole.way.kind == message_kind::receive) MPI_Get_count(&status, whole.type, &count);
  if (count != over.count || kind_of_error == MPI_ERR_TRUNCATE) {
    throw_failure_of(whole, fmt::format("it has {} bytes here, but {} were sent; make the ranges equally long",
                                        whole.bytes.size(), count < over.count ? "fewer" : "more"));
  }
  if (outcome != MPI_SUCCESS) throw_failure_of(whole, mpi_message(outcome));
  if (--whole.pieces_in_flight == 0) whole.done->complete();
}

bool traffic::poll() {
  if (empty()) return false;
  finished_.resize(requests_.size());
  statuses_.resize(requests_.size());
  int count = 0;
  const int outcome =
      MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, finished_.data(), statuses_.data());
  if (outcome != MPI_ERR_IN_STATUS) check_mpi(outcome);
  if (count == 0) return false;

  for (int i = 0; i < count; ++i) {
    piece& over = pieces_[finished_[i]];
    finish(over, statuses_[i], outcome == MPI_SUCCESS ? outcome : statuses_[i].MPI_ERROR);
    over.whole = nullptr;
  }
  std::erase_if(pieces_, [](const piece& each) { return each.whole == nullptr; });
  std::erase(requests_, MPI_REQUEST_NULL);
  return true;
}

}  // namespace tandem::detail
