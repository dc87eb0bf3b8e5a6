// A runtime's listeners: it rouses them for mail from a device, keeps the pool off their cores, and closes them at
// last.
//
// Invariant: a device changes the doorbell after publishing mail, and an agent's thread calls look() after the last
// work that it saw on its device has ended, and all the while before.
#pragma once

#include "runtime/sync.hpp"

#include <tandem/buffer.hpp>
#include <tandem/detail/mail.hpp>

#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace tandem::detail {

class engine;
class listener;

class post_office {
 public:
  explicit post_office(engine& owner) : owner_(owner) {}
  post_office(const post_office&) = delete;
  post_office& operator=(const post_office&) = delete;
  ~post_office();

  doorbell new_doorbell();
  bool is_open() const { return doorbell_.load(relaxed) != nullptr; }
  void add(std::shared_ptr<listener>);

  void look() {
    if (gpu::word* const bell = doorbell_.load(acquire)) [[unlikely]]  // pairs with the release in new_doorbell()
      answer(*bell);
  }

  void take_from_pool(std::span<const unsigned> cpus);
  void return_to_pool(std::span<const unsigned> cpus) noexcept;

  // Returns whether any was still open.
  bool close_all() noexcept;

 private:
  // The golden ratio's bits, whose multiples stay as far apart as any can.
  static constexpr gpu::word tone_step = 0x9e3779b97f4a7c15;

  void answer(gpu::word& bell);

  engine& owner_;
  std::atomic<gpu::word*> doorbell_{nullptr};
  std::atomic<gpu::word> answered_{0};

  std::mutex mutex_;  // guards the rest
  std::vector<std::shared_ptr<listener>> listeners_;
  std::vector<unsigned> taken_cpus_;
  gpu::word last_tone_ = 0;
};

}  // namespace tandem::detail
