#include "scheduler/task/record.hpp"

#include "scheduler/task/extras.hpp"
#include "scheduler/task/gpu_links.hpp"

#include <fmt/format.h>

namespace tandem::detail {

namespace {

constinit failure_ref withdrawn;

// Not constructed afresh: stale weak references may be reading `life`. recycle() leaves the pointers null.
[[gnu::always_inline]] inline task_record& take_record(const task_kind& kind, std::size_t payload_bytes) {
  const auto size_class =
      static_cast<std::uint8_t>((task_record::payload_offset(kind) + payload_bytes - 1) / cache_line);
  auto& task = *static_cast<task_record*>(block_pool::take(size_class));
  assert((task.life.load(relaxed) & task_record::flags) == 0);
  assert(task.extras == nullptr && task.outcome.load(relaxed) == nullptr);
  task.kind = &kind;
  task.references.store(task_record::one_hold + task_record::one_handle, relaxed);
  task.pending.store(task_record::linking, relaxed);
  task.slot.store(task_record::not_sent, relaxed);
  task.device = 0;
  task.size_class = size_class & 3U;
  task.storage = payload_place::within;
  task.takes_stream = task.uses_device_copies = task.borrows_extras = false;
  if (kind.gpu != nullptr) ::new (&task.portable()) task_record::portable_part{};
  return task;
}

task_record& take_record(const task_kind& kind, void* payload, payload_place storage) {
  task_record& task = take_record(kind, sizeof payload);
  *static_cast<void**>(task.payload()) = payload;
  task.storage = storage;
  return task;
}

[[gnu::noinline]] draft new_boxed_task(const task_kind& kind) {
  void* const box = ::operator new(kind.size, std::align_val_t{kind.alignment});
  try {
    return {&take_record(kind, box, payload_place::boxed), box};
  } catch (...) {
    ::operator delete(box, std::align_val_t{kind.alignment});
    throw;
  }
}

}  // namespace

draft new_task(const task_kind& kind) {
  constexpr std::size_t largest = block_pool::bytes_in(block_pool::classes - 1);
  const std::size_t offset = task_record::payload_offset(kind);
  if (offset + kind.size > largest || kind.alignment > alignof(std::max_align_t)) {
    return new_boxed_task(kind);
  }
  task_record& task = take_record(kind, kind.size);
  return {&task, reinterpret_cast<char*>(&task) + offset};
}

task_record& new_instance_of(task_record& original) {
  task_record& task = take_record(*original.kind, original.payload(), payload_place::borrowed);
  task.where = original.where;
  task.why = original.why;
  task.takes_stream = original.takes_stream;
  if (task.kind->gpu != nullptr) task.portable().costs = original.costs();
  return task;
}

[[gnu::noinline]] void task_record::recycle() noexcept {
  if (kind->destroy_result != nullptr) kind->destroy_result(payload());
  if (storage == payload_place::boxed) ::operator delete(payload(), std::align_val_t{kind->alignment});
  if (kind->gpu != nullptr && links() != nullptr) delete links();
  if (const task_extras* const own = std::exchange(extras, nullptr); own != nullptr && !borrows_extras) delete own;
  if (const failure_ref* const cause = outcome.load(relaxed)) {
    if (cause != &withdrawn) delete cause;
    outcome.store(nullptr, relaxed);
  }
  // A weak reference that sees the new generation takes the task for finished. Pairs with weak_task::unfinished().
  life.store(weak().identity + one_generation, release);
  block_pool::give(this, size_class);
}

void task_record::fail_with(failure_ref cause) noexcept {
  if (has_failed()) return;
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): retry_on_oom() catches it
  auto* const mine = retry_on_oom([&] { return new failure_ref(std::move(cause)); });
  failure_ref* expected = nullptr;
  if (!outcome.compare_exchange_strong(expected, mine, acq_rel)) delete mine;
}

void task_record::fail_with(const std::exception_ptr& cause) noexcept {
  failure_ref own = retry_on_oom([&] { return std::make_shared<failure>(cause, label()); });
  own->set_origin(weak().identity);
  fail_with(std::move(own));
}

void task_record::withdraw() noexcept {
  failure_ref* expected = nullptr;
  outcome.compare_exchange_strong(expected, &withdrawn, acq_rel);
}

bool task_record::is_withdrawn() const { return outcome.load(acquire) == &withdrawn; }

std::string task_record::label() const {
  return name_of(*this).empty() ? "an unnamed task" : fmt::format("task \"{}\"", name_of(*this));
}

error failure_of(const task_record& task, std::string_view why) {
  return error{name_of(task).empty() ? std::string(why) : fmt::format("{} failed: {}", task.label(), why)};
}

void discard(task_record& task) noexcept { task.recycle(); }
void add_handle(task_record& task) noexcept { task.references.fetch_add(task_record::one_handle, relaxed); }
void drop_handle(task_record& task) noexcept { task.drop(task_record::one_handle); }
bool is_only_handle(const task_record& task) noexcept {
  return task.references.load(acquire) / task_record::one_handle == 1;
}
bool is_finished(const task_record& task) noexcept { return task.is_finished(); }
void* finished_payload(task_record& task) noexcept { return task.payload(); }

}  // namespace tandem::detail
