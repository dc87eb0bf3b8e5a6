// Runs a recorded graph on the resident workers. A replay is one grid, and each of its shares serves the whole graph:
// it draws an item, waits for the item's predecessors, runs it, and draws again. graph_layout.hpp has the terms.
//
// Invariant: an item waits only for smaller tickets, and tickets are drawn in order by workers that are running. So the
// oldest can always run, however few of the shares have started.
// Workers draw ahead of the branches. A ticket counts only once the course has reached its activation and lap, and that
// activation cannot end until it has run. The first ticket past the last lap means entering the next region.
//
// When the lease closes, each worker gives up its ticket. The packet comes back as not run, the host sends it again,
// and the graph resumes at the earliest of those tickets. Later ones may have run, which their counters tell. So those
// are not cleared until every such ticket has been looked at again.
#pragma once

#include <tandem/gpu/graph_layout.hpp>
#include <tandem/gpu/opening.hpp>
#include <tandem/gpu/start_gate.hpp>
#include <tandem/gpu/steps.hpp>

namespace tandem::detail::gpu {

// One worker's part in a replay. All its threads make the same calls, except where a comment names one of them.
template <class Call>
class graph_worker {
 public:
  TANDEM_FN graph_worker(const graph_args& args, Call call) : args_(args), call_(call) {}

  // Returns whether the graph has no item left to draw, and this worker has given up none.
  TANDEM_FN bool serve() {
    open_once(state().opened, self().ticket + 1, [&] { open(); });
    if (is_first_thread()) {
      self().drawn_before = static_cast<unsigned>(state().drawn_before);
      self().course = 0;
    }
    // The next item is drawn while the first thread still reports the last.
    for (unsigned draws = 0;; ++draws) {
      graph_draw& drawn = self().draws[draws % 2];
      if (is_last_thread()) draw(drawn, draws != 0 ? &self().draws[(draws + 1) % 2] : nullptr);
      machine::sync();
      // The payload, the waits and the course come in one trip.
      graph_wait own_wait{};
      if (drawn.region.items != 0 && (drawn.lap == 0 || drawn.region.has_laps)) {
        own_wait = first_wait(drawn.item.waits_at, drawn.item.wait_count);
        copy_by_block(self().memory, at<unsigned char>(drawn.item.payload_at), drawn.item.payload_bytes);
        if (machine::rank() < drawn.item.wait_count && suits_gate(drawn))
          self().awaited[machine::rank()] = {&counters()[own_wait.counter], count_awaited(own_wait, drawn.lap),
                                             ~word{0} / 2};
      }

      outcome last = outcome::gate_was_shut;
      for (bool may_arm = true; last == outcome::gate_was_shut; may_arm = false) {
        if (is_last_thread()) drawn.turn = await_turn(drawn, may_arm && suits_gate(drawn));
        machine::sync();
        const graph_draw::use turn = drawn.turn;
        if (turn == graph_draw::graph_over) return true;
        last = turn == graph_draw::run_item ? run_item(drawn, own_wait)
                                            : outcome_of(turn == graph_draw::void_ticket ||
                                                         (turn == graph_draw::leave_region && leave_region(drawn)));
      }
      if (last == outcome::over) continue;
      if (is_first_thread()) machine::max_relaxed(state().given_up, graph_ticket::from(drawn.ticket).reversed().bits());
      return false;
    }
  }

  // For the first thread, once serve() has returned true.
  TANDEM_FN word tasks_run() const {
    const unsigned last = graph_ticket::from(machine::load_relaxed(state().tickets)).region;
    return state().tasks_run + region(last).tasks;
  }

 private:
  // An item is left if the worker must leave first, or a thread has failed.
  enum class outcome : std::uint8_t { over, left, gate_was_shut };
  TANDEM_FN static outcome outcome_of(bool is_over) { return is_over ? outcome::over : outcome::left; }

  TANDEM_FN static worker_state& self() { return machine::state(); }
  template <class T>
  TANDEM_FN T* at(std::uint32_t offset) const {
    return reinterpret_cast<T*>(args_.block + offset);
  }
  TANDEM_FN graph_state& state() const { return *at<graph_state>(0); }
  TANDEM_FN word* counters() const { return at<word>(args_.counters_at); }
  TANDEM_FN const graph_region& region(unsigned index) const { return at<graph_region>(args_.image_at)[index]; }

