// The loop in which the members of a squad carry out their leader's orders, for one lease.
//
// A member whose task fails is gone. Invariant: after any barrier the others look for that first, so no half-made cell
// or half-filled shelf is ever used.
#pragma once

#include <tandem/gpu/squad_leader.hpp>

namespace tandem::detail::gpu {

#if defined(__CUDA_ARCH__)
TANDEM_FN inline unsigned squad_width() { return 32; }
TANDEM_FN inline void sync_squad() { __syncwarp(); }
TANDEM_FN inline squad_state& state_of_squad() {
  __shared__ squad_state states[8];  // for the 256 members of a worker
  return states[machine::rank() / squad_width()];
}
#else
TANDEM_FN inline unsigned squad_width() { return machine::members(); }
TANDEM_FN inline void sync_squad() { machine::sync(); }
TANDEM_FN inline squad_state& state_of_squad() {
  return *reinterpret_cast<squad_state*>(machine::state().memory + payload_bytes);
}
#endif

class squad {
 public:
  TANDEM_FN squad(const tree_lease& tree, family_traits family)
      : tree_(tree),
        self_(state_of_squad()),
        rings_{tree, family, (machine::worker() * machine::members() + machine::rank()) / squad_width(), self_.ends},
        rank_(machine::rank() % squad_width()) {}

  // Calls run(kind, brood&) for each task.
  template <class Run>
  TANDEM_FN void serve(Run run) const {
    const squad_leader leader(rings_, self_, squad_width());
    if (rank_ == 0) leader.arrive();
    do {
      if (rank_ == 0) leader.give_order();
      if (!meet()) return;
      const squad_order order = self_.order;
      if (order.what == duty::leave) break;
      order.what == duty::run ? run_batch(order, run) : move_cells(order);
    } while (meet());
    if (rank_ == 0) leader.depart();
  }

 private:
  TANDEM_FN static bool meet() {
    sync_squad();
    return machine::load_local(machine::state().failed_step) == 0;
  }

  template <class Run>
  TANDEM_FN void run_batch(const squad_order& order, Run run) const {
    const unsigned id = rank_ < order.count ? rings_.at(order.ring, order.position + rank_) : no_cell;
    if (!meet() || id == no_cell) return;  // the children may now take those positions
    squad_brood young(rings_, id, rings_.has(rings_.family.spawning, order.ring));
    run(order.ring, young);
    young.settle();
  }

  TANDEM_FN void move_cells(const squad_order& order) const {
    for (unsigned i = rank_; i < order.count; i += squad_width()) {
      unsigned& place = rings_.at(order.ring, order.position + i);
      switch (order.what) {
        case duty::look: look_at(order.other + i); break;
        case duty::stock: shelf(order.other)[i] = place; break;
        case duty::steal: place = shelf(order.other)[i]; break;
        case duty::recycle: rings_.at(rings_.ring(spare_ring), order.other + i) = place; break;
        case duty::make_cells: place = order.other + i; break;
        case duty::send: send(place, order.other + i); break;
        default: receive(order.other + i); break;
      }
    }
  }

  TANDEM_FN unsigned* shelf(unsigned number) const {
    return tree_.shelves + std::size_t{number} * largest_litter(squad_width());
  }

  TANDEM_FN void look_at(unsigned shelf) const {
    if (shelf < tree_.squads && shelf_label::count(one_side::load(tree_.shelf_labels[shelf])) != 0) {
      machine::store_local(self_.found, shelf + 1);
    }
  }

  TANDEM_FN void copy_body(void* to, const void* from) const {
    for (std::size_t at = sizeof(cell); at < rings_.family.cell_bytes; at += wire_alignment) {
      __builtin_memcpy(__builtin_assume_aligned(static_cast<char*>(to) + at, wire_alignment),
                       __builtin_assume_aligned(static_cast<const char*>(from) + at, wire_alignment), wire_alignment);
    }
  }

  // A task keeps its cell until its result comes back.
  TANDEM_FN void send(unsigned id, unsigned slot) const {
    const cell& from = rings_[id];
    auto* const to = reinterpret_cast<letter*>(tree_.outbox + std::size_t{slot} * rings_.family.cell_bytes);
    const unsigned kind = cell_state::kind(from.state);
    *to = {kind, kind == finished_kind ? from.parent & ~on_host : id};
    copy_body(to, &from);
    if (kind == finished_kind) rings_.push(rings_.ring(freed_ring), id);
  }

  TANDEM_FN void receive(unsigned slot) const {
    const auto& from = *reinterpret_cast<const letter*>(tree_.inbox + std::size_t{slot} * rings_.family.cell_bytes);
    const letter header = from;
    unsigned id = header.address;
    if (header.kind != finished_kind) {
      id = rings_.at(rings_.ring(spare_ring), rings_.shorten(rings_.ring(spare_ring), 1));
      rings_[id] = {cell_state::of(header.kind, true), header.address | on_host, no_cell, no_cell};
    }
    copy_body(&rings_[id], &from);
    rings_.push(header.kind, id);
  }

  const tree_lease& tree_;
  squad_state& self_;
  const squad_rings rings_;
  const unsigned rank_;
};

}  // namespace tandem::detail::gpu
