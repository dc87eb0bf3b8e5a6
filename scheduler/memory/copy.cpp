// runtime::copy.
#include "scheduler/core/execute.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/memory/copy_work.hpp"
#include "scheduler/memory/device_cache.hpp"

#include <fmt/format.h>
#include <tandem/runtime.hpp>

namespace tandem {

namespace {

struct copying {
  static constexpr bool only_waits = false;

  void declare(detail::task_accesses& sink) const {
    declare_view(sink, 1, from.data(), from.size(), detail::access::read);
    declare_view(sink, 2, to.data(), to.size(), detail::access::write);
  }

  std::size_t copy_now() const {
    const auto [target, source] = ends(detail::enclosing_task()->uses_device_copies ? &cache_of(owner) : nullptr);
    memory_of(owner).space.copy(target, source, from.size());
    if (is_device_memory(memory_of(owner), target)) devices_of(owner).streams.expect_work();
    return from.size();
  }

  std::size_t start(detail::device_stream& stream, const detail::device_cache* cache) const {
    const auto [target, source] = ends(cache);
    stream.copy(target, source, from.size(), 1, 0);
    return from.size();
  }

  std::pair<void*, const void*> ends(const detail::device_cache* cache) const {
    if (cache == nullptr) return {to.data(), from.data()};
    return {on_device(*cache, to.data()), on_device(*cache, from.data())};
  }

  detail::scheduler_core& owner;
  std::span<const std::byte> from;
  std::span<std::byte> to;
};

struct copy_route {
  bool in_stream = false;
  bool uses_device_copies = false;
};

// Cached memory is used on the side that sends fewer bytes across the bus. What the device last wrote in the target
// counts twice, since it will probably be wanted there again.
copy_route route_of(const copying& copy) {
  const detail::gpu_queue* const queue = devices_of(copy.owner).if_ready();
  if (copy.from.empty() || queue == nullptr || queue->broken()) return {};
  detail::task_accesses declared;
  copy.declare(declared);
  const std::span<const detail::viewed_range> views = declared.views.all();

  detail::device_cache& cache = cache_of(copy.owner);
  detail::cached_bytes crossing{};
  bool has_cached = false, has_device = false, has_unpinned = false;
  for (const detail::viewed_range& view : views) {
    const detail::reach kind = memory_of(copy.owner).space.reach_of(view.begin, view.end);
    if (const std::optional<detail::cached_bytes> stale = cache.to_move({&view, 1})) {
      has_cached = true;
      crossing.for_cores += stale->for_cores * (view.writes() ? 2 : 1);
      crossing.for_device += stale->for_device;
    } else {
      (kind == detail::reach::device_only ? crossing.for_cores : crossing.for_device) += copy.from.size();
    }
    has_device = has_device || kind == detail::reach::device_only;
    has_unpinned = has_unpinned || kind == detail::reach::host_only;
  }

  const bool uses_copies = has_cached && !views[0].overlaps(views[1]) && crossing.for_cores != 0 &&
                           crossing.for_device <= crossing.for_cores;
  // The driver copies ordinary host memory through a buffer of its own, and holds the calling thread meanwhile.
  const bool suits_stream = queue->description().copies_in_streams && !has_unpinned;
  return {suits_stream && (has_cached ? uses_copies : has_device), uses_copies};
}

}  // namespace

task<void> runtime::copy_bytes(std::span<const std::byte> from, std::span<std::byte> to) {
  core_->refuse_if_forked();
  if (from.size() != to.size()) {
    throw error(fmt::format("runtime::copy was given {} bytes to copy into {}; use slice() to make the sizes equal",
                            from.size(), to.size()));
  }
  const copying copy{*core_, from, to};
  const auto [in_stream, uses_device_copies] = route_of(copy);
  const auto named = on_cpu.named("copy");
  detail::task_record& record = detail::make_copy_task(*core_, in_stream, copy);
  record.uses_device_copies = uses_device_copies;
  detail::submit(*core_, record, in_stream ? detail::placement::gpu : detail::placement::cpu, modifiers_of(named));
  return detail::task_access::adopt<task<void>>(detail::handle(&record));
}

}  // namespace tandem
