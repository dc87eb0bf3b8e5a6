// A replay of a graph on two resident workers. Region 0 is a loop of one or two laps: a batch of two steps, which
// decides, and then a grid of two shares with a fold. Region 1 is a batch, and may branch back to region 0 once.
// Region 2 is a batch too, and the last. A packet's lease either never closes, or may at any moment for either worker.
// A packet has one share or two. Memory is sequentially consistent.
// Checked: every step, share and fold runs exactly once, and after its predecessors; every packet gets somewhere; one
// whose lease stays open ends the graph.
//
// Mirrors: include/tandem/gpu/graph.hpp include/tandem/gpu/graph_layout.hpp scheduler/replay/device_nodes.cpp

mtype = {
  redrawn_tickets_are_not_awaited,  // `all_are_rechecked(ticket)`
  sinks_are_not_awaited,            // `await_nodes(own_wait, left.sinks_at, left.sink_count, drawn.lap)`
  course_moves_first,               // `clear_words(counters(), region(next.region).counter_words)`
  node_overlaps_itself,             // `waits.push_back(places_[i].node)`
  first_ticket_is_refused,          // `drawn.is_late = last != nullptr &&`
  latest_ticket_is_resumed,         // `graph_ticket::from(drawn.ticket).reversed().bits()`
  earlier_packets_are_forgotten,    // `next.activation != 1 || graph.drawn_before < next.number`
  shares_are_not_marked             // `machine::load_relaxed(words[node_laps_word + item.share]) > drawn.lap`
};

#ifndef WEAKENING
#define WEAKENING 0
#endif
#define weakened(name) (WEAKENING == name)

#define WORKERS 2
#define LOOP 0
#define LAST 2
#define node_done 4
#define last_number 15
#define greater(a, b) ((a) > (b) -> (a) : (b))
#define lesser(a, b) ((a) < (b) -> (a) : (b))

// A course, which only grows.
#define course_of(activation, is_final, laps) (8 * (activation) + 4 * (is_final) + (laps))
#define course_activation (course / 8)
#define course_is_final (course / 4 % 2)
#define course_laps (course % 4)

typedef graph_ticket { byte activation, region, number };

// In device memory. The batch of each region has counter 0.
graph_ticket tickets;
byte course, given_up, drawn_before, rechecked;
byte counters[2], laps_of_share[2];
bool condition;

// The packet.
bool may_close, stopped;
byte shares_posted, shares_left;

// What really happened in the region that the graph is in, for the assertions.
byte current, steps_run, shares_run[2], folds_run;
bool has_gone_back, got_somewhere;

// Of a worker's ticket.
#define items (own.region == LOOP -> 3 : 1)
#define steps (own.region == LOOP -> 2 : 1)
#define lap (own.number / items)
#define is_batch (own.number % items == 0)
#define share (own.number % items - 1)
#define node (is_batch -> 0 : 1)
#define begun (lap * node_done)
#define was_drawn_before (own.activation == 1 && own.number < drawn_before)

#define must_leave (may_close || given_up != 0)
#define is_late (may_close && (has_drawn || weakened(first_ticket_is_refused)))

#define is_void (course_activation > own.activation)
#define is_current (course_activation == own.activation)
#define is_item (is_current && lap < course_laps)
#define is_past_end (is_current && course_is_final && lap >= course_laps)
#define is_over (is_past_end && own.region == LAST)
#define all_are_rechecked (own.activation != 1 || rechecked >= lesser(drawn_before, own.number))
#define leaves (is_past_end && own.region != LAST && own.number == course_laps * items && \
                (all_are_rechecked || weakened(redrawn_tickets_are_not_awaited)))

// The device

inline draw() {
  d_step {
    own.activation = tickets.activation; own.region = tickets.region; own.number = tickets.number;
    tickets.number++
  }
}

// It makes fewer states.
inline forget_ticket() {
  count = 0; done = 0; own.activation = 0; own.region = 0; own.number = 0
}

inline await(is_ready) {
  if
  :: is_ready
  :: !(is_ready) && must_leave -> goto give_up
  fi
}

// Sets the count to node_done if the item has run, and otherwise to the steps of a batch that have.
inline prepare() {
  atomic {
    count = counters[node];
    count = (count > begun -> lesser(count - begun, node_done) : 0)
  }
  d_step {
    count = (is_batch || count == node_done -> count : 0);
    count = (!is_batch && laps_of_share[share] > lap && !weakened(shares_are_not_marked) -> node_done : count);
    rechecked++;
    got_somewhere = got_somewhere || count == node_done
  }
}

