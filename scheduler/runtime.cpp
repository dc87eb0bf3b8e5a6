// The members of tandem::runtime that are not templates.
#include "runtime/stack.hpp"
#include "scheduler/core/delivery.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/core/wait.hpp"
#include "scheduler/debug/check.hpp"
#include "scheduler/ending.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/profile/profile.hpp"

#include <fmt/format.h>
#include <tandem/runtime.hpp>

namespace tandem {
namespace {

// Cached copies make way. A task cannot wait for that, since it may be one of their users.
void* allocate_on_device(detail::scheduler_core& scheduler, std::size_t bytes) {
  try {
    return memory_of(scheduler).space.allocate_on_device(bytes);
  } catch (const error&) {
    const detail::handle freed =
        detail::this_worker == nullptr ? cache_of(scheduler).make_way(bytes) : detail::handle();
    if (freed.record() == nullptr) throw;
    detail::await(*freed.record());
  }
  return memory_of(scheduler).space.allocate_on_device(bytes);
}

profile profile_so_far(detail::scheduler_core& scheduler, const std::function<void(const profile::run&)>& visit) {
  scheduler.refuse_if_forked();
  detail::tracer* const trace = tracer_of(scheduler);
  if (trace == nullptr) {
    throw error(
        "runtime::profile() needs tracing, which is off; set options::trace or TANDEM_TRACE to a file, or to "
        "\"/dev/null\" if you want none");
  }
  detail::trace_contents so_far = trace->snapshot();
  so_far.devices = devices_of(scheduler).names();
  return detail::profile_of(so_far, visit);
}

}  // namespace

runtime::runtime(options settings) : core_(new detail::engine(detail::settings(std::move(settings)))) {
  detail::engine::of(*core_).is_local = detail::is_on_callers_stack(this);
}

runtime::~runtime() {
  if (!core_->is_forked()) end_runtime(detail::engine::of(*core_));
}

void runtime::wait() {
  core_->refuse_if_forked();
  detail::scope* const scope = detail::current_scope(*core_);
  if (scope == nullptr) return;
  const detail::worker* const self = detail::worker_in(*core_);
  if (self != nullptr && (scope == &core_->outside || is_in_resumed_coroutine(*self))) {
    throw error(
        "runtime::wait() would wait for itself here, in a coroutine, an actor or a destructor that the pool is "
        "running; "
        "wait for a task, a group or a range instead");
  }
  if (scope == &core_->outside) return throw_if_failed(*scope, core_->outside.wait() + 1);
  detail::await_children(*detail::this_worker);
  scope->errors.forget_delivered(detail::failure::stamp_now());
  throw_if_failed(*scope, scope->submitted());
}

void runtime::wait_for_bytes(std::span<const std::span<const std::byte>> pieces) {
  core_->refuse_if_forked();
  detail::scope* const scope = detail::current_scope(*core_);
  if (scope == nullptr) return;
  detail::short_list<detail::viewed_range, 1> ranges;
  for (const auto piece : pieces) {
    if (piece.empty()) continue;
    ranges.push_back({detail::byte_range::of(piece.data(), piece.size()), detail::access::read_write, 0});
  }
  const detail::scope* earliest = scope;
  while (earliest->earlier != nullptr) earliest = earliest->earlier;
  const auto handed_over = ranges.all().first(earliest == &core_->outside ? ranges.all().size() : 0);
  if (auto cached = cache_of(*core_).begin_transaction(handed_over)) cached->hand_to_application();

  std::vector<detail::weak_task> users;
  for (detail::scope* at = scope; at != nullptr; at = at->earlier) {
    for (const detail::byte_range range : ranges.all()) detail::collect_users(*at, range, users);
  }
  if (!users.empty()) detail::await(*detail::submit_internal(*core_, users, [] {}).record());
  detail::note_end_of_wait();
  for (const detail::byte_range range : ranges.all()) throw_if_failed_within(*scope, range);
  if (auto cached = cache_of(*core_).begin_transaction(ranges.all())) cached->finish_handing_over();
}

detail::buffer_memory runtime::allocate(std::size_t count, std::size_t size, std::size_t alignment, memory kind,
                                        std::string_view name) {
  core_->refuse_if_forked();
  if (count == 0) return {};
  if (count > PTRDIFF_MAX / size) {
    throw error(
        fmt::format("cannot allocate {} elements of {} bytes: that is more than an address space holds", count, size));
  }
  detail::address_space& space = memory_of(*core_).space;
  const std::size_t bytes = count * size;
  const bool for_device = kind == memory::device;
  const bool cached = kind == memory::cached;
  if (for_device ? devices_of(*core_).require() == nullptr : cached && !cache_of(*core_).makes_copies())
    kind = memory::shared;
  if (kind != memory::shared) offload_of(*core_).note_special_memory();
  memory_of(*core_).buffers.make_room(*core_, bytes);
  void* const data = kind == memory::device ? allocate_on_device(*core_, bytes)
                                            : space.allocate_shared(bytes, std::max(alignment, detail::gpu::line_bytes),
                                                                    detail::address_space::contents::zeroes);
  memory_of(*core_).buffers.add(bytes);
  detail::buffer_memory owned(data, {.home = detail::memory_of(*this), .bytes = bytes});
  const auto range = detail::byte_range::of(data, bytes);
  if (cached) owned.get_deleter().cached = offload_of(*core_).add_cached_buffer(range, name);
  if (detail::tracer* const trace = tracer_of(*core_)) trace->note_buffer(range, name, cached ? memory::cached : kind);
  detail::note_buffer(data, bytes, for_device);
  return owned;
}

detail::buffer_memory runtime::share_bytes(const void* data, std::size_t bytes, std::string_view name) {
  core_->refuse_if_forked();
  if (bytes == 0) return {};
  memory_of(*core_).space.share(data, bytes);
  detail::buffer_memory owned(data, {.home = detail::memory_of(*this), .bytes = bytes, .borrowed = true});
  if (detail::tracer* const trace = tracer_of(*core_))
    trace->note_buffer(detail::byte_range::of(data, bytes), name, memory::shared);
  return owned;
}

task<void> runtime::steer_bytes(detail::cache_request request, std::span<const std::byte> bytes, contents values) {
  core_->refuse_if_forked();
  return detail::task_access::adopt<task<void>>(
      cache_of(*core_).steer(request, detail::byte_range::of(bytes.data(), bytes.size()), values));
}

std::vector<std::string> runtime::wait_for_devices() {
  core_->refuse_if_forked();
  devices_of(*core_).require();
  return devices_of(*core_).names();
}

unsigned runtime::threads() const {
  core_->refuse_if_forked();
  return core_->threads.places();
}

statistics runtime::stats() const {
  core_->refuse_if_forked();
  return detail::engine::of(*core_).stats();
}

profile runtime::profile() const { return profile_so_far(*core_, {}); }

profile read_profile(runtime& traced, const std::function<void(const profile::run&)>& visit) {
  return profile_so_far(core_of(traced), visit);
}

}  // namespace tandem
