// The runtime's offload: decides which sides may run a task, and hands it to the placer, the cache and the devices.
#pragma once

#include "scheduler/core/offload.hpp"
#include "scheduler/costs/cost_model.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/memory/device_cache.hpp"
#include "scheduler/placement/placer.hpp"

namespace tandem::detail {

class device_offload final : public offload {
 public:
  // `forced_side` is what TANDEM_PLACE makes of `anywhere`.
  device_offload(const scheduler_core& core, memory_context& memory, cost_model& costs, device_cache& cache,
                 placer& sides, device_set& devices, std::optional<placement> forced_side)
      : core_(core),
        memory_(memory.space),
        atomics_(memory.atomics),
        costs_(costs),
        cache_(cache),
        placer_(sides),
        devices_(devices),
        forced_side_(forced_side) {
    memory_key_ = first_key_;
  }

  // Call before each allocation of memory::device or memory::cached.
  void note_special_memory() { memory_key_ = new_key(); }
  watch add_cached_buffer(byte_range, std::string_view name);

  // For a part of a task that has been admitted as `anywhere`.
  void admit_to_device(task_record&);

  void admit(task_record&, placement asked, std::span<const viewed_range>) override;
  void admit_for_later(task_record&, placement asked, std::span<const viewed_range>) override;
  void fetch_for_child(std::span<const viewed_range> views, const task_record& parent) override {
    if (cache_.has_copies() && cache_.has_any_of(views)) cache_.fetch_for_child(views, parent);
  }
  std::unique_lock<std::mutex> make_resident(task_record&, std::span<const viewed_range>,
                                             const task_record* parent) override;
  void recall_loans() override { cache_.recall_declared_loans(); }
  void close_loans() noexcept override { cache_.close_own_loans(); }
  placement destination(task_record&) override;
  void send(task_record&) override;
  void send_new(task_record&) override;
  void send_early(task_record&, const predecessor_summary&) noexcept override;
  void note_submission(task_record& task) override {
    devices_.streams.send_follower(task);
    devices_.queue_of(task.device).note_submission(task);
  }
  void notify_devices() override { devices_.wake_up(); }
  std::size_t worth_taking_at_once() const override { return placer_.worth_taking_at_once(); }
  bool poll() override { return devices_.poll_for_waiter(); }
  bool begin_idle_polling() override { return devices_.count() != 0 && devices_.first().begin_idle_polling(); }
  bool poll_idle() override { return devices_.first().poll_idle(); }
  void end_idle_polling() override { devices_.first().end_idle_polling(); }
  void recall_cancellable() override { devices_.recall_cancellable(); }
  std::uint64_t progress() const override { return devices_.progress(); }

 private:
  static std::uint64_t new_key();
  void admit_anywhere(task_record&, std::span<const viewed_range>);
  void admit_fully(task_record&, placement asked, std::span<const viewed_range>);
  bool admit_as_asked(task_record&, placement asked, std::span<const viewed_range>);
  bool passes_survey(task_record&, placement asked) const;
  void admit_with_care(task_record&, placement asked, std::span<const viewed_range>);
  void place_by_cache(task_record&, std::span<const viewed_range>, device_cache::transaction&,
                      const task_record* parent);
  void choose_executor(task_record&);
  void attach_costs(task_record&, std::span<const viewed_range>);

  const scheduler_core& core_;
  const address_space& memory_;
  atomic_sides& atomics_;
  cost_model& costs_;
  device_cache& cache_;
  placer& placer_;
  device_set& devices_;
  const std::optional<placement> forced_side_;
  const std::uint64_t first_key_ = new_key();
};

device_offload& offload_of(scheduler_core&);

}  // namespace tandem::detail
