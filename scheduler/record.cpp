#include "scheduler/record.hpp"

#include "scheduler/gpu_links.hpp"

#include <fmt/format.h>

namespace tandem::detail {

draft new_task(const task_kind& kind) {
  constexpr std::size_t largest = block_pool::bytes_in(block_pool::classes - 1);
  const std::size_t offset = task_record::payload_offset(kind);
  const bool boxed = offset + kind.size > largest || kind.alignment > alignof(std::max_align_t);
  const auto size_class = static_cast<std::uint8_t>((offset + (boxed ? sizeof(void*) : kind.size) - 1) / cache_line);

  // Not constructed afresh: stale weak references may be reading `life`. recycle() leaves the pointers null.
  auto& task = *static_cast<task_record*>(block_pool::take(size_class));
  task.kind = &kind;
  task.references.store(task_record::one_hold + task_record::one_handle, relaxed);
  task.pending.store(task_record::linking, relaxed);
  task.slot.store(task_record::not_sent, relaxed);
  task.size_class = size_class;
  task.weakly_known = false;
  task.boxed = false;
  if (kind.gpu != nullptr) task.links() = nullptr;
  if (boxed) {
    void* const box = ::operator new(kind.size, std::align_val_t{kind.alignment}, std::nothrow);
    if (box == nullptr) {
      block_pool::give(&task, size_class);
      throw std::bad_alloc();
    }
    *static_cast<void**>(task.payload()) = box;
    task.boxed = true;
  }
  return {&task, task.payload()};
}

void task_record::recycle() noexcept {
  if (kind->destroy_result != nullptr) kind->destroy_result(payload());
  if (boxed) ::operator delete(payload(), std::align_val_t{kind->alignment});
  if (kind->gpu != nullptr && links() != nullptr) delete links();
  if (name != nullptr) delete std::exchange(name, nullptr);
  if (const failure_ref* const cause = outcome.load(relaxed)) {
    delete cause;
    outcome.store(nullptr, relaxed);
  }
  // A weak reference that sees the new generation takes the task for finished. Pairs with weak_task::unfinished().
  life.store((life.load(relaxed) / one_generation + 1) * one_generation, release);
  block_pool::give(this, size_class);
}

void task_record::fail_with(failure_ref cause) {
  auto* const mine = new failure_ref(std::move(cause));
  failure_ref* expected = nullptr;
  if (!outcome.compare_exchange_strong(expected, mine, acq_rel)) delete mine;
}

std::string task_record::label() const {
  return name != nullptr ? fmt::format("task \"{}\"", *name) : "an unnamed task";
}

error failure_of(const task_record& task, std::string_view why) {
  return error{task.name != nullptr ? fmt::format("{} failed: {}", task.label(), why) : std::string(why)};
}

void give_name(task_record& task, const std::string& name) { task.name = new std::string(name); }

void discard(task_record& task) noexcept { task.recycle(); }
void add_handle(task_record& task) noexcept { task.references.fetch_add(task_record::one_handle, relaxed); }
void drop_handle(task_record& task) noexcept { task.drop(task_record::one_handle); }
bool is_only_handle(const task_record& task) noexcept {
  return task.references.load(acquire) / task_record::one_handle == 1;
}
bool is_finished(const task_record& task) noexcept { return task.is_finished(); }
void* finished_payload(task_record& task) noexcept { return task.payload(); }

}  // namespace tandem::detail