  TANDEM_FN void open() const {
    graph_state& graph = state();
    const bool resumes = graph.replay == args_.replay;
    if (graph.version != args_.version)
      copy_by_block(at<unsigned char>(args_.image_at), args_.image, args_.image_bytes);
    machine::sync();
    if (!resumes) {
      copy_by_block(at<unsigned char>(sizeof graph), &args_.arguments, sizeof args_.arguments);
      if (is_first_thread()) graph.drawn_before = graph.tasks_run = 0;
      clear_words(counters(), region(0).counter_words);
    }
    if (!is_first_thread()) return;
    graph_ticket next{1, 0, 0};
    graph_course course = first_course(next);
    if (resumes) {
      next = graph_ticket::from(machine::load_relaxed(graph.tickets));
      course = graph_course::from(machine::load_relaxed(graph.course));
      if (next.activation != 1 || graph.drawn_before < next.number) graph.drawn_before = next.number;
      const graph_ticket earliest = graph_ticket::from(machine::load_relaxed(graph.given_up)).reversed();
      if (earliest.activation == next.activation) next = earliest;
      next.activation = course.activation = 1;
    }
    machine::store_relaxed(graph.tickets, next.bits());
    machine::store_relaxed(graph.course, course.bits());
    machine::store_relaxed(graph.given_up, 0);
    machine::store_relaxed(graph.rechecked, next.number);
    graph.replay = args_.replay;
    graph.version = args_.version;
  }

  TANDEM_FN graph_course first_course(graph_ticket first) const {
    const graph_region& entered = region(first.region);
    return {first.activation, !entered.has_laps, entered.items != 0 ? 1U : 0U};
  }

  // Another worker's giving up counts too, since that may be in another lease.
  TANDEM_FN bool must_leave() const { return lease_is_closing(self()) || machine::load_relaxed(state().given_up) != 0; }

  // For the last thread. A worker does not refuse its first ticket, so every packet gets somewhere.
  TANDEM_FN void draw(graph_draw& drawn, const graph_draw* last) const {
    drawn.ticket = machine::add_relaxed(state().tickets);
    const graph_ticket ticket = graph_ticket::from(drawn.ticket);
    const bool has_region = last != nullptr && graph_ticket::from(last->ticket).region == ticket.region;
    drawn.region = has_region ? last->region : region(ticket.region);
    drawn.lap = drawn.region.items != 0 ? ticket.number / drawn.region.items : ticket.number;
    if (drawn.region.items != 0)
      drawn.item = at<graph_item>(drawn.region.items_at)[ticket.number - drawn.lap * drawn.region.items];
    drawn.is_late = last != nullptr && machine::now() >= self().deadline;
  }

  TANDEM_FN static bool was_drawn_before(graph_ticket ticket) {
    return ticket.activation == 1 && ticket.number < self().drawn_before;
  }

  // The gate needs room for the course too.
  TANDEM_FN static bool suits_gate(const graph_draw& drawn) {
    return drawn.region.items != 0 && drawn.item.grid.has_gate && drawn.item.wait_count < most_awaited &&
           drawn.item.wait_count <= machine::threads() && !drawn.is_late &&
           !was_drawn_before(graph_ticket::from(drawn.ticket));
  }

  // For the last thread. Leaves the wait for the item's lap to its entry too, unless the course has reached that.
  TANDEM_FN void arm_gate(const graph_draw& drawn, graph_course course) const {
    unsigned count = drawn.item.wait_count;
    if (drawn.lap >= course.laps) {
      const word least = graph_course{course.activation, false, drawn.lap + 1}.bits();
      self().awaited[count++] = {&state().course, least, graph_course{course.activation, true, 0}.bits() - 1 - least};
    }
    machine::store_local(self().awaited_count, count);
  }

