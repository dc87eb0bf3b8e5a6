// The requests of runtime::enter_data and its kin.
#include "scheduler/core/core.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/memory/device_cache.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

const char* member_for(cache_request request) {
  if (request == cache_request::update_device) return "runtime::update_device";
  if (request == cache_request::update_host) return "runtime::update_host";
  return request == cache_request::enter ? "runtime::enter_data" : "runtime::exit_data";
}

bool needs_copy(cache_request request) {
  return request == cache_request::enter || request == cache_request::update_device;
}

error no_room(cache_request request, const device_copy& copy) {
  return error{
      fmt::format("{} finds no room on the GPU for the {} bytes of {}; call runtime::exit_data on other "
                  "buffers, free device memory, or raise options::cache_bytes",
                  member_for(request), copy.size(), copy.label())};
}

// Ends a request. It fails as any reader of the bytes would, or if evicting has not made the room that was hoped for.
struct cache_milestone {
  using result = void;
  using callable = cache_milestone;
  static constexpr bool declares = true;
  static constexpr work_traits traits{.counted = false};

  void declare(task_accesses& sink) const {
    if (range.begin != range.end) sink.views.push_back({range, access::read, 0});
  }
  void run(void*) const {
    if (required && !required->has_memory()) throw no_room(request, *required);
  }

  cache_request request;
  byte_range range;
  std::shared_ptr<const device_copy> required;
};

}  // namespace

handle device_cache::steer(cache_request request, byte_range range, contents values) {
  if (current_scope(owner_) != &owner_.outside) {
    throw error(fmt::format("{} was called inside a task or a join; call it from outside", member_for(request)));
  }
  const viewed_range view{range, access::write, 0};
  const std::span views(&view, range.begin != range.end ? 1U : 0U);
  cache_milestone end{request, range, nullptr};
  const bool has_work = !views.empty() && makes_copies();
  const transaction mine(*this, views);
  if (has_work) {
    if (views_.size() != 1 || views_[0].begin != range.begin || views_[0].end != range.end) {
      throw error(
          fmt::format("{} needs a range within one cached buffer of this runtime; allocate it with "
                      "runtime::alloc(n, memory::cached)",
                      member_for(request)));
    }
    carry_out(request, *viewed_[0], range, values);
    if (needs_copy(request)) end.required = viewed_[0]->shared_copy();
  }
  task_record& task = retry_on_oom([&]() -> task_record& { return make_task<cache_milestone, host_compiler>(end); });
  return submit_internal_record(owner_, task, {}, views);
}

std::shared_ptr<const device_copy> device_cache::copy_at(std::uintptr_t address) const {
  const std::lock_guard lock(index_lock_);
  return buffers_.upper_bound(address)->second.shared_copy();
}

void device_cache::carry_out(cache_request request, cached_buffer& buffer, byte_range range, contents values) {
  const viewed_range view{range, values == contents::keep ? access::read : access::write, 0};
  loans_.recall(buffer, {range, access::write, 0}, loan_book::whose::undeclared);
  buffer.note_use(view);
  if (needs_copy(request)) {
    buffer.copy().throw_if_lost(range, copy_side::device);
    buffer.last_used = transactions_;
    buffer.next_try = 0;
    if (!give_copy(buffer)) throw no_room(request, buffer.copy());
  } else if (values == contents::keep) {
    buffer.copy().throw_if_lost(range, copy_side::host);
    buffer.bring_to(copy_side::host, range);
  }

  switch (request) {
    case cache_request::enter:
      if (values == contents::discard) buffer.forget_values(range);
      buffer.bring_to(copy_side::device, range);
      ++buffer.times_entered;
      return;
    case cache_request::update_device:
      if (buffer.stale_bytes(copy_side::host, range) != 0) {
        throw error(
            fmt::format("runtime::update_device would overwrite newer values in the GPU's copy of {}; write "
                        "through the buffer or a slice, and not through an old pointer",
                        buffer.copy().label()));
      }
      buffer.note_write(copy_side::host, range);
      buffer.bring_to(copy_side::device, range);
      return;
    case cache_request::update_host: return;
    case cache_request::device_wrote:
      buffer.forget_values(range);
      buffer.prepare(copy_side::device, {&view, 1});
      return;
    case cache_request::forget: return buffer.forget_values(range);
    case cache_request::leave: --buffer.times_entered; return;
    case cache_request::exit:
      buffer.note_write(copy_side::host, range);
      if (buffer.times_entered <= 1 && buffer.has_copy() && !loans_.has_lent(buffer)) evict(buffer);
      if (buffer.times_entered != 0) --buffer.times_entered;
      return;
  }
}

}  // namespace tandem::detail
