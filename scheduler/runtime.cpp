// The members of tandem::runtime that are not templates.
#include "scheduler/check.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/submit.hpp"
#include "scheduler/wait.hpp"

#include <fmt/format.h>
#include <tandem/runtime.hpp>

namespace tandem {
namespace {

void rethrow_if(const detail::failure_ref& found) {
  if (found) std::rethrow_exception(found->cause());
}

// Cached copies make way. A task cannot wait for that, since it may be one of their users.
void* allocate_on_device(detail::engine& scheduler, std::size_t bytes) {
  try {
    return scheduler.memory->space.allocate_on_device(bytes);
  } catch (const error&) {
    const detail::handle freed = detail::this_worker == nullptr ? scheduler.cache.make_way(bytes) : detail::handle();
    if (freed.record() == nullptr) throw;
    detail::await(*freed.record());
  }
  return scheduler.memory->space.allocate_on_device(bytes);
}

}  // namespace

runtime::runtime(options settings) : engine_(new detail::engine(detail::settings(std::move(settings)))) {}

runtime::~runtime() {
  if (!engine_->is_forked()) delete engine_;
}

void runtime::wait() {
  engine_->refuse_if_forked();
  detail::scope* const scope = detail::current_scope(*engine_);
  if (scope == nullptr) return;
  if (scope == &engine_->outside && detail::worker_in(*engine_) != nullptr) {
    throw error(
        "runtime::wait() would wait for itself here, in a coroutine, an actor or a destructor that the pool is "
        "running; "
        "wait for a task, a group or a range instead");
  }
  if (scope == &engine_->outside) return rethrow_if(scope->errors.deliver_before(engine_->outside.wait() + 1));
  detail::await_children(*detail::this_worker);
  scope->errors.forget_delivered(detail::failure::stamp_now());
  rethrow_if(scope->errors.deliver_before(scope->submitted()));
}

void runtime::wait_for_bytes(std::span<const std::span<const std::byte>> pieces) {
  engine_->refuse_if_forked();
  detail::scope* const scope = detail::current_scope(*engine_);
  if (scope == nullptr) return;
  detail::short_list<detail::viewed_range, 1> ranges;
  for (const auto piece : pieces) {
    if (piece.empty()) continue;
    ranges.push_back({detail::byte_range::of(piece.data(), piece.size()), detail::access::read_write, 0});
  }
  const auto handed_over = ranges.all().first(scope == &engine_->outside ? ranges.all().size() : 0);
  if (auto cached = engine_->cache.turn_for(handed_over)) cached->hand_to_application();

  std::vector<detail::weak_task> users;
  for (const detail::byte_range range : ranges.all()) detail::collect_users(*scope, range, users);
  if (!users.empty()) detail::await(*detail::submit_chore(*engine_, users, [] {}).record());
  for (const detail::byte_range range : ranges.all()) rethrow_if(scope->errors.deliver_within(range));
  if (const auto cached = engine_->cache.turn_for(handed_over)) cached->throw_if_lost();
}

detail::buffer_memory runtime::allocate(std::size_t count, std::size_t size, std::size_t alignment, memory kind,
                                        std::string_view name) {
  engine_->refuse_if_forked();
  if (count == 0) return {};
  if (count > PTRDIFF_MAX / size) {
    throw error(
        fmt::format("cannot allocate {} elements of {} bytes: that is more than an address space holds", count, size));
  }
  detail::address_space& space = engine_->memory->space;
  const std::size_t bytes = count * size;
  const bool for_device = kind == memory::device;
  if (kind != memory::shared && engine_->devices.require() == nullptr) kind = memory::shared;
  if (kind != memory::shared) engine_->placer.note_special_memory();
  void* const data = kind == memory::device ? allocate_on_device(*engine_, bytes)
                                            : space.allocate_shared(bytes, std::max(alignment, detail::gpu::line_bytes),
                                                                    detail::address_space::contents::zeroes);
  detail::buffer_memory owned(data, {.home = engine_->memory, .bytes = bytes, .cached = kind == memory::cached});
  const auto range = detail::byte_range::of(data, bytes);
  if (kind == memory::cached) engine_->cache.add(range, name);
  if (engine_->trace) engine_->trace->note_buffer(range, name, kind);
  detail::note_buffer(data, bytes, for_device);
  return owned;
}

detail::buffer_memory runtime::share_bytes(const void* data, std::size_t bytes, std::string_view name) {
  engine_->refuse_if_forked();
  if (bytes == 0) return {};
  engine_->memory->space.share(data, bytes);
  detail::buffer_memory owned(data, {.home = engine_->memory, .bytes = bytes, .borrowed = true});
  if (engine_->trace) engine_->trace->note_buffer(detail::byte_range::of(data, bytes), name, memory::shared);
  return owned;
}

task<void> runtime::steer_bytes(detail::cache_request request, std::span<const std::byte> bytes, contents values) {
  engine_->refuse_if_forked();
  return detail::task_access::adopt<task<void>>(
      engine_->cache.steer(request, detail::byte_range::of(bytes.data(), bytes.size()), values));
}

task<void> runtime::copy_bytes(std::span<const std::byte> from, std::span<std::byte> to) {
  engine_->refuse_if_forked();
  if (from.size() != to.size()) {
    throw error(fmt::format("runtime::copy was given {} bytes to copy into {}; use slice() to make the sizes equal",
                            from.size(), to.size()));
  }
  const auto copy = [scheduler = engine_](in<std::byte> source, out<std::byte> target) {
    scheduler->memory->space.copy(target.data(), source.data(), source.size());
    scheduler->bytes_copied.fetch_add(source.size(), detail::relaxed);
  };
  return submit(on_cpu.named("copy"), copy, from, to);
}

std::vector<std::string> runtime::wait_for_devices() {
  engine_->refuse_if_forked();
  engine_->devices.require();
  return engine_->devices.names();
}

unsigned runtime::threads() const {
  engine_->refuse_if_forked();
  return engine_->threads.places();
}

statistics runtime::stats() const {
  engine_->refuse_if_forked();
  return engine_->stats();
}

const std::shared_ptr<detail::memory_home>& detail::home_of(runtime& owner) { return owner.engine_->memory; }

}  // namespace tandem
