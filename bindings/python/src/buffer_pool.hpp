// Keeps the memory of large arrays that have been dropped, for new ones of the same size. Pinning 256 MiB, and
// allocating its copy on the GPU, takes hundreds of times as long as a loop over it. Smaller ones are spared the
// clearing.
//
// Invariant: a block knows every unsettled task that was given an Array on it. Guarded by the GIL.
#pragma once

#include "interpreter.hpp"

#include <tandem/buffer.hpp>
#include <tandem/task.hpp>

#include <deque>
#include <map>

namespace tandem::python {

// The runtime clears new memory on both sides. Below this size, that costs about as little as reusing some.
inline constexpr std::size_t least_pooled_bytes = std::size_t{256} << 10;

class buffer_pool : public std::enable_shared_from_this<buffer_pool> {
 public:
  buffer_pool();
  buffer_pool(const buffer_pool&) = delete;
  buffer_pool& operator=(const buffer_pool&) = delete;
  ~buffer_pool();

  // Returns a new buffer as an ndarray of bytes. It comes back here when that is gone.
  nb::object adopt(buffer<std::byte>, memory kind);

  // The same for a spare one whose tasks are over, or None. It prefers one that was last used from the same side,
  // since to discard the other side's values takes a task on a core.
  nb::object take(std::size_t bytes, memory kind, bool is_for_host);
  // If several such are still in use, waits for the oldest, if that is quicker than allocating another.
  void await_spare(std::size_t bytes, memory kind);

  // The address may be any.
  void note_use(const std::byte* address, const detail::handle& user);
  void note_use_by_host(const std::byte* address);

  // Frees the spare ones, and returns whether there were any.
  bool clear();
  // The same, and it keeps none from now on.
  void close() {
    is_closed_ = true;
    clear();
  }

 private:
  struct block;

  block* lent_at(const std::byte* address) const;  // or null
  nb::object lend(std::unique_ptr<block>);
  void keep(std::unique_ptr<block>&);

  std::map<const std::byte*, block*> lent_;   // by the end of each
  std::deque<std::unique_ptr<block>> spare_;  // the oldest first
  std::size_t spare_bytes_ = 0;
  bool is_closed_ = false;
};

}  // namespace tandem::python
