// How cells pass between squads. Each has a shelf for tasks and one for spare cells, which any squad may fill or empty.
//
// Invariant: only the squad whose exchange has set a shelf's label to `taken` touches that shelf, until it writes the
// next label. It waits for nothing in between, and nobody waits for it.
#pragma once

#include <tandem/gpu/squad_brood.hpp>

namespace tandem::detail::gpu {

enum class duty : std::uint8_t { none, run, send, receive, stock, steal, recycle, make_cells, look, leave };

struct squad_order {
  duty what;
  unsigned ring, position, count;
  unsigned other;  // a shelf, a letter, a cell or a position in the spare ring: the first, where there are several
};

// In fast memory.
struct squad_state {
  ring_ends ends[most_kinds + other_rings];
  squad_order order;
  unsigned found;  // by a look: one more than the number of a full shelf
  unsigned turns, dice;
  unsigned tasks_run;
  bool counted_busy, spreads, may_have_stock, may_have_letters, closing;
  word begun, deadline;
};

struct shelf_label {
  static constexpr unsigned empty = 0, taken = 1;
  TANDEM_FN static unsigned of(unsigned ring, unsigned count) { return count << 8 | ring; }
  TANDEM_FN static unsigned ring(unsigned label) { return label & 0xff; }
  TANDEM_FN static unsigned count(unsigned label) { return label >> 8; }
};

// The part of a leader that orders cells into and out of its rings.
class squad_shelves {
 protected:
  TANDEM_FN squad_shelves(const squad_rings& rings, squad_state& state, unsigned width)
      : rings_(rings), tree_(rings.tree), shared_(*rings.tree.counters), self_(state), width_(width) {}

  TANDEM_FN unsigned size(unsigned ring) const { return self_.ends[ring].size(); }
  TANDEM_FN unsigned spare() const { return rings_.ring(spare_ring); }
  TANDEM_FN bool spawns(unsigned kind) const { return squad_rings::has(rings_.family.spawning, kind); }
  TANDEM_FN unsigned litter() const { return largest_litter(width_); }
  TANDEM_FN unsigned own_cell_shelf() const { return tree_.squads + rings_.number; }
  TANDEM_FN ring_ends& saved(unsigned ring) const { return tree_.saved_rings[rings_.number * rings_.count() + ring]; }
  TANDEM_FN static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }
  TANDEM_FN unsigned any_squad() const {
    self_.dice = self_.dice * 1664525 + 1013904223;  // the generator of Numerical Recipes
    return static_cast<unsigned>(word{self_.dice} * tree_.squads >> 32);
  }

  TANDEM_FN static squad_order only(duty what) { return {what, 0, 0, 0, 0}; }
  TANDEM_FN squad_order newest(duty what, unsigned ring, unsigned count, unsigned other = 0) const {
    return {what, ring, self_.ends[ring].end -= count, count, other};
  }
  TANDEM_FN squad_order oldest(duty what, unsigned ring, unsigned count, unsigned other) const {
    return {what, ring, (self_.ends[ring].oldest += count) - count, count, other};
  }
  TANDEM_FN squad_order append(duty what, unsigned ring, unsigned count, unsigned other) const {
    return {what, ring, (self_.ends[ring].end += count) - count, count, other};
  }

  TANDEM_FN unsigned label_of(unsigned shelf) const { return one_side::load(tree_.shelf_labels[shelf]); }
  TANDEM_FN bool take_shelf(unsigned shelf, unsigned label) const {
    return one_side::replace<__ATOMIC_ACQUIRE>(tree_.shelf_labels[shelf], label, shelf_label::taken) == label;
  }
  TANDEM_FN bool take_if_empty(unsigned shelf) const {
    return label_of(shelf) == shelf_label::empty && take_shelf(shelf, shelf_label::empty);
  }

  // A shelf of tasks passes its share of `busy` on to the thief.
  TANDEM_FN squad_order steal(unsigned shelf) const {
    const unsigned seen = label_of(shelf);
    if (shelf_label::count(seen) == 0 || !take_shelf(shelf, seen)) return only(duty::none);
    if (shelf < tree_.squads) {
      if (self_.counted_busy) one_side::add(shared_.busy, ~0U);
      self_.counted_busy = true;
    }
    return append(duty::steal, shelf_label::ring(seen), shelf_label::count(seen), shelf);
  }

  // The older half, in whole batches if there are any.
  TANDEM_FN squad_order stock(unsigned shelf, unsigned kind) const {
    const unsigned half = (size(kind) / 2 + width_ - 1) / width_ * width_;
    return oldest(duty::stock, kind, least(least(half, size(kind) - width_), litter()), shelf);
  }

  // Both stores pair with the exchange in take_shelf().
  TANDEM_FN void conclude(const squad_order& done) const {
    self_.spreads = false;
    if (done.what == duty::stock) {
      if (done.ring != spare()) self_.spreads = one_side::add(shared_.busy, 1) < tree_.squads / 2;
      if (done.other == rings_.number) self_.may_have_stock = true;
      one_side::store<__ATOMIC_RELEASE>(tree_.shelf_labels[done.other], shelf_label::of(done.ring, done.count));
    } else if (done.what == duty::steal) {
      one_side::store<__ATOMIC_RELEASE>(tree_.shelf_labels[done.other], shelf_label::empty);
    }
  }

  const squad_rings& rings_;
  const tree_lease& tree_;
  tree_counters& shared_;
  squad_state& self_;
  const unsigned width_;
};

}  // namespace tandem::detail::gpu
