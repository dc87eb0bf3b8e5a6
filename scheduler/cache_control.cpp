// Explicit control of cached memory: runtime::enter_data and its kin.
#include "scheduler/device_cache.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/submit.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

const char* member_for(cache_request request) {
  if (request == cache_request::update_device) return "runtime::update_device";
  if (request == cache_request::update_host) return "runtime::update_host";
  return request == cache_request::enter ? "runtime::enter_data" : "runtime::exit_data";
}

// Does nothing, but fails as any reader of the bytes would.
struct cache_milestone {
  using result = void;
  using callable = cache_milestone;
  static constexpr bool declares = true;
  static constexpr work_traits traits{.counted = false};

  explicit cache_milestone(byte_range of) : range(of) {}
  void declare(needs& sink) const { sink.views.push_back({range, access::read, 0}); }
  void run(void*) const {}

  byte_range range;
};

}  // namespace

handle device_cache::steer(cache_request request, byte_range range, contents values) {
  if (current_scope(owner_) != &owner_.outside) {
    throw error(
        fmt::format("{} was called inside a task or a join, whose children use the host's copy of cached "
                    "memory; call it from outside",
                    member_for(request)));
  }
  const viewed_range view{range, access::write, 0};
  const std::span views(&view, range.begin != range.end ? 1U : 0U);
  const turn mine(*this, views);
  if (!views.empty() && owner_.devices.require() != nullptr) {
    if (views_.size() != 1 || views_[0].begin != range.begin || views_[0].end != range.end) {
      throw error(
          fmt::format("{} needs a range within one cached buffer of this runtime; allocate it with "
                      "runtime::alloc(n, memory::cached)",
                      member_for(request)));
    }
    carry_out(request, *viewed_[0], range, values);
  }
  return submit_chore_record(
      owner_, insist([&]() -> task_record& { return make_task<cache_milestone, host_compiler>(range); }), {}, views);
}

void device_cache::carry_out(cache_request request, cached_buffer& buffer, byte_range range, contents values) {
  const auto refuse_if_lost = [&](copy_side side) {
    if (const std::exception_ptr loss = buffer.copy().loss_within(range, side)) std::rethrow_exception(loss);
  };
  const auto require_copy = [&] {
    refuse_if_lost(copy_side::device);
    buffer.last_used = turns_taken_;
    buffer.next_try = 0;
    if (give_copy(buffer)) return;
    throw error(
        fmt::format("{} finds no room on the GPU for the {} bytes of {}, beside the {} bytes that the cache "
                    "holds; call runtime::exit_data on other buffers, or raise options::cache_bytes",
                    member_for(request), buffer.copy().size(), buffer.copy().label(), bytes_held_));
  };

  switch (request) {
    case cache_request::enter:
      require_copy();
      if (values == contents::discard) buffer.forget_values(range);
      buffer.bring_to(copy_side::device, range);
      ++buffer.times_entered;
      return;
    case cache_request::update_device:
      if (buffer.stale_bytes(copy_side::host, range) != 0) {
        throw error(
            fmt::format("runtime::update_device would overwrite newer values in the GPU's copy of {}; call "
                        "runtime::wait(range) before writing to it on the host",
                        buffer.copy().label()));
      }
      require_copy();
      buffer.note_write(copy_side::host, range);
      buffer.bring_to(copy_side::device, range);
      return;
    case cache_request::update_host:
      refuse_if_lost(copy_side::host);
      buffer.bring_to(copy_side::host, range);
      return;
    case cache_request::exit:
      if (values == contents::keep) {
        refuse_if_lost(copy_side::host);
        buffer.bring_to(copy_side::host, range);
      }
      buffer.note_write(copy_side::host, range);
      if (buffer.times_entered <= 1 && buffer.has_copy()) evict(buffer);
      if (buffer.times_entered != 0) --buffer.times_entered;
      return;
  }
}

}  // namespace tandem::detail
