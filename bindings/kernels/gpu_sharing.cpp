#include <tandem/detail/foreign_memory.hpp>
#include <tandem/gpu_sharing.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <mutex>

namespace tandem::kernels {

using detail::cache_request;

struct lent_part {
  std::span<std::byte> bytes;
  bool is_cached;
  foreign_stream stream;
};

std::optional<gpu_identity> gpu_of(runtime& rt) {
  if (rt.wait_for_devices().empty()) return std::nullopt;
  detail::memory_context& home = *detail::memory_of(rt);
  return gpu_identity{is_cuda_gpu(home), gpu_ordinal(home)};
}

std::shared_ptr<const void> borrow_from_gpu(runtime& rt, std::span<std::byte> bytes, std::string_view name) {
  if (bytes.empty()) return nullptr;
  await_foreign_work(*detail::memory_of(rt), true);
  return detail::add_foreign_memory(rt, bytes, name);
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
    if (is_inherited(*home)) return;
    try {
      take_back(*ended);
      if (ended->is_cached) request(cache_request::leave, ended->bytes);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    const std::lock_guard lock(mutex_);
    parts_.erase(ended);
    has_lent_ = !parts_.empty();
  }

  void close() noexcept {
    if (is_inherited(*home)) return;
    try {
      for (const lent_part& each : all()) take_back(each);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
    const std::lock_guard lock(mutex_);
    core_ = nullptr;
  }

  bool is_empty() const { return !has_lent_; }

  std::vector<lent_part> all() const {
    const std::lock_guard lock(mutex_);
    return {parts_.begin(), parts_.end()};
  }

  std::vector<lent_part> within(std::span<std::byte> bytes) const {
    std::vector<lent_part> found;
    if (is_empty()) return found;
    const std::lock_guard lock(mutex_);
    for (const lent_part& each : parts_) {
      std::byte* const first = std::ranges::max(bytes.data(), each.bytes.data());
      std::byte* const last = std::ranges::min(bytes.data() + bytes.size(), each.bytes.data() + each.bytes.size());
      if (std::less()(first, last)) found.push_back({{first, last}, each.is_cached, each.stream});
    }
    return found;
  }

  void take_back(const lent_part& part) {
    await_foreign_work(*home, part.stream == foreign_stream::default_only);
    if (part.is_cached) request(cache_request::device_wrote, part.bytes);
  }

  // Returns when the GPU has the values. Unless this throws, it keeps them until a request to leave.
  void enter(std::span<std::byte> bytes) {
    const task<void> entered = request(cache_request::enter, bytes, contents::keep);
    try {
      entered.get();
    } catch (const std::exception&) {
      request(cache_request::leave, bytes);
      throw;
    }
  }

  task<void> request(cache_request what, std::span<std::byte> bytes, contents values = contents::discard) {
    const std::lock_guard lock(mutex_);
    if (core_ == nullptr) return {};
    if (is_inside_task(*core_)) {
      throw error("a task cannot use or give out a cached array that another library views on the GPU; do it outside");
    }
    return request_of_cache(*core_, what, bytes, values);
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
  std::shared_ptr<std::byte> copy;
  if (kind == memory::cached) {
    book_->enter(bytes);
    copy = hold_device_copy(core_of(owner_), bytes.data());
  } else {
    owner_.wait(bytes);
  }
  return {copy ? copy.get() : bytes.data(),
          [all = book_, own = book_->add({bytes, kind == memory::cached, stream}), copy](std::byte*) mutable {
            all->end(own);
            copy.reset();  // before the address space, which the book keeps
          }};
}

bool gpu_loans::is_empty() const { return book_->is_empty(); }
bool gpu_loans::has_any_of(std::span<std::byte> bytes) const { return !book_->within(bytes).empty(); }

void gpu_loans::take_back(std::span<std::byte> bytes) {
  for (const lent_part& each : book_->within(bytes)) book_->take_back(each);
}

void gpu_loans::hand_back(std::span<std::byte> bytes) {
  for (const lent_part& each : book_->within(bytes)) {
    if (!each.is_cached) continue;
    book_->enter(each.bytes);
    book_->request(cache_request::leave, each.bytes);
  }
}

}  // namespace tandem::kernels