  // For the last thread. The course only grows, so the one that it saw last may be enough.
  TANDEM_FN graph_draw::use await_turn(const graph_draw& drawn, bool arms) const {
    const graph_ticket ticket = graph_ticket::from(drawn.ticket);
    word seen = self().course;
    // Pairs with the releases in leave_region() and decide().
    for (unsigned polls = 1;; ++polls, seen = machine::poll(state().course)) {
      const graph_course course = graph_course::from(seen);
      if (course.activation > ticket.activation) return graph_draw::void_ticket;
      if (course.activation == ticket.activation && (drawn.lap < course.laps || course.is_final || arms)) {
        if (polls != 1) machine::end_polling();
        self().course = seen;
        if (drawn.lap < course.laps || !course.is_final) {
          if (arms) arm_gate(drawn, course);
          return drawn.is_late ? graph_draw::give_up : prepare(drawn);
        }
        if (drawn.region.is_last) return graph_draw::graph_over;
        if (ticket.number == course.laps * drawn.region.items && all_are_rechecked(ticket)) {
          const bool may_leave = !drawn.is_late && ticket.activation != graph_ticket::last_activation;
          return may_leave ? graph_draw::leave_region : graph_draw::give_up;
        }
      }
      if (polls % 16 == 0 && must_leave()) return graph_draw::give_up;
    }
  }

  TANDEM_FN bool all_are_rechecked(graph_ticket end) const {
    const unsigned redrawn = self().drawn_before < end.number ? self().drawn_before : end.number;
    // Pairs with the addition in prepare().
    return end.activation != 1 || redrawn == 0 || machine::load_acquire(state().rechecked) >= redrawn;
  }

  // For the last thread: tells the item's entry what it needs, unless the item ran before a suspension.
  TANDEM_FN graph_draw::use prepare(const graph_draw& drawn) const {
    const graph_item& item = drawn.item;
    const graph_ticket ticket = graph_ticket::from(drawn.ticket);
    worker_state& own = self();
    word* const words = counters() + item.counter;
    own.first_step = 0;
    if (was_drawn_before(ticket)) {
      const word begun = drawn.lap * node_done, count = machine::load_relaxed(words[0]);
      const bool is_grid = item.grid.entry != 0;
      const bool has_run = count >= begun + node_done ||
                           (is_grid && machine::load_relaxed(words[node_laps_word + item.share]) > drawn.lap);
      machine::add_acq_rel(state().rechecked);
      if (has_run) return graph_draw::void_ticket;
      if (!is_grid && count > begun) own.first_step = static_cast<unsigned>(count - begun);
    }
    own.node = item.node;
    own.node_words = words;
    own.lap = drawn.lap;
    own.share = item.share;
    own.shares = item.shares;
    own.partials = at<unsigned char>(item.partials_at);
    const word all = node_done - 1, weight = item.share == 0 ? all - (item.shares - 1) : 1;
    plan_fold(own, {item.grid.folds ? words : nullptr, weight, ~word{0}, drawn.lap * node_done + all, 0,
                    words + node_laps_word + item.share});
    machine::store_local(own.step, 0);
    machine::store_local(own.teams, item.grid.teams);
    return graph_draw::run_item;
  }

  // The waits are dealt out to the threads in turn.
  TANDEM_FN graph_wait first_wait(std::uint32_t waits_at, unsigned count) const {
    return machine::rank() < count ? at<graph_wait>(waits_at)[machine::rank()] : graph_wait{};
  }

  TANDEM_FN static word count_awaited(graph_wait wait, unsigned lap) { return (lap + 1 - wait.laps_back) * node_done; }

  // Returns false if the worker must leave first.
  TANDEM_FN bool await_nodes(graph_wait wait, std::uint32_t waits_at, unsigned count, unsigned lap) const {
    bool gives_up = false;
    for (unsigned i = machine::rank(); i < count && !gives_up; i += machine::threads()) {
      if (i != machine::rank()) wait = at<graph_wait>(waits_at)[i];
      const word& counter = counters()[wait.counter];
      const word done = count_awaited(wait, lap);
      // Pairs with the additions in run_batch(), run_grid() and end_fold().
      for (unsigned polls = 1; !gives_up && machine::poll(counter) < done; ++polls) {
        gives_up = polls % 64 == 0 && must_leave();
      }
      machine::end_polling();
    }
    return !machine::any(gives_up);
  }