inline run_batch() {
  await(counters[0] >= begun || weakened(node_overlaps_itself));
  do
  :: atomic {
       assert(current == own.region && steps_run == lap * steps + count + done && (lap == 0 || condition));
       steps_run++;
       done++;
       got_somewhere = true;
       if
       :: count + done == steps -> break
       :: count + done < steps
       :: count + done < steps && may_close -> counters[0] = counters[0] + done; goto give_up
       fi
     }
  od;
  atomic {
    if
    :: own.region == LOOP && lap == 0 || own.region == 1 && !has_gone_back -> condition = true
    :: condition = false
    fi
  }
  if
  :: d_step {
       own.region == LOOP ->
       course = greater(course, course_of(own.activation, !condition, lap + 1 + condition))
     }
  :: own.region != LOOP
  fi;
  counters[0] = counters[0] + node_done - count
}

inline run_grid() {
  await(counters[0] >= begun + node_done && (counters[1] >= begun || weakened(node_overlaps_itself)));
  d_step {
    assert(current == LOOP && shares_run[share] == lap && steps_run >= 2 * (lap + 1) && folds_run == lap);
    shares_run[share]++;
    got_somewhere = true;
    laps_of_share[share] = lap + 1
  }
  d_step {
    counters[1] = counters[1] + (share == 0 -> node_done - 2 : 1);
    done = counters[1] == begun + node_done - 1
  }
  if
  :: d_step {
       done ->
       assert(shares_run[0] == lap + 1 && shares_run[1] == lap + 1 && folds_run == lap);
       folds_run++;
       counters[1]++
     }
  :: !done
  fi
}

inline leave_region() {
  await(counters[own.region == LOOP] >= begun || weakened(sinks_are_not_awaited));
  d_step {
    assert(current == own.region && steps_run == lap * steps && (current != LOOP || folds_run == lap));
    has_gone_back = has_gone_back || (current == 1 && condition);
    current = (condition -> LOOP : current + 1);
    steps_run = 0; shares_run[0] = 0; shares_run[1] = 0; folds_run = 0;
    got_somewhere = true;
    if
    :: weakened(course_moves_first)
    :: else -> counters[0] = 0
    fi
  }
  d_step {  // only the next region's words are cleared
    if
    :: current == LOOP -> counters[1] = 0; laps_of_share[0] = 0; laps_of_share[1] = 0
    :: else
    fi
  }
  d_step { tickets.activation = own.activation + 1; tickets.region = current; tickets.number = 0 }
  course = greater(course, course_of(own.activation + 1, current != LOOP, 1));
  if
  :: d_step { weakened(course_moves_first) -> counters[0] = 0 }
  :: !weakened(course_moves_first)
  fi
}

active [WORKERS] proctype worker() {
  graph_ticket own;
  byte count, done;
  bool has_drawn;
end:
  do
  :: d_step { shares_posted == _pid + 1 -> shares_posted-- }
     do
     :: draw()
        if
        :: is_void
        :: is_over -> goto report
        :: (is_item || leaves) && is_late -> goto give_up
        :: !is_void && !is_over && !is_item && !leaves && must_leave -> goto give_up
        :: leaves -> leave_region()
        :: is_item ->
           if
           :: was_drawn_before -> prepare()
           :: else
           fi;
           if
           :: count == node_done
           :: count != node_done && is_batch -> run_batch()
           :: count != node_done && !is_batch -> run_grid()
           fi
        fi;
        d_step { forget_ticket(); has_drawn = true }
     od;
give_up:
     skip;
     d_step {
       count = (weakened(latest_ticket_is_resumed) -> own.number : last_number - own.number);
       given_up = greater(given_up, (last_number + 1) * own.activation + count);
       stopped = true
     }
report:
     skip;
     d_step { forget_ticket(); has_drawn = false; shares_left-- }
  od
}

// The host, and the worker that opens a packet

inline send() {
  if
  :: may_close = true
  :: may_close = false
  fi;
  if
  :: shares_posted = 1
  :: shares_posted = WORKERS
  fi;
  stopped = false; got_somewhere = false; shares_left = shares_posted
}

inline resume() {
  if
  :: tickets.activation != 1 || drawn_before < tickets.number || weakened(earlier_packets_are_forgotten) ->
     drawn_before = tickets.number
  :: else
  fi;
  if
  :: given_up / (last_number + 1) == tickets.activation ->  // `earliest.activation == next.activation`
     tickets.number = given_up % (last_number + 1);
     tickets.number = (weakened(latest_ticket_is_resumed) -> tickets.number : last_number - tickets.number)
  :: else
  fi;
  tickets.activation = 1;
  course = course_of(1, course_is_final, course_laps);
  rechecked = tickets.number;
  given_up = 0
}

active proctype host() {
  atomic { tickets.activation = 1; course = course_of(1, false, 1); send() }
  do
  :: atomic { shares_left == 0 && stopped -> assert(may_close && got_somewhere); resume(); send() }
  :: shares_left == 0 && !stopped -> assert(current == LAST && steps_run == 1); break
  od
}
