// Decides what a squad does next. One member runs this, between two of the squad's barriers.
//
// A squad runs its newest tasks of one kind, a member each, and leaves its oldest on shelves for others to steal.
//
// Invariant: no order is given before there is room for all that it can add. Without room the lease ends, and the host
// makes more. tree_counters::busy is 0 only when no task is ready anywhere on the device.
#pragma once

#include <tandem/gpu/squad_shelves.hpp>

namespace tandem::detail::gpu {

class squad_leader : squad_shelves {
 public:
  TANDEM_FN squad_leader(const squad_rings& rings, squad_state& state, unsigned width)
      : squad_shelves(rings, state, width) {}

  TANDEM_FN void arrive() const {
    self_.counted_busy = false;
    for (unsigned ring = 0; ring < rings_.count(); ++ring) {
      self_.ends[ring] = tree_.first ? ring_ends{} : saved(ring);
      if (ring < spare() && size(ring) != 0) self_.counted_busy = true;
    }
    self_.order.what = duty::none;
    self_.found = self_.turns = self_.tasks_run = 0;
    self_.dice = rings_.number;
    self_.may_have_stock = !tree_.first;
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
  static constexpr unsigned turns_between_checks = 8;
  // Squads that look without a rest slow down those that work.
  static constexpr unsigned pauses_between_looks = 4;

  TANDEM_FN squad_order choose() const {
    unsigned fullest = 0, ready = 0, full_of_leaves = no_cell;
    for (unsigned kind = 0; kind < rings_.family.kinds; ++kind) {
      const unsigned waiting = size(kind);
      if (waiting > ready) ready = waiting, fullest = kind;
      if (waiting >= width_ && !spawns(kind)) full_of_leaves = kind;
    }
    if (const unsigned outbound = rings_.ring(outbound_ring); size(outbound) != 0) {
      return send(outbound, least(size(outbound), width_));
    }
    if (ready < width_ && self_.may_have_stock) {
      self_.may_have_stock = false;
      if (const squad_order back = steal(rings_.number); back.what != duty::none) return back;
    }
    if (ready == 0 && self_.counted_busy) {
      self_.counted_busy = false;
      if (one_side::add(shared_.busy, ~0U) == 1) one_side::store(shared_.closing, 1);
    }
    if (is_closing()) return part_with_surplus(fullest);
    if (const squad_order chore = keep_house(ready); chore.what != duty::none) return chore;
    if (self_.may_have_letters) return receive();
    if (ready == 0) return search();
    if (ready > width_) {
      if (const unsigned shelf = self_.spreads ? any_squad() : rings_.number; take_if_empty(shelf))
        return stock(shelf, fullest);
    }
    // Tasks that spawn nothing only free memory, so a full batch of them goes first.
    return run(full_of_leaves != no_cell ? full_of_leaves : fullest);
  }

  TANDEM_FN squad_order run(unsigned kind) const {
    const unsigned count = least(size(kind), width_);
    if (spawns(kind) && size(spare()) < count * most_children) return find_cells();
    if (kind != finished_kind) self_.tasks_run += count;
    return newest(duty::run, kind, count);
  }

  TANDEM_FN squad_order keep_house(unsigned ready) const {
    if (size(spare()) > tree_.ring_capacity / 2) {
      const bool own_is_empty = label_of(own_cell_shelf()) == shelf_label::empty;
      const unsigned shelf = own_is_empty ? own_cell_shelf() : tree_.squads + any_squad();
      if (take_if_empty(shelf)) return oldest(duty::stock, spare(), litter(), shelf);
    }
    const unsigned freed = size(rings_.ring(freed_ring));
    const unsigned room = tree_.ring_capacity - litter() - 2 * width_;
    if (ready > room || size(spare()) + freed > room) return close_for(shared_.short_of_rings);
    if (freed < 4 * width_) return only(duty::none);
    return newest(duty::recycle, rings_.ring(freed_ring), freed, (self_.ends[spare()].end += freed) - freed);
  }

  TANDEM_FN bool is_closing() const {
    if (self_.closing) return true;
    // The first turns go ahead whatever the time, so that every lease gets something done.
    if (++self_.turns > turns_between_checks && machine::now() > self_.deadline) {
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

  TANDEM_FN squad_order search() const {
    if (const unsigned found = self_.found; found != 0) return self_.found = 0, steal(found - 1);
    for (unsigned i = 0; self_.order.what == duty::look && i < pauses_between_looks; ++i) machine::pause();
    // Squads that the device has not admitted may hold all the work that is left.
    if (self_.turns % turns_between_checks == 0 && machine::now() - self_.begun > (self_.deadline - self_.begun) / 8 &&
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
};

}  // namespace tandem::detail::gpu
