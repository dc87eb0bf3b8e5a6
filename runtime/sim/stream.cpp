#include "runtime/sim/stream.hpp"

#include "runtime/retry_on_oom.hpp"
#include "runtime/sync.hpp"

#include <tandem/error.hpp>

#include <cstring>
#include <latch>

namespace tandem::detail::sim {

stream::~stream() {
  retry_on_oom([&] { enqueue({}); });
  thread_.join();
}

void stream::enqueue(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  queued_.push_back(std::move(work));
  changed_.notify_one();
}

void stream::launch(const gpu::lease& terms) {
  if (!blocks_) blocks_.emplace(blocks_in_launch, team_size, faults_);
  enqueue([this, terms] {
    blocks_->launch(terms);
    blocks_->drain();
  });
}

void stream::copy(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) {
  enqueue([=] {
    for (std::size_t row = 0; row < rows; ++row)
      std::memmove(static_cast<char*>(to) + row * pitch, static_cast<const char*>(from) + row * pitch, bytes);
  });
}

// After a fault the function is dropped uncalled, which ends the wait too.
void stream::wait() {
  const auto over = std::make_shared<std::latch>(1);
  enqueue([signal = std::shared_ptr<void>(nullptr, [over](void*) { over->count_down(); })] {});
  over->wait();
  throw_if_failed();
}

void stream::throw_if_failed() {
  if (faults_.faulted) throw error("a simulated fault");
}

std::optional<std::string> stream::add_mark() {
  retry_on_oom(
      [&] { enqueue([this] { marks_reached_.fetch_add(1, release); }); });  // pairs with the acquire in take_mark()
  return std::nullopt;
}

bool stream::take_mark() {
  if (marks_reached_.load(acquire) != 0) {
    marks_reached_.fetch_sub(1, relaxed);
    return true;
  }
  throw_if_failed();
  return false;
}

void stream::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !queued_.empty(); });
    const std::function<void()> work = std::move(queued_.front());
    queued_.pop_front();
    lock.unlock();
    if (!work) return;
    delays_.often();
    try {
      if (!faults_.faulted) work();
    } catch (...) {
      faults_.faulted = true;
    }
  }
}

}  // namespace tandem::detail::sim
