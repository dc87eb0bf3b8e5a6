#include "scheduler/tree_market.hpp"

#include "scheduler/spin_wait.hpp"

namespace tandem::detail {
namespace {

void move_last(cell_list& from, std::size_t count, cell_list& to) {
  to.insert(to.end(), from.end() - static_cast<std::ptrdiff_t>(count), from.end());
  from.resize(from.size() - count);
}

}  // namespace

void tree_market::refill(cell_list& spare) {
  const std::lock_guard lock(mutex_);
  if (!spare_.empty()) return move_last(spare_, cells_in_chunk, spare);
  const std::size_t stride = (sizeof(core_cell) + body_bytes()) / sizeof(gpu::cell);
  gpu::cell* const chunk =
      chunks_.emplace_back(std::make_unique_for_overwrite<gpu::cell[]>(cells_in_chunk * stride)).get();
  for (std::size_t i = 0; i < cells_in_chunk; ++i) spare.push_back(::new (chunk + i * stride) core_cell{});
}

void tree_market::take_back(cell_list& spare) {
  const std::lock_guard lock(mutex_);
  move_last(spare, cells_in_chunk, spare_);
}

void tree_market::close() {
  const std::lock_guard lock(mutex_);
  closed_.store(true, relaxed);
  for_hands_.notify_all();
  for_envoy_.notify_all();
}

void tree_market::note_supply() {
  short_.store(idle_hands_ > for_cores_.size(), relaxed);
  stocked_.store(!for_cores_.empty(), relaxed);
  if (!for_cores_.empty()) for_hands_.notify_one();
}

void tree_market::offer_to_cores(std::span<core_cell* const> tasks) {
  const std::lock_guard lock(mutex_);
  for_cores_.insert(for_cores_.end(), tasks.begin(), tasks.end());
  note_supply();
}

void tree_market::offer_to_device(core_cell& task) {
  const std::lock_guard lock(mutex_);
  for_device_.push_back(&task);
  for_envoy_.notify_one();
}

void tree_market::move_portable(cell_list& from, std::size_t count, cell_list& to) const {
  const unsigned staying = family.traits.host_only | family.traits.taking_results | 1U << gpu::finished_kind;
  const auto end = from.begin() + static_cast<std::ptrdiff_t>(count);
  const auto leaves = [&](core_cell* each) { return (staying >> each->kind() & 1) == 0 && (to.push_back(each), true); };
  from.erase(std::remove_if(from.begin(), end, leaves), end);
}

// The older half, which holds the larger subtrees.
void tree_market::meet_demand(cell_list& ready, unsigned& answered) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  if (const unsigned request = requests_.load(relaxed); std::exchange(answered, request) != request) {
    move_portable(ready, ready.size() / 2, for_device_);
    for_envoy_.notify_one();
  } else if (short_.load(relaxed)) {
    const auto middle = ready.begin() + std::ssize(ready) / 2;
    for_cores_.insert(for_cores_.end(), ready.begin(), middle);
    ready.erase(ready.begin(), middle);
    note_supply();
  }
}

bool tree_market::take_for_hand(cell_list& ready) {
  const auto has_news = [&] { return stocked_.load(relaxed) || is_closed(); };
  std::unique_lock lock(mutex_);
  ++idle_hands_;
  note_supply();
  for (spin_wait spin(tuning::search_time, cores_.single_cpu()); !has_news();) {
    lock.unlock();
    while (!(has_news() && lock.try_lock()) && spin.pause()) {}
    if (lock) continue;
    const pool::blocked lending(cores_, *this_worker);
    lock.lock();
    for_hands_.wait(lock, has_news);
  }
  move_last(for_cores_, (for_cores_.size() + idle_hands_ - 1) / idle_hands_, ready);
  --idle_hands_;
  note_supply();
  return !is_closed();
}

unsigned tree_market::idle_hands() {
  const std::lock_guard lock(mutex_);
  return idle_hands_;
}

void tree_market::take_for_device(cell_list& mail, clock::duration patience, bool surplus) {
  std::unique_lock lock(mutex_);
  for_envoy_.wait_for(lock, patience, [&] { return !for_device_.empty() || is_closed(); });
  move_last(for_device_, for_device_.size(), mail);
  if (!surplus || idle_hands_ != 0) return;
  move_portable(for_cores_, for_cores_.size(), mail);
  note_supply();
}

}  // namespace tandem::detail
