// Decides what a squad does next. One member runs this, between two of the squad's barriers.
//
// A squad runs its newest tasks of one kind, a member each, and keeps its oldest on a shelf for others to steal. A
// second shelf does the same for spare cells. A shelf's label goes from empty to full by its owner alone, from full to
// taken by the one thief whose exchange succeeds, and back to empty by that thief.
//
// Invariant: no order is given before there is room for all that it can add. Without room the lease ends, and the host
// makes more. tree_counters::busy is 0 only when no task is ready anywhere on the device.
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
  bool counted_busy, may_have_letters, closing;
  word begun, deadline;
};

struct shelf_label {
  static constexpr unsigned empty = 0, taken = 1;
  TANDEM_FN static unsigned of(unsigned ring, unsigned count) { return count << 8 | ring; }
  TANDEM_FN static unsigned ring(unsigned label) { return label & 0xff; }
  TANDEM_FN static unsigned count(unsigned label) { return label >> 8; }
};

class squad_leader {
 public:
  TANDEM_FN squad_leader(const squad_rings& rings, squad_state& state, unsigned width)
      : rings_(rings), tree_(rings.tree), shared_(*rings.tree.counters), self_(state), width_(width) {}

  TANDEM_FN void arrive() const {
    self_.counted_busy = false;
    for (unsigned ring = 0; ring < rings_.count(); ++ring) {
      self_.ends[ring] = tree_.first ? ring_ends{} : saved(ring);
      if (ring < spare() && size(ring) != 0) self_.counted_busy = true;
    }
    self_.order.what = duty::none;
    self_.found = self_.turns = self_.tasks_run = 0;
    self_.dice = rings_.number;
    self_.may_have_letters = tree_.letters != 0;
    // One that the device admits only as others leave must not prolong the lease by much.
    self_.closing = one_side::load(shared_.closing) != 0;
    self_.begun = machine::now();
    self_.deadline = self_.begun + (one_side::load(shared_.gave_way) != 0 ? tree_.duration / 4 : tree_.duration);
    if (machine::rank() == 0) one_side::add(shared_.started, machine::members() / width_);
  }

  TANDEM_FN void give_order() const {
    conclude(self_.order);
    self_.order = choose();
  }

  TANDEM_FN void depart() const {
    for (unsigned ring = 0; ring < rings_.count(); ++ring) saved(ring) = self_.ends[ring];
    if (self_.tasks_run != 0) one_side::add(shared_.tasks_run, self_.tasks_run);
  }

 private:
  // Every squad reads the same word for this, so seldom.
  static constexpr unsigned turns_between_checks = 16;

  TANDEM_FN unsigned size(unsigned ring) const { return self_.ends[ring].size(); }
  TANDEM_FN unsigned spare() const { return rings_.ring(spare_ring); }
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

  TANDEM_FN void conclude(const squad_order& done) const {
    if (done.what == duty::stock) {
      if (done.ring != spare()) one_side::add(shared_.busy, 1);
      // Pairs with the exchange in steal().
      one_side::store<__ATOMIC_RELEASE>(tree_.shelf_labels[done.other], shelf_label::of(done.ring, done.count));
    } else if (done.what == duty::steal) {
      one_side::store<__ATOMIC_RELEASE>(tree_.shelf_labels[done.other], shelf_label::empty);  // pairs with stock()
    }
  }

  TANDEM_FN squad_order choose() const {
    unsigned fullest = 0, ready = 0, full_of_leaves = no_cell;
    for (unsigned kind = 0; kind < rings_.family.kinds; ++kind) {
      const unsigned waiting = size(kind);
      if (waiting > ready) ready = waiting, fullest = kind;
      if (waiting >= width_ && !rings_.has(rings_.family.spawning, kind)) full_of_leaves = kind;
    }
    const unsigned outbound = size(rings_.ring(outbound_ring));
    if (self_.counted_busy && ready + outbound == 0) {
      self_.counted_busy = false;
      if (const squad_order back = steal(rings_.number); back.what != duty::none)
        return one_side::add(shared_.busy, ~0U), back;
      if (one_side::add(shared_.busy, ~0U) == 1) one_side::store(shared_.closing, 1);
    }
    if (outbound != 0) return send(rings_.ring(outbound_ring), least(outbound, width_));
    if (is_closing()) return part_with_surplus(fullest);

    const unsigned freed = size(rings_.ring(freed_ring));
    if (size(spare()) > tree_.ring_capacity / 2 && is_empty(own_cell_shelf()))
      return stock(own_cell_shelf(), spare(), litter());
    const unsigned longest = ready > size(spare()) + freed ? ready : size(spare()) + freed;
    if (longest + litter() + 2 * width_ > tree_.ring_capacity) return close_for(shared_.short_of_rings);
    if (freed >= 4 * width_)
      return newest(duty::recycle, rings_.ring(freed_ring), freed, (self_.ends[spare()].end += freed) - freed);

    if (self_.may_have_letters) return receive();
    if (ready == 0) return search();
    if (ready > width_ && is_empty(rings_.number)) {
      const unsigned half = (ready / 2 + width_ - 1) / width_ * width_;
      return stock(rings_.number, fullest, least(least(half, ready - width_), litter()));
    }
    // Tasks that spawn nothing only free memory, so a full batch of them goes first.
    const unsigned kind = full_of_leaves != no_cell ? full_of_leaves : fullest;
    const unsigned count = least(size(kind), width_);
    if (rings_.has(rings_.family.spawning, kind) && size(spare()) < count * most_children) return find_cells();
    if (kind != finished_kind) self_.tasks_run += count;
    return newest(duty::run, kind, count);
  }

