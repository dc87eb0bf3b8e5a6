// One slot of the loop board. A leader opens and closes two loops in it, one after the other. Two visitors come at any
// time, however long ago they saw a loop advertised, and may advertise it again.
// Checked: a visitor finds its loop built, and leaves before it is destroyed; the leader sees what visitors did, and is
// not left waiting for the latch; a free slot is not advertised.
//
// Mirrors: scheduler/pool/loop_board.hpp scheduler/pool/loop_board.cpp scheduler/task/latch.hpp
// Mirrors: scheduler/loop/parallel_loop.cpp

mtype = {
  opening_is_relaxed,   // `taken.loop.store(&loop, detail::release)`
  closing_is_release,   // `of.loop.store(nullptr, seq_cst)`
  naming_is_release,    // `self.visiting.store(name_of(chosen), seq_cst)`, before `chosen.loop.load(seq_cst)`
  leaving_is_relaxed,   // `self.visiting.exchange(0, acq_rel)`
  counting_comes_late,  // `of.visits.unfinished.count_up(1)`, before the exchange
  marking_is_a_store    // `each->visiting.compare_exchange_strong(seen, seen | counted, seq_cst)`
};

#define LOOPS 2
#define SLOT 1
#define LATCH 2
#define CONTENTS 3                       // of the leader's stack: which loop is there
#define OUTPUT(visitor) (3 + (visitor))  // the last loop that it worked in
#define VISITING(visitor) (5 + (visitor))
#define LOCATIONS 7
#define THREADS 3
#include "memory.pml"

#define NAMED 2
#define COUNTED 1

bool advertised;

// What really happened, for the assertions.
byte alive;
byte worked_in[THREADS];

inline count_in(visitor) {
  if
  :: load(VISITING(visitor)) == NAMED ->
     memory[LATCH] = memory[LATCH] + !weakened(counting_comes_late);
     if
     :: d_step {
          nothing_buffered && (memory[VISITING(visitor)] == NAMED || weakened(marking_is_a_store)) ->
          memory[VISITING(visitor)] = NAMED + COUNTED
        }
        memory[LATCH] = memory[LATCH] + weakened(counting_comes_late)
     :: d_step {
          nothing_buffered && memory[VISITING(visitor)] != NAMED && !weakened(marking_is_a_store) ->
          memory[LATCH] = memory[LATCH] - !weakened(counting_comes_late)
        }
     fi
  :: else
  fi
}

// `await(leader_, slot.visits)`
inline sleep_for_visitors() {
  count_in(1);
  count_in(2);
  load(LATCH) == 0
}

active proctype leader() {
  do
  :: atomic { load(CONTENTS) < LOOPS -> alive = load(CONTENTS) + 1; store(CONTENTS, alive, relaxed) }
     store(SLOT, alive, unless_weakened(opening_is_relaxed, release, relaxed));
     d_step { nothing_buffered -> advertised = true }
     if
     :: sleep_for_visitors()
     :: skip
     fi;
     store(SLOT, 0, unless_weakened(closing_is_release, seq_cst, release));
     sleep_for_visitors();  // `if (has_visitors(*slot)) sleep_for_visitors(*slot)`
     advertised = false;
     d_step { assert(load(OUTPUT(1)) == worked_in[1] && load(OUTPUT(2)) == worked_in[2]); alive = 0 }
  :: load(CONTENTS) == LOOPS -> break
  od
}

// Each comes twice at most, or a leader that waited for ever would never be the only one left.
active [THREADS - 1] proctype visitor() {
  byte loop, visits;
  bool was_counted;
  do
  :: visits < 2 ->
     visits++;
     store(VISITING(me), NAMED, unless_weakened(naming_is_release, seq_cst, release));
     loop = load(SLOT);
     if
     :: atomic {
          loop != 0 ->
          assert(alive == loop && load(CONTENTS) == loop);
          worked_in[me] = loop;
          store(OUTPUT(me), loop, relaxed)
        }
        if
        :: d_step { nothing_buffered -> assert(alive == loop); advertised = true }
        :: skip
        fi
     :: loop == 0
     fi;
     d_step {
       may_modify(VISITING(me), unless_weakened(leaving_is_relaxed, acq_rel, relaxed)) ->
       assert(alive != 0 || !advertised);
       was_counted = memory[VISITING(me)] == NAMED + COUNTED;
       memory[VISITING(me)] = 0;
       loop = 0
     }
     d_step { assert(memory[LATCH] >= was_counted); memory[LATCH] = memory[LATCH] - was_counted; was_counted = false }
  :: break
  od
}
