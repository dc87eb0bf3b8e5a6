// What a device must provide. The ring protocol and the worker loop are the same for all of them.
#pragma once

#include "runtime/device_stream.hpp"

#include <tandem/detail/core.hpp>
#include <tandem/gpu/ring.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::detail {

struct device_description {
  std::string name;
  unsigned workers = 0;                     // how many a lease starts; they need not all be resident at once
  unsigned lease_slots = gpu::most_leases;  // how many leases can be on it at once
  unsigned blocks_at_once = 0;              // that fill it in an ordinary launch
  unsigned most_blocks = 0;                 // in one launch
  unsigned team_size = 0;                   // the threads of a block
  bool has_wide_teams = false;              // a type's own kernel may have more, up to 1,024
  unsigned ordinal = 0;                     // tells it from the process's other devices

  unsigned warp_size = 32;                // at most 64
  unsigned most_teams = 1;                // into how many a worker can be divided: a power of two
  unsigned devices_alike = 1;             // how many can be opened, all reaching the memory that the first has pinned
  double ticks_per_microsecond = 0;       // of machine::now()
  double wall_ticks_per_microsecond = 0;  // of machine::wall()
  bool copies_in_streams = false;         // device_stream::copy() works

  bool reaches_all_host_memory = false;
  bool shares_host_memory = false;  // it reads that about as fast as its own, so nothing is worth caching
  bool runs_host_code = false;      // true of sim alone
  stream_api streams = stream_api::none;
};

struct backend_settings {
  std::size_t stack_bytes;
  unsigned index = 0;  // below devices_alike
};

// Any thread may call any member. Failures are thrown as tandem::error.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  virtual const device_description& description() const = 0;

  // Makes host memory reachable at its own address, with the two sides' stores visible to each other.
  // Returns false, having done nothing, if the device could see it only at another address.
  virtual bool pin(void* data, std::size_t bytes) = 0;
  virtual void unpin(void* data) noexcept = 0;
  // Zeroed, page-aligned host memory that is reachable already, for release(). Null from a device whose pin() serves.
  virtual void* allocate_pinned(std::size_t /*bytes*/) { return nullptr; }

  // Whether it reaches an address that Tandem has neither allocated nor pinned. Empty if the back end cannot tell.
  virtual std::optional<bool> reaches(const void* /*address*/) { return std::nullopt; }

  // Call before tasks view device memory that the application has allocated.
  virtual void notice_memory(const void* /*address*/) {}
  // Waits for the work in the application's default stream, or else in all streams.
  virtual void await_application(bool /*default_stream_only*/) {}

  // Zeroed device memory.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;
  // Zeroes a multiple of four bytes of that memory; returns when it is done.
  virtual void clear(void* data, std::size_t bytes) = 0;
  // Between any two kinds of memory; returns when it is done.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;

  // The same for `rows` stretches of `bytes` each, which begin `pitch` bytes apart on both sides.
  // Host memory must be from allocate_pinned(), or have been given to pin().
  virtual void copy_rows(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) {
    for (std::size_t at = 0; rows-- != 0; at += pitch) {
      copy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, bytes);
    }
  }

  // Sets a word of device memory that a running kernel may be reading.
  virtual void store(gpu::word& on_device, gpu::word value) { copy(&on_device, &value, sizeof value); }

  // The address at which workers call the tasks of one type. It is never 0, which stands for a graph.
  virtual gpu::word entry_address(const gpu_kind&) = 0;

  // Starts gpu::serve() on every thread of every worker, once the last lease with the same slot has left.
  virtual void launch(const gpu::lease&) = 0;

  // How many blocks of a kernel for spawned tasks are on the device together.
  virtual unsigned workers_at_once(const void* /*kernel*/) { return description().blocks_at_once; }
  // The device starts the work of an urgent stream before that of others.
  virtual std::unique_ptr<device_stream> open_stream(bool urgent) = 0;
  // Returns when no worker is on the device.
  virtual void drain() noexcept = 0;
  // What broke the device, if anything did. Its workers are then gone for good.
  virtual std::optional<std::string> fault() = 0;
};

// Device memory that no task views.
struct device_memory_return {
  backend* device = nullptr;
  void operator()(void* data) const noexcept { device->release(data); }
};
using private_device_memory = std::unique_ptr<void, device_memory_return>;

inline private_device_memory allocate_private(backend& device, std::size_t bytes) {
  return {bytes != 0 ? device.allocate(bytes) : nullptr, {&device}};
}

// Opens "cuda", "hsa", "sim", or for "auto" the first GPU there is. The error says why there is none.
std::unique_ptr<backend> open_backend(std::string_view name, const backend_settings&);

// Whether "auto" has anything to try.
bool any_gpu_backend_linked();
// Whether memory from before the GPU's start would stay out of its reach, as far as that shows without starting it.
bool gpu_must_start_first();

std::unique_ptr<backend> open_sim(const backend_settings&);

}  // namespace tandem::detail
