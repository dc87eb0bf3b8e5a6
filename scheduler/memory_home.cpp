#include "scheduler/memory_home.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/submit.hpp"

#include <tandem/buffer.hpp>
#include <tandem/detail/kind.hpp>

namespace tandem::detail {
namespace {

const void* start_of(byte_range range) { return reinterpret_cast<const void*>(range.begin); }

template <class Visit>
void for_each_scope(engine& scheduler, Visit visit) {
  visit(scheduler.outside);
  scheduler.child_scopes.for_each(visit);
}

std::vector<weak_task> users_in_any_scope(engine& scheduler, byte_range range) {
  std::vector<weak_task> users;
  for_each_scope(scheduler, [&](scope& each) { collect_users(each, range, users); });
  return users;
}

void free_now(memory_home& home, byte_range range) {
  home.forget_failures(range);
  home.space.deallocate(start_of(range), range.end - range.begin);
}

struct freeing {
  using result = void;
  static constexpr bool declares = false;
  static constexpr work_traits traits{.counted = false};

  freeing(std::in_place_t, memory_home& from, byte_range freed) : home(from), range(freed) {}
  void run(void*) const { free_now(home, range); }

  memory_home& home;
  byte_range range;
};

}  // namespace

void memory_home::set_engine(engine* scheduler) {
  const std::lock_guard lock(mutex_);
  engine_ = scheduler;
}

void memory_home::free_when_unused(byte_range range) {
  {
    const std::shared_lock lock(mutex_);
    const std::vector<weak_task> users =
        engine_ != nullptr ? users_in_any_scope(*engine_, range) : std::vector<weak_task>();
    if (!users.empty()) {
      submit_chore(*engine_, make_task<freeing, host_compiler>(*this, range), users);
      return;
    }
  }
  free_now(*this, range);
}

void memory_home::unshare_when_unused(byte_range range) {
  {
    const std::shared_lock lock(mutex_);
    if (engine_ != nullptr) await_all(*engine_, users_in_any_scope(*engine_, range));
  }
  space.unshare(start_of(range));
}

void memory_home::forget_failures(byte_range range) {
  const std::shared_lock lock(mutex_);
  if (engine_ == nullptr || engine_->error_logs_in_use.load(relaxed) == 0) return;
  for_each_scope(*engine_, [&](scope& each) { each.errors.forget_bytes(range); });
}

void buffer_return::operator()(const void* data) const noexcept {
  if (borrowed) return home->unshare_when_unused(byte_range::of(data, bytes));
  home->free_when_unused(byte_range::of(data, bytes));
}

void* allocate_shared(memory_home& home, std::size_t count, std::size_t size, std::size_t alignment) {
  if (count > PTRDIFF_MAX / size) throw std::bad_array_new_length();
  return home.space.allocate_shared(count * size, alignment, address_space::contents::anything);
}

void deallocate_shared(memory_home& home, void* data, std::size_t bytes) noexcept {
  home.space.deallocate(data, bytes);
}

}  // namespace tandem::detail
