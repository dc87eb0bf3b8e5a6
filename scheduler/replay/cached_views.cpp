#include "scheduler/replay/cached_views.hpp"

#include "scheduler/core/execute.hpp"
#include "scheduler/placement/placer.hpp"

namespace tandem::detail {
namespace {

// In place of a count of bytes, for a side that this replay cannot bring them to.
constexpr std::size_t out_of_reach = std::size_t{1} << 60;

std::vector<viewed_range> as_inputs(const range_set& ranges) {
  std::vector<viewed_range> views;
  ranges.for_each([&](byte_range each) { views.push_back({each, access::read, 0}); });
  return views;
}

}  // namespace

void cached_views::add(const task_record& task, std::span<const viewed_range> views) {
  const device_cache& cache = cache_of(scheduler_);
  for (const viewed_range& view : views) {
    if (!cache.has_copies() || !cache.has_any_of({&view, 1})) continue;
    if (view.writes()) written_.add(view);
    if (task.where == placement::gpu) has_gpu_task_ = true;
    if (task.where == placement::cpu) cpu_inputs_.add(view);
    if (task.where == placement::anywhere) placed_.add(view);
  }
}

void cached_views::finish() {
  placed_inputs_ = placed_;
  written_.for_each([&](byte_range each) {
    cpu_inputs_.remove(each);
    placed_inputs_.remove(each);
  });
}

cached_views::plan cached_views::make_plan() const {
  if (placed_.empty()) return {.wants_device = has_gpu_task_};
  device_cache& cache = cache_of(scheduler_);
  const std::optional<cached_bytes> stale = cache.to_move(as_inputs(placed_inputs_));
  std::optional<device_cache::transaction> placed = cache.begin_transaction(as_inputs(placed_));
  return {.wants_device = has_gpu_task_ || (placed && placed->join_buffers().side() == copy_side::device),
          .cores_have_inputs = !stale || stale->for_cores == 0};
}

void cached_views::declare(plan chosen, task_accesses& sink) const {
  const auto add = [&](byte_range each) { sink.views.push_back({each, access::read, device_cache::on_host_too}); };
  if (chosen.wants_device) cpu_inputs_.for_each(add);
  if (chosen.wants_device && chosen.cores_have_inputs) placed_inputs_.for_each(add);
}

cached_views::use::use(const cached_views& of, plan chosen)
    : scheduler_(of.scheduler_), cores_have_inputs_(chosen.cores_have_inputs) {
  if (enclosing_task()->uses_device_copies) held_.emplace(scheduler_, of.written_);
}

std::vector<viewed_range> cached_views::use::admit(task_record& child) {
  if (!cache_of(scheduler_).has_copies()) return {};
  const task_accesses wants(child);
  const std::span<const viewed_range> views = wants.views.all();
  std::optional<device_cache::transaction> cached = cache_of(scheduler_).begin_transaction(views);
  if (!cached) return {};
  if (child.where != placement::anywhere) {
    cached->note_fixed_use(child.where == placement::gpu ? copy_side::device : copy_side::host);
  } else {
    cached_bytes to_move = held_ ? held_->to_move(views) : cached_bytes{0, out_of_reach};
    if (held_ && !cores_have_inputs_) to_move.for_cores = out_of_reach;
    placer_of(scheduler_).place_with_cached_memory(child, views, cached->join_buffers(), to_move);
    // If the group has just moved out of reach, the next replay follows it.
    if (!held_ || !cores_have_inputs_) child.where = held_ ? placement::gpu : placement::cpu;
  }
  cached.reset();
  if (!held_) return {};
  child.uses_device_copies = child.where == placement::gpu;
  return held_->prepare(child.uses_device_copies ? copy_side::device : copy_side::host, views);
}

}  // namespace tandem::detail
