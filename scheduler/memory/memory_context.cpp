#include "scheduler/memory/memory_context.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/core_list.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/core/wait.hpp"
#include "scheduler/debug/check.hpp"
#include "scheduler/memory/device_cache.hpp"

#include <tandem/buffer.hpp>
#include <tandem/interruptible.hpp>

namespace tandem::detail {
namespace {

// A view of allocated memory lies within its allocation. One of borrowed memory may begin anywhere before it.
void for_each_scope(scheduler_core& scheduler, byte_range range, bool is_borrowed,
                    const std::function<void(scope&)>& visit) {
  visit(scheduler.outside);
  if (is_borrowed) return scheduler.child_scopes.for_each(visit);
  scheduler.child_scopes.for_each_within(range, visit);
}

// Runs `then` as an internal task after the tasks of one engine that view the range. Returns no task if none has any.
// A dying buffer waits for the tasks of every engine, whichever allocated it.
template <class Then>
handle after_users_of(byte_range range, bool is_borrowed, const Then& then) {
  return retry_on_oom([&]() -> handle {
    const std::shared_lock lock(all_cores().mutex);
    for (scheduler_core* const scheduler : all_cores().all) {
      std::vector<weak_task> users;
      for_each_scope(*scheduler, range, is_borrowed, [&](scope& each) { collect_users(each, range, users); });
      if (!users.empty()) return submit_internal(*scheduler, users, then);
    }
    return {};
  });
}

// Memory that is allocated again must not stay poisoned by its last owner's failures.
void forget_failures(byte_range range) {
  const std::shared_lock lock(all_cores().mutex);
  for (scheduler_core* const scheduler : all_cores().all) {
    const auto forget = [range](scope& each) {
      each.errors.forget_bytes(range);
      each.debts.forget_bytes(range);
    };
    // A thread may be owed a failure that has left the log.
    const bool has_logs = scheduler->error_logs_in_use.load(relaxed) != 0;
    retry_on_oom([&] { has_logs ? for_each_scope(*scheduler, range, false, forget) : forget(scheduler->outside); });
  }
}

bool try_to_uncache(memory_context& home, byte_range range) {
  const std::lock_guard lock(home.cache_mutex);
  return home.cache == nullptr || home.cache->try_remove(range);
}

void give_back_when_unused(const buffer_return& owner, const void* data) {
  const byte_range range = byte_range::of(data, owner.bytes);
  do {
    const auto try_again = [owner, data] { give_back_when_unused(owner, data); };
    if (after_users_of(range, owner.borrowed, try_again).record() != nullptr) {
      if (!owner.borrowed) owner.home->buffers.note_held_by_tasks();
      return;
    }
  } while (owner.cached.is_on() && !try_to_uncache(*owner.home, range));
  owner.home->atomics.forget(range);
  if (owner.borrowed) return owner.home->space.unshare(data);
  forget_failures(range);
  forget_buffer(data);
  owner.home->space.deallocate(data, owner.bytes);
  if (this_worker != nullptr) owner.home->buffers.note_held_by_tasks();
  owner.home->buffers.remove(owner.bytes);
}

}  // namespace

void buffer_return::operator()(const void* data) const noexcept {
  // The application may free its own memory next, so that waits. A task's captures cannot: it may be one of the users.
  const bool among_captures = this_worker != nullptr && this_worker->current == nullptr;
  for (bool in_use = borrowed && !among_captures; in_use;) {
    const interruptible never(nullptr);
    const handle last = after_users_of(byte_range::of(data, bytes), true, [] {});
    in_use = last.record() != nullptr;
    if (in_use) retry_on_oom([&] { await(*last.record()); });
  }
  if (!home->space.is_inherited()) give_back_when_unused(*this, data);
}

void* allocate_shared(memory_context& home, std::size_t count, std::size_t size, std::size_t alignment) {
  if (count > PTRDIFF_MAX / size) throw std::bad_array_new_length();
  return home.space.allocate_pooled(count * size, alignment);
}

bool is_device_memory(const memory_context& home, const void* address) {
  const byte_range first = byte_range::of(address, 1);
  return home.space.reach_of(first.begin, first.end) == reach::device_only;
}

void deallocate_shared(memory_context& home, void* data, std::size_t bytes) noexcept {
  if (bytes != 0 && !home.space.is_inherited()) {
    forget_failures(byte_range::of(data, bytes));
    home.atomics.forget(byte_range::of(data, bytes));
  }
  home.space.deallocate_pooled(data, bytes);
}

}  // namespace tandem::detail
