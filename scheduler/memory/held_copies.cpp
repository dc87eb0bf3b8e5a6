#include "scheduler/memory/held_copies.hpp"

#include "scheduler/core/submit.hpp"
#include "scheduler/memory/cache_audit.hpp"
#include "scheduler/memory/device_cache.hpp"

namespace tandem::detail {

held_copies::~held_copies() {
  retry_on_oom([&] { bring_to(copy_side::device, range_set(stale_on_device_)); });
  if (!checking) return;
  retry_on_oom([&] {
    own_children();
    for (auto& [copy, ranges] : cache_of(owner_).by_buffer(written_)) {
      cache_audit audit{.copy = copy, .to_poison = std::move(ranges)};
      submit_internal_child(owner_, make_task<cache_audit, host_compiler>(std::move(audit)));
    }
  });
}

cached_bytes held_copies::to_move(std::span<const viewed_range> views) const {
  cached_bytes total{};
  for (const viewed_range& view : views) {
    total.for_cores += stale_on_host_.bytes_within(view);
    total.for_device += stale_on_device_.bytes_within(view);
  }
  return total;
}

void held_copies::bring_to(copy_side side, const range_set& lacking) {
  for (const auto& [copy, ranges] : cache_of(owner_).by_buffer(lacking)) {
    submit_transfer_as_child(owner_, copy, side, ranges);
    ranges.for_each([&](byte_range each) { retry_on_oom([&] { stale_on(side).remove(each); }); });
  }
}

std::vector<viewed_range> held_copies::prepare(copy_side side, std::span<const viewed_range> views) {
  std::vector<viewed_range> parts;
  range_set lacking;
  for (const viewed_range& view : views) {
    written_.for_each_within(view, [&](byte_range part) { parts.push_back({part, view.mode, view.argument}); });
    stale_on(side).for_each_within(view, [&](byte_range part) { lacking.add(part); });
  }
  bring_to(side, lacking);
  for (const viewed_range& part : parts) {
    if (part.writes()) stale_on(side == copy_side::host ? copy_side::device : copy_side::host).add(part);
  }
  return parts;
}

}  // namespace tandem::detail
