// Which side has the current values of one cached buffer, once the tasks submitted so far have run, and which bytes the
// host may touch without asking.
//
// Invariant: no byte is stale on both sides, and without a copy every byte is stale on the device but those that are
// still zero, as a new copy is. It holds whenever a member throws, and whether or not the tasks are skipped, because a
// side is brought up to date before it is written.
#pragma once

#include "scheduler/memory/buffer_group.hpp"
#include "scheduler/memory/transfer.hpp"
#include "scheduler/memory/watch_bit.hpp"

namespace tandem::detail {

struct cache_audit;

// The coherence state of one buffer. Only the thread that has a device_cache::transaction may use it.
class cached_buffer {
 public:
  cached_buffer(scheduler_core&, byte_range, std::string_view name);

  const device_copy& copy() const { return *copy_; }
  const std::shared_ptr<device_copy>& shared_copy() const { return copy_; }
  bool has_copy() const { return has_copy_; }
  // Whether the copy has memory now, and no task is about to change that.
  bool has_lasting_copy() const { return has_copy_ && !replacement_.unfinished() && copy_->has_memory(); }
  // Whether admit() would take effect at once.
  bool is_new_to_device() const { return !device_has_seen_; }

  const range_set& stale_on(copy_side side) const {
    return side == copy_side::host ? stale_on_host_ : stale_on_device_;
  }
  std::size_t stale_bytes(copy_side side, byte_range range) const { return stale_on(side).bytes_within(range); }
  // In any scope.
  std::vector<weak_task> unfinished_conflicts(const viewed_range& view) const {
    return conflicts_in_any_scope(owner_, *copy_, {&view, 1});
  }

  // Submits what the side lacks of `views`. Returns the side that holds them, which is the host if there is no copy.
  copy_side bring_to(copy_side, std::span<const viewed_range> views);
  copy_side bring_to(copy_side, byte_range);
  // For a side that is up to date, or whose values are to count as such.
  void note_write(copy_side, byte_range) noexcept;
  // Neither side needs the other's values.
  void forget_values(byte_range) noexcept;
  // bring_to() and note_write() for a task.
  copy_side prepare(copy_side, std::span<const viewed_range> views);

  // Whether note_use() and prepare() would find nothing to do, as in all but the first step of an iterative program.
  bool is_prepared(copy_side side, const viewed_range& view) const {
    if (audited_ || (side == copy_side::device && !has_copy_) || copy_->has_failed()) return false;
    if (!withheld(!view.writes()).covers(view)) return false;
    if (!view.writes()) return !stale_on(side).overlaps(view);
    return (side == copy_side::host ? stale_on_device_ : stale_on_host_).covers(view);
  }

  // These copy on the calling thread. The second leaves the coherence state alone.
  void upload_now(byte_range);
  void move_now(copy_side to, const range_set&);

  // Gives it a copy: `memory`, or if that is null whatever can be allocated after `releases`.
  void admit(owned_block memory, std::span<const weak_task> releases);
  // Submits the writing back and the release of the copy, and returns the latter.
  weak_task evict();

  watch for_views() const { return bit_.for_views(); }
  // The host must ask again before it does anything that conflicts with the view.
  void note_use(const viewed_range&) noexcept;
  // Lets it touch the view without asking. The view must be current there, and conflict with no unfinished task.
  void give_to_host(const viewed_range&) noexcept;
  bool is_hosts(byte_range range, bool writes) const { return !withheld(writes).overlaps(range); }
  byte_range hosts_around(std::uintptr_t address, bool writes) const { return withheld(writes).gap_around(address); }
  // Whether the host may lack some of the bytes now, though a copy to it may have been submitted.
  bool was_written_on_device(byte_range range) const { return written_on_device_.overlaps(range); }
  // The stretch around a byte that takes the host no more kinds of waiting than that byte does.
  byte_range alike_around(std::uintptr_t address) const;

  // For the choice of what to evict, in the cache's count of transactions.
  std::uint64_t last_used = 0, next_try = 0;
  unsigned times_entered = 0;

  group_membership membership;

 private:
  range_set& lacked_by(copy_side side) { return side == copy_side::host ? stale_on_host_ : stale_on_device_; }
  const range_set& withheld(bool writes) const { return writes ? unwritable_ : unreadable_; }
  template <class Fn>
  weak_task between_users(std::span<const weak_task> earlier, Fn);
  void submit_audit(cache_audit);

  scheduler_core& owner_;
  const std::shared_ptr<device_copy> copy_;
  transfer_queue to_host_, to_device_;
  range_set stale_on_host_, stale_on_device_;
  bool has_copy_ = false;
  bool device_has_seen_ = false;
  weak_task replacement_;  // the latest task that changes the copy's memory

  watch_bit bit_;
  // Each includes the one before, and the first includes stale_on_host_.
  range_set written_on_device_, unreadable_, unwritable_;

  const bool audited_ = checking;
  range_set written_on_host_;  // kept only for the audit
};

}  // namespace tandem::detail
