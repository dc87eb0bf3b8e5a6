// Keeps the first device's copies of memory::cached buffers coherent.
//
// Invariant: the coherence state describes the buffers as they will be once the tasks submitted so far from outside,
// or from its joins, have run. A submission that views cached memory holds `transaction_mutex_` from before it reads
// that state until its views are in the dependency tracker, so both see submissions in the same order. Whoever holds
// that lock waits for no task.
#pragma once

#include "scheduler/memory/loans.hpp"
#include "scheduler/memory/memory_context.hpp"

#include <tandem/buffer.hpp>
#include <tandem/task.hpp>

#include <optional>

namespace tandem::detail {

class device_set;

// A software cache in device memory, of whole buffers, evicting the least recently used. Any thread may call any
// member.
class device_cache {
 public:
  // The `argument` of a view that is only read, and is needed on the host though its task uses the device's copies.
  static constexpr unsigned on_host_too = ~0U;

  // A capacity of 0 is whatever the device has free.
  device_cache(scheduler_core&, memory_context&, device_set&, std::size_t capacity);
  device_cache(const device_cache&) = delete;
  device_cache& operator=(const device_cache&) = delete;
  // Writes back the buffers that outlive it.
  ~device_cache();

  // Whether there is a device with memory of its own. Waits for it to start.
  bool makes_copies() const;
  // The same, once there is a cached buffer.
  bool has_copies() const { return has_copies_; }

  watch add(byte_range, std::string_view name);
  // Frees a dying buffer's copy, unless tasks view it still: an eviction may have begun at any time.
  bool try_remove(byte_range);

  // Appends the first address of each buffer that the range touches.
  void find_buffers(byte_range, std::vector<const void*>& found) const;
  // The parts of a set that lie in each buffer.
  std::map<std::shared_ptr<device_copy>, range_set> by_buffer(const range_set&) const;

  // Evicts about so many bytes. Returns a task that finishes when they are free, or none if nothing can go.
  handle make_way(std::size_t bytes);

  // One submission's use of cached memory. Submissions from outside take turns, until their views are entered.
  class transaction {
   public:
    transaction(device_cache&, std::span<const viewed_range>);

    bool writes() const;
    // Whether each of the views that it began with is within one cached buffer, whose bytes the second then gives.
    bool has_one_buffer_for_each(std::span<const viewed_range>) const;
    byte_range buffer_of(std::size_t view) const { return cache_->viewed_[view]->copy().host(); }
    // `parent` is null for a task from outside, or from a join that is.
    cached_bytes to_move(const task_record* parent) const;
    // For a task that may run on either side: makes one group of the buffers that it views.
    buffer_group& join_buffers();
    // For the host, or any other task.
    void note_fixed_use(copy_side) const;
    // For a task whose `where` is final: submits the copies that it needs first. One on a core gets its views on the
    // device instead if it has `uses_device_copies` set. That then says whether any view must be translated.
    // Returns true if earlier tasks had left everything as it needs it.
    bool make_coherent(task_record&, const task_record* parent);
    // The application is about to use the bytes, once their users have finished.
    void hand_to_application();
    // They have. Throws if a failed copy has left the host without some of the bytes.
    void finish_handing_over();

    // Ends the transaction, but keeps others out for as long as the lock is held.
    std::unique_lock<std::mutex> take_lock() { return std::move(lock_); }

   private:
    // Calls visit(buffer, views) for each run of views of one buffer, cut to its bounds.
    template <class Visit>
    void for_each_buffer(Visit) const;
    template <class Visit>
    void for_each_view(Visit) const;
    bool repeat_uses(copy_side) const;
    void prepare_child(task_record&, const task_record& parent, copy_side);

    device_cache* cache_;
    std::unique_lock<std::mutex> lock_;
  };

  bool has_any_of(std::span<const viewed_range> views) const { return version_.load(relaxed) != 0 && holds_any(views); }

  // Empty unless some view is of cached memory.
  std::optional<transaction> begin_transaction(std::span<const viewed_range> views) {
    if (!has_any_of(views)) [[likely]]
      return std::nullopt;
    return std::optional<transaction>(std::in_place, *this, views);
  }

  // For a task that the caller might submit. Empty unless some view is of cached memory that has copies.
  std::optional<cached_bytes> to_move(std::span<const viewed_range>);

  // Waits until the caller may touch `wanted`, which is part of one buffer, or only `element` unless that is 0. Returns
  // a range that it may then touch.
  byte_range reach_on_host(range_set wanted, std::uintptr_t element, bool writes);
  // Call before a child's transaction. Waits for what the GPU wrote in the bytes that no ancestor views.
  void fetch_for_child(std::span<const viewed_range>, const task_record& parent);
  // See offload.
  void recall_declared_loans();
  void close_own_loans() noexcept;

  // Returns a task of the outside scope that finishes when the request has been met.
  handle steer(cache_request, byte_range, contents);
  // Of the cached buffer that has this address.
  std::shared_ptr<const device_copy> copy_at(std::uintptr_t address) const;

 private:
  friend void* on_device(const device_cache&, const volatile void* address) noexcept;
  using buffer_index = std::map<std::uintptr_t, cached_buffer>;  // by the end of the buffer

  bool holds_any(std::span<const viewed_range>) const;
  void note_new_version();

  // These are for the thread that has a transaction. A buffer that was used in this transaction is not evicted.
  bool give_copy(cached_buffer&, bool may_wait = true);
  void fetch(cached_buffer&, byte_range, bool in_task, std::vector<weak_task>& awaited);
  bool evict_bytes(std::size_t wanted, std::size_t least);
  void evict(cached_buffer&);
  void carry_out(cache_request, cached_buffer&, byte_range, contents);

  scheduler_core& owner_;
  memory_context& memory_;
  device_set& devices_;
  const std::size_t capacity_;
  const std::uint64_t serial_;  // among the caches of the process
  const bool began_alone_;
  relaxed_atomic<bool> has_copies_;
  // Tells this set of buffers from every other in the process. 0 when there are none.
  std::atomic<std::uint64_t> version_{0};

  // Changing the index takes both locks, and reading it either.
  alignas(cache_line) mutable spin_lock index_lock_;
  buffer_index buffers_;

  alignas(cache_line) std::mutex transaction_mutex_;  // guards the rest
  std::uint64_t transactions_ = 0;
  std::size_t bytes_held_ = 0;
  loan_book loans_{owner_, transaction_mutex_};
  std::vector<weak_task> releases_;  // of evicted copies, which bytes_held_ no longer counts
  // The present transaction's views of cached memory, and the buffer of each.
  std::vector<viewed_range> views_;
  std::vector<cached_buffer*> viewed_;
};

device_cache& cache_of(scheduler_core&);

}  // namespace tandem::detail
