// MPI's handles and status codes, as objects and exceptions.
#pragma once

#include <fmt/format.h>
#include <mpi.h>
#include <tandem/error.hpp>

#include <array>

namespace tandem::detail {

inline std::string mpi_message(int status) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  return text.data();
}

inline void check_mpi(int status) {
  if (status != MPI_SUCCESS) throw error(mpi_message(status));
}

// One of Tandem's own, whose messages never meet the application's.
class communicator {
 public:
  static communicator copy_of(MPI_Comm original) {
    MPI_Comm made = MPI_COMM_NULL;
    check_mpi(MPI_Comm_dup(original, &made));
    return communicator(made);
  }

  // The ranks that share the caller's memory.
  static communicator node_of(MPI_Comm whole) {
    MPI_Comm made = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(whole, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made));
    return communicator(made);
  }

  communicator(const communicator&) = delete;
  communicator& operator=(const communicator&) = delete;
  ~communicator() { MPI_Comm_free(&handle_); }

  operator MPI_Comm() const { return handle_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

 private:
  explicit communicator(MPI_Comm adopted) : handle_(adopted) {
    MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(handle_, &rank_);
    MPI_Comm_size(handle_, &size_);
  }

  MPI_Comm handle_;
  int rank_ = 0, size_ = 0;
};

}  // namespace tandem::detail