  TANDEM_FN outcome run_item(const graph_draw& drawn, graph_wait own_wait) const {
    const bool is_armed = machine::load_local(self().awaited_count) != 0;
    if (!is_armed && !await_nodes(own_wait, drawn.item.waits_at, drawn.item.wait_count, drawn.lap))
      return outcome::left;
    return drawn.item.grid.entry != 0 ? run_grid(drawn) : outcome_of(run_batch(drawn));
  }

  TANDEM_FN bool run_batch(const graph_draw& drawn) const {
    const unsigned first = self().first_step, wanted = drawn.item.steps - first;
    const unsigned char* steps = self().memory;
    for (unsigned i = 0; i < first; ++i) steps += reinterpret_cast<const step*>(steps)->bytes;
    const unsigned done = run_steps<false>(self(), steps, wanted, call_);
    if (machine::load_local(self().failed_step) != 0) return false;
    if (is_first_thread()) {
      if (done == wanted && drawn.item.decides) decide(drawn);
      machine::add_release(counters()[drawn.item.counter], done == wanted ? node_done - first : done);
    }
    return done == wanted;
  }

  TANDEM_FN outcome run_grid(const graph_draw& drawn) const {
    const graph_item& item = drawn.item;
    if (!run_share(self(), item.grid, self().memory, call_)) return outcome::left;
    if (disarm_gate(self())) return outcome::gate_was_shut;
    if (!is_first_thread()) return outcome::over;
    if (item.grid.folds) {  // its entry has done the counting
      if (item.decides && self().folding != 0) decide(drawn);
      return outcome::over;
    }
    // An ordered loop ends early when any task of the graph fails, and its successors must not run then.
    if (item.is_ordered && packet_has_failed(self())) return outcome::over;
    word* const words = counters() + item.counter;
    const word own = item.share == 0 ? node_done - (item.shares - 1) : 1;
    machine::store_relaxed(words[node_laps_word + item.share], drawn.lap + 1);
    if (!item.decides) {
      machine::add_release(words[0], own);
    } else if (machine::add_acq_rel(words[0], own) + own == (drawn.lap + 1) * node_done) {
      decide(drawn);
    }
    return outcome::over;
  }

  // For the first thread, once a lap has computed its loop's condition. Before the tickets' numbers run out, the loop
  // leaves its region and enters it again.
  TANDEM_FN void decide(const graph_draw& drawn) const {
    const graph_ticket ticket = graph_ticket::from(drawn.ticket);
    const bool repeats = *at<bool>(drawn.region.condition_at) && ticket.number < graph_ticket::last_number / 2;
    machine::max_release(state().course,
                         graph_course{ticket.activation, !repeats, drawn.lap + (repeats ? 2 : 1)}.bits());
  }

  TANDEM_FN bool leave_region(const graph_draw& drawn) const {
    const graph_region& left = drawn.region;
    const graph_wait own_wait = first_wait(left.sinks_at, left.sink_count);
    if (!await_nodes(own_wait, left.sinks_at, left.sink_count, drawn.lap)) return false;
    const bool holds = left.condition_at != 0 && *at<bool>(left.condition_at);
    const graph_ticket next{graph_ticket::from(drawn.ticket).activation + 1, left.next[holds ? 1 : 0], 0};
    clear_words(counters(), region(next.region).counter_words);
    machine::sync();
    if (is_first_thread()) {
      state().tasks_run += word{left.tasks} * drawn.lap;
      machine::store_relaxed(state().tickets, next.bits());
      machine::max_release(state().course, first_course(next).bits());
    }
    return true;
  }

  const graph_args& args_;
  Call call_;
};

// The share of a replay. Returns false if a thread has failed. Kept out of the loop that serves other grids.
template <class Call>
[[gnu::noinline]] TANDEM_FN bool serve_graph(Call call) {
  worker_state& self = machine::state();
  const auto& args = *reinterpret_cast<const graph_args*>(self.batch.inline_payload + sizeof(grid_step));
  graph_worker<Call> worker(args, call);
  const bool is_over = args.block != nullptr && worker.serve();
  if (machine::load_local(self.failed_step) != 0) return false;
  if (is_first_thread()) {
    if (!is_over) machine::or_relaxed(flag_of(self, self.ticket), done_flag::stopped);
    if (is_over && self.packet_share == 0) *args.tasks_run = worker.tasks_run();
  }
  machine::sync();
  return true;
}

}  // namespace tandem::detail::gpu
