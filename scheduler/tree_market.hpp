// Where those who work on one tree of spawned tasks trade: a hand for each core, and an envoy for the device.
//
// Invariant: a ready cell is with one hand, in one of the two lists here, or lent to the device. A hand keeps its cells
// to itself until it sees a demand, so a busy tree takes no lock.
#pragma once

#include "scheduler/pool.hpp"

#include <tandem/detail/brood.hpp>

#include <condition_variable>
#include <vector>

namespace tandem::detail {

// As gpu::cell. The body follows.
struct alignas(gpu::cell) core_cell {
  std::atomic<unsigned> state;
  unsigned device_cell;  // without a parent: the cell that awaits its result, or for the root gpu::no_cell
  core_cell* parent;
  core_cell* last_child;
  core_cell* earlier_sibling;

  void* body() { return this + 1; }
  unsigned kind() const { return gpu::cell_state::kind(state.load(relaxed)); }
};

using cell_list = std::vector<core_cell*>;

class tree_market {
 public:
  tree_market(const family_table& kinds, pool& cores) : family(kinds), cores_(cores) {}

  std::size_t body_bytes() const { return family.traits.cell_bytes - sizeof(gpu::cell); }

  // A cell from `spare`, which is refilled if need be.
  core_cell& new_cell(cell_list& spare) {
    if (spare.empty()) refill(spare);
    core_cell& taken = *spare.back();
    spare.pop_back();
    return taken;
  }
  void free_cell(cell_list& spare, core_cell& used) {
    spare.push_back(&used);
    if (spare.size() == 2 * cells_in_chunk) take_back(spare);
  }

  // When the root has its result, or something has failed.
  void close();
  bool is_closed() const { return closed_.load(relaxed); }

  // Ready tasks, and for the device also finished ones that it had lent.
  void offer_to_cores(std::span<core_cell* const>);
  void offer_to_device(core_cell&);

  // For a hand. It keeps the number of the device's last request that it has answered.
  bool has_demand(unsigned answered) const { return short_.load(relaxed) || requests_.load(relaxed) != answered; }
  void meet_demand(cell_list& ready, unsigned& answered);
  // Waits for tasks. Returns false once closed.
  bool take_for_hand(cell_list& ready);

  // For the envoy.
  unsigned idle_hands();
  void request_for_device() { requests_.fetch_add(1, relaxed); }
  // Appends what is on offer, waiting that long for the first. With `surplus`, also what no hand is there to take.
  void take_for_device(cell_list& mail, clock::duration patience, bool surplus);

  const family_table family;

 private:
  static constexpr std::size_t cells_in_chunk = 256;

  void refill(cell_list& spare);
  void take_back(cell_list& spare);
  // Moves those of the first `count` that the device can run.
  void move_portable(cell_list& from, std::size_t count, cell_list& to) const;
  void note_supply();

  pool& cores_;
  alignas(cache_line) std::atomic<bool> closed_{false}, short_{false};
  std::atomic<unsigned> requests_{0};
  alignas(cache_line) std::atomic<bool> stocked_{false};

  alignas(cache_line) std::mutex mutex_;  // guards the rest
  std::condition_variable for_hands_, for_envoy_;
  cell_list for_cores_, for_device_, spare_;
  unsigned idle_hands_ = 0;
  std::vector<std::unique_ptr<gpu::cell[]>> chunks_;
};

// Runs tasks on the calling worker until the market closes.
void work_as_hand(tree_market&, const task_record& root);

// Runs leases until the market closes, and returns whether there were any. With `sharing`, surplus goes both ways.
bool work_as_envoy(tree_market&, engine&, const task_record& root, bool sharing);

}  // namespace tandem::detail
