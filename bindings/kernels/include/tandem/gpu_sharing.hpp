// GPU memory that a runtime shares with another library, such as CuPy, whose work is in streams that it cannot see.
#pragma once

#include <tandem/runtime.hpp>

#include <memory>
#include <optional>
#include <span>

namespace tandem::kernels {

struct gpu_identity {
  bool is_cuda;  // sim and AMD GPUs share no memory with other libraries
  unsigned ordinal;
};

// The first GPU, which has the runtime's device memory. Waits for it to start.
std::optional<gpu_identity> gpu_of(runtime&);

// Where the other library may have work. To wait for any stream also waits for the lease of Tandem's own workers.
enum class foreign_stream : std::uint8_t { default_only, any };

// Waits for the default stream, then lets tasks view another library's memory on that GPU as memory::device.
// Keep the result until they have finished. Ranges may overlap.
std::shared_ptr<const void> borrow_from_gpu(runtime&, std::span<std::byte>, std::string_view name);

// The parts of a runtime's device and cached memory that another library may read and write on the GPU.
//
// Invariant: except from take_back() to hand_back(), no task is pending on lent bytes, and the GPU has their values.
// Any thread may call any member, but cached memory only from outside tasks. Destroy this before the runtime.
class gpu_loans {
 public:
  explicit gpu_loans(runtime&);
  gpu_loans(const gpu_loans&) = delete;
  gpu_loans& operator=(const gpu_loans&) = delete;
  // Takes everything back. A loan that outlives this keeps the GPU's copy of cached memory to itself.
  ~gpu_loans();

  // Waits for the tasks that view the bytes, and returns their address on the GPU. The loan ends with the last copy of
  // that pointer, which waits for the other library. The caller keeps the buffer until then.
  std::shared_ptr<std::byte> lend(std::span<std::byte>, memory kind, foreign_stream);

  bool is_empty() const;
  bool has_any_of(std::span<std::byte>) const;
  // Call before tasks or the host use the bytes. Waits for the other library, and takes it to have written them.
  void take_back(std::span<std::byte>);
  // Call afterwards, unless the host only read them. Brings what the cores wrote to the GPU.
  void hand_back(std::span<std::byte>);

 private:
  class book;
  runtime& owner_;
  std::shared_ptr<book> book_;
};

}  // namespace tandem::kernels
