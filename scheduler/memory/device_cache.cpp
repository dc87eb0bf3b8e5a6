// In order: the index of cached buffers, eviction, and transactions.
#include "scheduler/memory/device_cache.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/execute.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/gpu/devices.hpp"

#include <array>
#include <cstdio>

namespace tandem::detail {
namespace {

// A failed allocation costs about as much as this many submissions.
constexpr std::uint64_t transactions_between_tries = 1024;

std::atomic<std::uint64_t> cache_versions{0};

// Every view of every task is looked up, so each thread remembers the last few stretches that hold no cached buffer.
struct uncached_stretches {
  std::uint64_t version;
  std::array<byte_range, 4> known;
  unsigned next;
};
thread_local constinit uncached_stretches uncached{};

// Another runtime's tasks write a cached buffer unnoticed, so then it cannot be taken to be zero still.
std::atomic<std::uint64_t> caches_made{0}, caches_alive{0};

}  // namespace

device_cache::device_cache(scheduler_core& owner, memory_context& memory, device_set& devices, std::size_t capacity)
    : owner_(owner),
      memory_(memory),
      devices_(devices),
      capacity_(capacity),
      serial_(caches_made.fetch_add(1, relaxed) + 1),
      began_alone_(caches_alive.fetch_add(1, relaxed) == 0) {
  memory_.cache = this;
}

device_cache::~device_cache() {
  const std::lock_guard lock(memory_.cache_mutex);
  memory_.cache = nullptr;
  caches_alive.fetch_sub(1, relaxed);
  for (auto& [end, buffer] : buffers_) {
    try {
      const range_set& stale = buffer.stale_on(copy_side::host);
      if (!stale.empty()) buffer.shared_copy()->move_to(copy_side::host, stale);
    } catch (const std::exception& loss) {
      static_cast<void>(std::fprintf(stderr, "tandem: %s\n", loss.what()));
    }
  }
}

bool device_cache::makes_copies() const {
  const gpu_queue* const queue = devices_.require();
  return queue != nullptr && !queue->description().shares_host_memory;
}

watch device_cache::add(byte_range range, std::string_view name) {
  has_copies_ = makes_copies();
  buffer_index fresh;
  const watch given = fresh.try_emplace(range.end, owner_, range, name).first->second.for_views();
  const std::lock_guard lock_out_others(transaction_mutex_);
  const std::lock_guard lock(index_lock_);
  buffers_.merge(fresh);
  note_new_version();
  return given;
}

bool device_cache::try_remove(byte_range range) {
  const std::lock_guard lock_out_others(transaction_mutex_);
  const auto found = buffers_.find(range.end);
  if (found == buffers_.end()) return true;
  if (!retry_on_oom([&] { return found->second.unfinished_conflicts({range, access::write, 0}); }).empty())
    return false;

  loans_.forget(found->second);
  found->second.membership.leave();
  if (found->second.has_copy()) bytes_held_ -= found->second.copy().size();
  buffer_index::node_type removed;  // freeing takes long, and so outlasts the spin lock
  const std::lock_guard lock(index_lock_);
  removed = buffers_.extract(found);
  note_new_version();
  return true;
}

void device_cache::note_new_version() {
  version_.store(buffers_.empty() ? 0 : cache_versions.fetch_add(1, relaxed) + 1, relaxed);
}

bool device_cache::holds_any(std::span<const viewed_range> views) const {
  owner_.refuse_if_forked();
  uncached_stretches& mine = uncached;
  if (const std::uint64_t now = version_.load(relaxed); mine.version != now) mine = {now, {}, 0};
  return std::ranges::any_of(views, [&](const viewed_range& view) {
    const auto contains_view = [&](byte_range each) { return each.begin <= view.begin && view.end <= each.end; };
    if (std::ranges::any_of(mine.known, contains_view)) return false;

    const std::lock_guard lock(index_lock_);
    const auto next = buffers_.upper_bound(view.begin);
    const byte_range stretch{next != buffers_.begin() ? std::prev(next)->first : 0,
                             next != buffers_.end() ? next->second.copy().host().begin : UINTPTR_MAX};
    if (!contains_view(stretch)) return true;
    mine.known[mine.next++ % mine.known.size()] = stretch;
    return false;
  });
}

void device_cache::find_buffers(byte_range range, std::vector<const void*>& found) const {
  const std::lock_guard lock(index_lock_);
  for (auto next = buffers_.upper_bound(range.begin); next != buffers_.end(); ++next) {
    const std::uintptr_t begin = next->second.copy().host().begin;
    if (begin >= range.end) return;
    found.push_back(reinterpret_cast<const void*>(begin));
  }
}

std::map<std::shared_ptr<device_copy>, range_set> device_cache::by_buffer(const range_set& ranges) const {
  std::map<std::shared_ptr<device_copy>, range_set> parts;
  ranges.for_each([&](byte_range range) {
    const std::lock_guard lock(index_lock_);
    for (auto next = buffers_.upper_bound(range.begin); next != buffers_.end(); ++next) {
      const byte_range whole = next->second.copy().host();
      if (whole.begin >= range.end) return;
      parts[next->second.shared_copy()].add({std::max(range.begin, whole.begin), std::min(range.end, whole.end)});
    }
  });
  return parts;
}

void* on_device(const device_cache& cache, const volatile void* address) noexcept {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  const std::lock_guard lock(cache.index_lock_);
  const auto next = cache.buffers_.upper_bound(at);
  const bool is_cached = next != cache.buffers_.end() && next->second.copy().host().begin <= at;
  return is_cached ? next->second.copy().translate(at) : const_cast<void*>(address);
}

bool device_cache::give_copy(cached_buffer& buffer, bool may_wait) {
  if (buffer.has_copy()) return may_wait || buffer.has_lasting_copy();
  if (!has_copies_ || transactions_ < buffer.next_try || (!may_wait && !buffer.is_new_to_device())) return false;
  const std::size_t size = buffer.copy().size();
  const std::size_t excess = capacity_ != 0 ? bytes_held_ + size - std::min(bytes_held_ + size, capacity_) : 0;
  if (excess != 0 && (!may_wait || !evict_bytes(excess, excess))) return false;

  // Allocating before the evicted copies are gone would exceed the capacity.
  owned_block memory;
  if (capacity_ == 0 || std::ranges::none_of(releases_, &weak_task::unfinished)) {
    memory = buffer.copy().try_allocate();
    if (!memory && (!may_wait || !evict_bytes(size, 1))) {
      buffer.next_try = transactions_ + transactions_between_tries;
      return false;
    }
  }
  if (!memory && !may_wait) return false;
  if (!began_alone_ || caches_made.load(relaxed) != serial_) buffer.note_write(copy_side::host, buffer.copy().host());
  const std::span<const weak_task> awaited = memory ? std::span<const weak_task>() : releases_;
  buffer.admit(std::move(memory), awaited);
  bytes_held_ += size;
  return true;
}

handle device_cache::make_way(std::size_t bytes) {
  const transaction mine(*this, {});
  return evict_bytes(bytes, 1) ? submit_internal(owner_, releases_, [] {}) : handle();
}

// Evicts the least recently used buffers, or none if all that may go come to less than `least`.
bool device_cache::evict_bytes(std::size_t wanted, std::size_t least) {
  std::vector<cached_buffer*> candidates;
  std::size_t available = 0;
  for (auto& [end, buffer] : buffers_) {
    if (!buffer.has_copy() || buffer.times_entered != 0 || buffer.last_used == transactions_) continue;
    if (loans_.has_lent(buffer)) continue;
    candidates.push_back(&buffer);
    available += buffer.copy().size();
  }
  if (available < least) return false;
  std::ranges::sort(candidates, {}, &cached_buffer::last_used);
  const std::size_t most_held = bytes_held_ - std::min(wanted, available);
  for (cached_buffer* const each : candidates) {
    if (bytes_held_ > most_held) evict(*each);
  }
  return true;
}

void device_cache::evict(cached_buffer& buffer) {
  assert(buffer.has_copy() && bytes_held_ >= buffer.copy().size());
  const weak_task released = buffer.evict();
  std::erase_if(releases_, [](weak_task each) { return !each.unfinished(); });
  retry_on_oom([&] { releases_.push_back(released); });
  bytes_held_ -= buffer.copy().size();
}

device_cache::transaction::transaction(device_cache& cache, std::span<const viewed_range> views)
    : cache_(&cache), lock_(cache.transaction_mutex_) {
  ++cache.transactions_;
  cache.views_.clear();
  cache.viewed_.clear();
  for (const viewed_range& view : views) {
    // A replay merges the views that touch, so one may span several buffers.
    for (auto next = cache.buffers_.upper_bound(view.begin); next != cache.buffers_.end(); ++next) {
      const byte_range whole = next->second.copy().host();
      if (whole.begin >= view.end) break;
      const byte_range part{std::max(view.begin, whole.begin), std::min(view.end, whole.end)};
      cache.views_.push_back({part, view.mode, view.argument});
      cache.viewed_.push_back(&next->second);
    }
  }
}

template <class Visit>
void device_cache::transaction::for_each_buffer(Visit visit) const {
  const std::vector<cached_buffer*>& viewed = cache_->viewed_;
  for (std::size_t first = 0, end = 0; first < viewed.size(); first = end) {
    while (end < viewed.size() && viewed[end] == viewed[first]) ++end;
    visit(*viewed[first], std::span<const viewed_range>(cache_->views_).subspan(first, end - first));
  }
}

template <class Visit>
void device_cache::transaction::for_each_view(Visit visit) const {
  for (std::size_t i = 0; i < cache_->views_.size(); ++i) visit(*cache_->viewed_[i], cache_->views_[i]);
}

bool device_cache::transaction::writes() const { return std::ranges::any_of(cache_->views_, &viewed_range::writes); }

bool device_cache::transaction::has_one_buffer_for_each(std::span<const viewed_range> views) const {
  return std::ranges::equal(views, cache_->views_, [](byte_range whole, byte_range part) {
    return whole.begin == part.begin && whole.end == part.end;
  });
}

cached_bytes device_cache::transaction::to_move(const task_record* parent) const {
  cached_bytes total{};
  for_each_view([&](cached_buffer& buffer, const viewed_range& view) {
    const cached_bytes more = parent != nullptr ? cache_->loans_.to_move(buffer, view, *parent)
                                                : cached_bytes{buffer.stale_bytes(copy_side::host, view),
                                                               buffer.stale_bytes(copy_side::device, view)};
    total.for_cores += more.for_cores;
    total.for_device += more.for_device;
  });
  return total;
}

buffer_group& device_cache::transaction::join_buffers() {
  buffer_group* joined = nullptr;
  for_each_view([&](cached_buffer& buffer, const viewed_range& view) {
    joined = &buffer.membership.join(cache_->viewed_.front()->membership);
    if (view.writes()) buffer.membership.note_placed_write();
  });
  return *joined;
}

void device_cache::transaction::note_fixed_use(copy_side side) const {
  for_each_buffer([&](cached_buffer& buffer, std::span<const viewed_range> views) {
    std::size_t bytes = 0;
    for (const viewed_range& view : views) bytes += view.end - view.begin;
    buffer.membership.note_fixed_use(side, bytes, std::ranges::any_of(views, &viewed_range::writes));
  });
}

// Returns false, unless earlier tasks have left every view as a task on this side needs it.
inline bool device_cache::transaction::repeat_uses(copy_side side) const {
  if (cache_->views_.empty() || !cache_->loans_.is_empty()) return false;
  for (std::size_t i = 0; i < cache_->views_.size(); ++i) {
    cached_buffer& buffer = *cache_->viewed_[i];
    if (cache_->views_[i].argument == on_host_too || !buffer.is_prepared(side, cache_->views_[i])) return false;
    if (side == copy_side::device) buffer.last_used = cache_->transactions_;
  }
  count_use_of_cached_memory();
  return true;
}

bool device_cache::transaction::make_coherent(task_record& task, const task_record* parent) {
  const bool wants_device = task.uses_device_copies || task.where != placement::cpu;
  const copy_side side = wants_device ? copy_side::device : copy_side::host;
  const bool repeats = parent == nullptr && task.where != placement::anywhere && repeat_uses(side);
  task.uses_device_copies = repeats && wants_device;
  if (repeats) return true;
  for_each_view([&](cached_buffer& buffer, const viewed_range& view) {
    if (wants_device) buffer.last_used = cache_->transactions_;
    cache_->loans_.recall(buffer, view,
                          parent != nullptr ? loan_book::whose::other_scopes : loan_book::whose::undeclared);
    buffer.note_use(view);
  });
  if (parent != nullptr) {
    prepare_child(task, *parent, side);
    return false;
  }

  for_each_buffer([&](cached_buffer& buffer, std::span<const viewed_range> views) {
    if (wants_device && cache_->give_copy(buffer)) task.uses_device_copies = true;
    if (task.where == placement::anywhere) buffer.bring_to(copy_side::host, views);  // it only reads
    for (const viewed_range& view : views) {
      if (view.argument == on_host_too) buffer.bring_to(copy_side::host, view);
    }
    const copy_side holder = buffer.prepare(side, views);
    for (const viewed_range& view : views) {
      if (const std::exception_ptr loss = buffer.copy().loss_within(view, holder)) task.fail_with(loss);
    }
  });
  return false;
}

// A task's views are all translated or none is, so it uses the device's copies only if it can use every one.
void device_cache::transaction::prepare_child(task_record& child, const task_record& parent, copy_side side) {
  loan_book& loans = cache_->loans_;
  // A coroutine shares its scope with other threads, and a scope that is very deep may be merged with another.
  bool borrows = side == copy_side::device && !is_in_resumed_coroutine(*this_worker) &&
                 own_children().generation <= tuning::kept_generations;
  for_each_view([&](cached_buffer& buffer, const viewed_range& view) {
    borrows = borrows && cache_->give_copy(buffer, false) && !buffer.copy().loss_within(view, side) &&
              loans.can_lend(buffer, view, parent);
  });
  for_each_view([&](cached_buffer& buffer, const viewed_range& view) {
    if (const std::exception_ptr loss = buffer.copy().loss_within(view, copy_side::host)) child.fail_with(loss);
    if (!borrows || child.where == placement::anywhere || view.argument == on_host_too)
      loans.use_in_place(buffer, view, parent);
    if (borrows) loans.lend(buffer, view, parent, child.weak());
  });
  child.uses_device_copies = borrows;
}

void device_cache::transaction::hand_to_application() {
  for_each_buffer(
      [&](cached_buffer& buffer, std::span<const viewed_range> views) { buffer.prepare(copy_side::host, views); });
}

void device_cache::transaction::finish_handing_over() {
  note_fixed_use(copy_side::host);
  for_each_view([&](cached_buffer& buffer, const viewed_range& view) {
    const bool is_free = buffer.stale_bytes(copy_side::host, view) == 0 && buffer.unfinished_conflicts(view).empty();
    cache_->loans_.recall(buffer, view, loan_book::whose::all);
    buffer.copy().throw_if_lost(view, copy_side::host);
    if (is_free) buffer.give_to_host(view);
  });
}

std::optional<cached_bytes> device_cache::to_move(std::span<const viewed_range> views) {
  const std::optional<transaction> mine = has_copies_ ? begin_transaction(views) : std::nullopt;
  if (!mine) return std::nullopt;
  return mine->to_move(worker_in(owner_) != nullptr ? enclosing_task() : nullptr);
}

void device_cache::recall_declared_loans() {
  const std::lock_guard lock(transaction_mutex_);
  loans_.recall_declared();
}

void device_cache::close_own_loans() noexcept {
  const std::lock_guard lock(transaction_mutex_);
  loans_.close_own();
}

}  // namespace tandem::detail