  TANDEM_FN bool is_closing() const {
    if (self_.closing) return true;
    // The first turns go ahead whatever the time, so that every lease gets something done.
    if (++self_.turns > turns_between_checks / 2 && machine::now() > self_.deadline) {
      one_side::store(shared_.closing, 1);
      return self_.closing = true;
    }
    return self_.closing = self_.turns % turns_between_checks == 0 && one_side::load(shared_.closing) != 0;
  }

  TANDEM_FN squad_order close_for(unsigned& reason) const {
    one_side::store(reason, 1);
    one_side::store(shared_.closing, 1);
    return only(duty::leave);
  }

  TANDEM_FN bool is_empty(unsigned shelf) const {
    return one_side::load(tree_.shelf_labels[shelf]) == shelf_label::empty;
  }

  TANDEM_FN squad_order stock(unsigned shelf, unsigned ring, unsigned count) const {
    one_side::load<__ATOMIC_ACQUIRE>(tree_.shelf_labels[shelf]);  // the last thief has finished reading
    return oldest(duty::stock, ring, count, shelf);
  }

  // A shelf of tasks passes its share of `busy` on to the thief.
  TANDEM_FN squad_order steal(unsigned shelf) const {
    unsigned& label = tree_.shelf_labels[shelf];
    const unsigned seen = one_side::load(label);
    if (shelf_label::count(seen) == 0 || one_side::replace<__ATOMIC_ACQUIRE>(label, seen, shelf_label::taken) != seen) {
      return only(duty::none);
    }
    if (shelf < tree_.squads) self_.counted_busy = true;
    return append(duty::steal, shelf_label::ring(seen), shelf_label::count(seen), shelf);
  }

  TANDEM_FN squad_order search() const {
    if (const unsigned found = self_.found; found != 0) return self_.found = 0, steal(found - 1);
    if (self_.order.what == duty::look) machine::pause();
    // Squads that the device has not admitted may hold all the work that is left.
    if (self_.turns % turns_between_checks == 0 && machine::now() - self_.begun > tree_.duration / 8 &&
        one_side::load(shared_.started) != tree_.squads) {
      one_side::store(shared_.gave_way, 1);
      return only(duty::leave);
    }
    return {duty::look, 0, 0, width_, any_squad() / width_ * width_};
  }

  TANDEM_FN squad_order find_cells() const {
    if (const squad_order own = steal(own_cell_shelf()); own.what != duty::none) return own;
    if (const squad_order other = steal(tree_.squads + any_squad()); other.what != duty::none) return other;
    const unsigned first = one_side::add(shared_.cells_made, litter());
    if (first >= tree_.cell_capacity) return close_for(shared_.short_of_cells);
    return append(duty::make_cells, spare(), litter(), first);
  }

  TANDEM_FN squad_order receive() const {
    if (one_side::load(shared_.letters_claimed) < tree_.letters) {
      if (size(spare()) < width_) return find_cells();
      if (const unsigned first = one_side::add(shared_.letters_claimed, width_); first < tree_.letters) {
        const unsigned count = least(tree_.letters - first, width_);
        one_side::add(shared_.letters_read, count);
        one_side::add(shared_.busy, (self_.counted_busy ? 0 : 1) - count);
        self_.counted_busy = true;
        return {duty::receive, 0, 0, count, first};
      }
    }
    self_.may_have_letters = false;
    return only(duty::none);
  }

  // The outbox has room for one batch past most_letters.
  TANDEM_FN squad_order send(unsigned ring, unsigned count) const {
    const unsigned first = one_side::add(shared_.slots_claimed, count);
    if (first >= most_letters) return one_side::store(shared_.closing, 1), only(duty::leave);
    one_side::add(shared_.letters_sent, count);
    return oldest(duty::send, ring, count, first);
  }

  // The oldest task is likely to be the largest.
  TANDEM_FN squad_order part_with_surplus(unsigned kind) const {
    const bool can = self_.order.what != duty::send && kind != finished_kind && size(kind) > 1 &&
                     !rings_.has(rings_.family.taking_results, kind);
    const bool wanted = can && one_side::load(shared_.surplus_claimed) < tree_.surplus_wanted &&
                        one_side::add(shared_.surplus_claimed, 1) < tree_.surplus_wanted;
    return wanted ? send(kind, 1) : only(duty::leave);
  }

  const squad_rings& rings_;
  const tree_lease& tree_;
  tree_counters& shared_;
  squad_state& self_;
  const unsigned width_;
};

}  // namespace tandem::detail::gpu
