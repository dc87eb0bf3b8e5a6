// Memory that cores and GPUs share.
#pragma once

#include <tandem/view.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace tandem {

class runtime;

enum class memory : std::uint8_t {
  shared,  // one address on every processor, never copied
  device,  // for GPU tasks and runtime::copy only; host memory when there is no GPU
  cached,  // shared, with a coherent copy on the GPU; reaching it on the host waits for its tasks
};

// Whether runtime::enter_data and runtime::exit_data take the values along, or leave them unspecified.
enum class contents : std::uint8_t { keep, discard };

namespace detail {

class memory_context;

// What runtime::enter_data and its kin ask of the cache.
// The last three are for the bindings. To leave undoes an enter, and keeps the copy. To forget is to discard the
// values.
enum class cache_request : std::uint8_t { enter, update_device, update_host, exit, device_wrote, leave, forget };

// Gives a buffer's memory back once no task views it.
struct buffer_return {
  std::shared_ptr<memory_context> home;
  std::size_t bytes = 0;
  bool borrowed = false;
  watch cached{};
  void operator()(const void* data) const noexcept;
};

using buffer_memory = std::unique_ptr<const void, buffer_return>;

void* allocate_shared(memory_context&, std::size_t count, std::size_t size, std::size_t alignment);
void deallocate_shared(memory_context&, void* data, std::size_t bytes) noexcept;
const std::shared_ptr<memory_context>& memory_of(runtime&);

}  // namespace detail

// A contiguous range from runtime::alloc or runtime::share. It may outlive the runtime.
template <class T>
class buffer {
 public:
  using value_type = std::remove_cv_t<T>;

  buffer() = default;
  buffer(buffer&& other) noexcept : memory_(std::move(other.memory_)), all_(std::exchange(other.all_, {})) {}
  buffer& operator=(buffer&& other) noexcept {
    memory_ = std::move(other.memory_);
    all_ = std::exchange(other.all_, {});
    return *this;
  }

  // In memory::cached, reaching for elements waits for the tasks that are in the way. Unless the buffer is const, that
  // counts as writing.
  T* data() { return whole().data(); }
  const T* data() const { return whole().data(); }
  std::size_t size() const { return all_.size(); }
  bool empty() const { return memory_ == nullptr; }

  T* begin() { return whole().begin(); }
  T* end() { return whole().end(); }
  const T* begin() const { return whole().begin(); }
  const T* end() const { return whole().end(); }
  T& operator[](std::size_t i) { return all_[i]; }
  const T& operator[](std::size_t i) const { return whole()[i]; }

  // Borrows `count` elements from `offset` on, without waiting. Throws if they are not all there.
  tandem::slice<T> slice(std::size_t offset, std::size_t count) { return whole().slice(offset, count); }
  tandem::slice<const T> slice(std::size_t offset, std::size_t count) const { return whole().slice(offset, count); }

 private:
  friend runtime;
  friend detail::watch_access;
  explicit buffer(detail::buffer_memory memory)
      : memory_(std::move(memory)),
        all_(static_cast<T*>(const_cast<void*>(memory_.get())), memory_.get_deleter().bytes / sizeof(T),
             memory_.get_deleter().cached) {}

  detail::watch own_watch() const { return detail::watch_access::of(all_); }
  tandem::slice<T> whole() { return all_; }
  tandem::slice<const T> whole() const { return all_; }
  tandem::slice<T> unwatched() { return detail::watch_access::unwatched(all_); }
  tandem::slice<const T> unwatched() const { return detail::watch_access::unwatched(all_); }

  detail::buffer_memory memory_;
  tandem::slice<T> all_;
};

// Puts a standard container's elements in shared memory: std::vector<int, tandem::allocator<int>> v(rt).
// Tasks only borrow such a container, which must outlive them.
template <class T>
class allocator {
 public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  allocator(runtime& owner) : home_(detail::memory_of(owner)) {}
  template <class U>
  allocator(const allocator<U>& other) : home_(other.home_) {}
  // Declared so that moving copies: a container goes on using an allocator that it has moved from.
  allocator(const allocator&) = default;
  allocator& operator=(const allocator&) = default;

  T* allocate(std::size_t n) { return static_cast<T*>(detail::allocate_shared(*home_, n, sizeof(T), alignof(T))); }
  void deallocate(T* data, std::size_t n) noexcept { detail::deallocate_shared(*home_, data, n * sizeof(T)); }

  template <class U>
  bool operator==(const allocator<U>& other) const {
    return home_ == other.home_;
  }

 private:
  template <class>
  friend class allocator;

  std::shared_ptr<detail::memory_context> home_;
};

}  // namespace tandem
