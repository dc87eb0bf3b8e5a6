#include "scheduler/core/submit.hpp"
#include "scheduler/engine.hpp"

#include <tandem/detail/foreign_memory.hpp>

namespace tandem::detail {

bool is_cuda_gpu(memory_context& home) { return home.space.device().description().streams == stream_api::cuda; }

unsigned gpu_ordinal(memory_context& home) { return home.space.device().description().ordinal; }

void await_foreign_work(memory_context& home, bool default_stream_only) {
  home.space.device().await_application(default_stream_only);
}

std::shared_ptr<const void> add_foreign_memory(runtime& rt, std::span<std::byte> bytes, std::string_view name) {
  const std::shared_ptr<memory_context>& home = memory_of(rt);
  home->space.device().notice_memory(bytes.data());
  offload_of(core_of(rt)).note_special_memory();
  if (tracer* const trace = tracer_of(core_of(rt)); trace != nullptr && !name.empty())
    trace->note_buffer(byte_range::of(bytes.data(), bytes.size()), name, memory::device);
  home->space.add_foreign(bytes.data(), bytes.size());
  return {bytes.data(), [home, size = bytes.size()](const void* data) { home->space.remove_foreign(data, size); }};
}

bool is_inherited(const memory_context& home) { return home.space.is_inherited(); }

bool is_inside_task(scheduler_core& scheduler) { return current_scope(scheduler) != &scheduler.outside; }

task<void> request_of_cache(scheduler_core& scheduler, cache_request what, std::span<std::byte> bytes,
                            contents values) {
  return task_access::adopt<task<void>>(
      cache_of(scheduler).steer(what, byte_range::of(bytes.data(), bytes.size()), values));
}

bool needs_copy_for(scheduler_core& scheduler, std::span<std::byte> bytes, placement writer) {
  const viewed_range all{byte_range::of(bytes.data(), bytes.size()), access::write, 0};
  const std::optional<cached_bytes> stale = cache_of(scheduler).to_move({&all, 1});
  return stale && (writer == placement::cpu ? stale->for_cores : stale->for_device) != 0;
}

std::shared_ptr<std::byte> hold_device_copy(scheduler_core& scheduler, const std::byte* on_host) {
  const auto address = reinterpret_cast<std::uintptr_t>(on_host);
  const std::shared_ptr<const device_copy> copy = cache_of(scheduler).copy_at(address);
  return {copy, copy ? static_cast<std::byte*>(copy->translate(address)) : nullptr};
}

}  // namespace tandem::detail
