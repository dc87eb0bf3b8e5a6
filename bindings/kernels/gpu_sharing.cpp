#include "scheduler/core/submit.hpp"
#include "scheduler/engine.hpp"

#include <tandem/gpu_sharing.hpp>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>

namespace tandem::kernels {
namespace {

using detail::byte_range;
using detail::cache_request;

byte_range range_of(std::span<std::byte> bytes) { return byte_range::of(bytes.data(), bytes.size()); }

}  // namespace

struct lent_part {
  byte_range range;
  bool is_cached;
  foreign_stream stream;
};

std::optional<gpu_identity> gpu_of(runtime& rt) {
  if (rt.wait_for_devices().empty()) return std::nullopt;
  const detail::device_description& first = detail::memory_of(rt)->space.device().description();
  return gpu_identity{first.streams == detail::stream_api::cuda, first.ordinal};
}

std::shared_ptr<const void> borrow_from_gpu(runtime& rt, std::span<std::byte> bytes, std::string_view name) {
  if (bytes.empty()) return nullptr;
  const std::shared_ptr<detail::memory_context>& home = detail::memory_of(rt);
  home->space.device().await_application(true);
  home->space.device().notice_memory(bytes.data());
  placer_of(core_of(rt)).note_special_memory();
  if (detail::tracer* const trace = tracer_of(core_of(rt)); trace != nullptr && !name.empty())
    trace->note_buffer(range_of(bytes), name, memory::device);
  home->space.add_foreign(bytes.data(), bytes.size());
  return {bytes.data(), [home, size = bytes.size()](const void* data) { home->space.remove_foreign(data, size); }};
}

class gpu_loans::book {
 public:
  using entry = std::list<lent_part>::iterator;

  explicit book(runtime& rt) : home(detail::memory_of(rt)), core_(&core_of(rt)) {}

  entry add(const lent_part& part) {
    const std::lock_guard lock(mutex_);
    has_lent_ = true;
    return parts_.insert(parts_.end(), part);
  }

  // A GPU that has failed tells the next task.
  void end(entry ended) noexcept {
    if (home->space.is_inherited()) return;
    try {
      take_back(*ended);
      if (ended->is_cached) request(cache_request::leave, ended->range);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    const std::lock_guard lock(mutex_);
    parts_.erase(ended);
    has_lent_ = !parts_.empty();
  }

  void close() noexcept {
    if (home->space.is_inherited()) return;
    try {
      for (const lent_part& each : within({0, UINTPTR_MAX})) take_back(each);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    const std::lock_guard lock(mutex_);
    core_ = nullptr;
  }

  bool is_empty() const { return !has_lent_; }

  std::vector<lent_part> within(byte_range range) const {
    std::vector<lent_part> found;
    if (is_empty()) return found;
    const std::lock_guard lock(mutex_);
    for (const lent_part& each : parts_) {
      const byte_range common{std::max(range.begin, each.range.begin), std::min(range.end, each.range.end)};
      if (common.begin < common.end) found.push_back({common, each.is_cached, each.stream});
    }
    return found;
  }

  void take_back(const lent_part& part) {
    home->space.device().await_application(part.stream == foreign_stream::default_only);
    if (part.is_cached) request(cache_request::device_wrote, part.range);
  }

  // Returns when the GPU has the values. Unless this throws, it keeps them until a request to leave.
  void enter(byte_range range) {
    const task<void> entered = request(cache_request::enter, range, contents::keep);
    try {
      entered.get();
    } catch (const std::exception&) {
      request(cache_request::leave, range);
      throw;
    }
  }

  task<void> request(cache_request what, byte_range range, contents values = contents::discard) {
    const std::lock_guard lock(mutex_);
    if (core_ == nullptr) return {};
    if (current_scope(*core_) != &core_->outside) {
      throw error("a task cannot use or give out a cached array that another library views on the GPU; do it outside");
    }
    return detail::task_access::adopt<task<void>>(cache_of(*core_).steer(what, range, values));
  }

  const std::shared_ptr<detail::memory_context> home;

 private:
  mutable std::mutex mutex_;
  detail::scheduler_core* core_;  // null once the runtime is closing
  std::list<lent_part> parts_;
  std::atomic<bool> has_lent_{false};
};

gpu_loans::gpu_loans(runtime& rt) : owner_(rt), book_(std::make_shared<book>(rt)) {}

gpu_loans::~gpu_loans() { book_->close(); }

std::shared_ptr<std::byte> gpu_loans::lend(std::span<std::byte> bytes, memory kind, foreign_stream stream) {
  if (bytes.empty()) return nullptr;
  take_back(bytes);
  const byte_range range = range_of(bytes);
  std::shared_ptr<const detail::device_copy> copy;
  if (kind == memory::cached) {
    book_->enter(range);
    copy = cache_of(core_of(owner_)).copy_at(range.begin);
  } else {
    owner_.wait(bytes);
  }
  return {copy ? static_cast<std::byte*>(copy->translate(range.begin)) : bytes.data(),
          [all = book_, own = book_->add({range, kind == memory::cached, stream}), copy](std::byte*) mutable {
            all->end(own);
            copy.reset();  // before the address space, which the book keeps
          }};
}

bool gpu_loans::is_empty() const { return book_->is_empty(); }
bool gpu_loans::has_any_of(std::span<std::byte> bytes) const { return !book_->within(range_of(bytes)).empty(); }

void gpu_loans::take_back(std::span<std::byte> bytes) {
  for (const lent_part& each : book_->within(range_of(bytes))) book_->take_back(each);
}

void gpu_loans::hand_back(std::span<std::byte> bytes) {
  for (const lent_part& each : book_->within(range_of(bytes))) {
    if (!each.is_cached) continue;
    book_->enter(each.range);
    book_->request(cache_request::leave, each.range);
  }
}

}  // namespace tandem::kernels
