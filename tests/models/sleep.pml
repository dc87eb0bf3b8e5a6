// How the pool's threads sleep and wake. An outside thread submits a plain job and a parent, which queues a child.
// There are two threads, of which one or two may be active. Jobs wait for each other wherever the pool has promised
// to start the other, and no sleep has a time limit, so a lost wake-up is a deadlock.
// Any job may be a visit to a short loop, for which its thread goes on counting as a searcher.
// Checked: all three jobs finish, and a waiter that wakes sees the child's result.
//
// Mirrors: scheduler/pool/pool.hpp scheduler/pool/pool.cpp scheduler/pool/search.cpp scheduler/task/latch.hpp scheduler/pool/shared_queue.hpp
// Mirrors: scheduler/pool/own_threads.hpp scheduler/pool/thread_set.cpp scheduler/pool/job_queues.cpp
// Mirrors: scheduler/core/finisher.cpp

mtype = {
  push_is_release,            // `jobs.push(&task, seq_cst)`, before `needs_searcher_.load(seq_cst)`
  want_is_release,            // `needs_searcher_.store(true, seq_cst)`, before `if (any_job_queued())`
  watch_skips_queue_lock,     // `!for_cores.empty()`, and not looks_empty()
  finder_skips_watch,         // `watch(state_.fetch_sub(one_searching, seq_cst) - one_searching)`
  sleeper_skips_watch,        // `watch(count_out_visitors())`, after `state_.fetch_sub(one_searcher, seq_cst)`
  blocker_skips_watch,        // the same after `state_.fetch_sub(one_active, seq_cst)`
  visitors_stay_counted,      // `each->visits_as_searcher.exchange(false, seq_cst)`
  visit_is_release,           // `self.visits_as_searcher.store(true, seq_cst)`
  visitor_ignores_free_place, // `active(state_.load(seq_cst)) < limit_`
  count_down_is_relaxed,      // `word_.fetch_sub(n * one, acq_rel)`
  waiter_looks_before_marking // `seen = word_.fetch_or(watched, relaxed)`
};

#define WORKERS 2

#define STATE 1
#define WANTED 2
#define QUEUE_LOCK 3
#define QUEUE 4  // the shared queue, as a set of jobs
#define DEQUE 5  // the parent's deque, which holds the child or nothing
#define LATCH 6
#define RESULT 7
#define CALLED(worker) (8 + (worker))
#define VISITS(worker) (10 + (worker))
#define LOCATIONS 11
#define THREADS 3
#include "memory.pml"

#define plain 1
#define parent 2
#define child 4

#define one_searching 1
#define one_active 8
#define needs_searcher(state) ((state) % one_active == 0 && (state) / one_active < limit)

#define watched 1
#define one 2

byte limit;
bool mutex;
byte parked[WORKERS], parked_count;  // under the mutex
byte asleep_on[THREADS];             // the kernel's part of the futexes
byte started, finished;              // sets of jobs

inline futex_wait(l, expected) {
  d_step { nothing_buffered -> asleep_on[me] = (memory[l] == expected -> l : 0) }
end_asleep:
  asleep_on[me] == 0
}

inline futex_wake(l) {
  d_step {
    nothing_buffered ->
    for (cursor : 0 .. WORKERS - 1) { asleep_on[cursor] = (asleep_on[cursor] == l -> 0 : asleep_on[cursor]) }
    skip
  }
}

inline lock_queue() {
  d_step { may_modify(QUEUE_LOCK, acquire) && memory[QUEUE_LOCK] == 0 -> memory[QUEUE_LOCK] = 1 }
}

inline unlock_queue() { store(QUEUE_LOCK, 0, release) }

inline push_shared(job) {
  lock_queue();
  seen = load(QUEUE);
  store(QUEUE, seen | job, relaxed);
  unlock_queue()
}

inline wake_searcher() {
  d_step {
    may_modify(STATE, seq_cst) ->
    seen = needs_searcher(memory[STATE]);
    memory[STATE] = memory[STATE] + seen * (one_active + one_searching)
  }
  if
  :: !seen
  :: atomic { seen && !mutex && parked_count != 0 -> parked_count--; seen = parked[parked_count] };
     store(CALLED(seen), 1, release);
     futex_wake(CALLED(seen))
  :: atomic { seen && !mutex && parked_count == 0 -> mutex = true };
     fetch_add(seen, STATE, -(one_active + one_searching), seq_cst);
     store(WANTED, 1, seq_cst);
     mutex = false
  fi
}

inline answer_want() {
  exchange(seen, WANTED, 0, seq_cst);
  if
  :: seen -> wake_searcher()
  :: else
  fi
}

inline announce() {
  seen = load(WANTED);
  if
  :: seen -> answer_want()
  :: else
  fi
}

inline any_job_queued() {
  seen = load(DEQUE);
  if
  :: seen
  :: !seen && weakened(watch_skips_queue_lock) -> seen = load(QUEUE)
  :: else -> lock_queue(); seen = load(QUEUE); unlock_queue()
  fi
}

inline watch(state, skipping) {
  if
  :: needs_searcher(state) && !weakened(skipping) ->
     store(WANTED, 1, unless_weakened(want_is_release, seq_cst, release));
     any_job_queued();
     if
     :: seen -> answer_want()
     :: else
     fi
  :: else
  fi
}

inline count_out_visitor(worker) {
  seen = load(VISITS(worker));
  if
  :: seen && !weakened(visitors_stay_counted) -> exchange(seen, VISITS(worker), 0, seq_cst)
  :: else -> seen = 0
  fi;
  if
  :: seen -> fetch_add(seen, STATE, -one_searching, seq_cst)
  :: else
  fi
}

inline free_place(amount, skipping) {
  fetch_add(seen, STATE, -(amount), seq_cst);
  count_out_visitor(0);
  count_out_visitor(1);
  seen = load(STATE);
  watch(seen, skipping)
}

// Clears `as_searcher` if the thread must stop searching after all.
inline begin_visit() {
  store(VISITS(me), 1, unless_weakened(visit_is_release, seq_cst, release));
  if
  :: load(STATE) / one_active < limit && !weakened(visitor_ignores_free_place) ->
     exchange(seen, VISITS(me), 0, seq_cst);
     as_searcher = !seen
  :: else -> as_searcher = true
  fi
}

inline give_up_jobs() {
  if
  :: has_pushed -> exchange(seen, DEQUE, 0, seq_cst); has_pushed = false
  :: else -> seen = 0
  fi;
  if
  :: seen -> push_shared(child)
  :: else
  fi
}

// A search may miss any job: it gives up on a taken lock, on a lost race, and when the pool is oversubscribed.
inline search() {
  if
  :: job = 0
  :: exchange(job, DEQUE, 0, seq_cst)
  :: lock_queue();
     seen = load(QUEUE);
     job = seen & -seen;
     store(QUEUE, seen - job, relaxed);
     unlock_queue()
  fi
}

inline sleep_on_latch() {
  do
  :: load(LATCH) / one == 0 -> break
  :: else ->
     d_step { may_modify(LATCH, relaxed) -> memory[LATCH] = memory[LATCH] | watched; seen = memory[LATCH] }
     if
     :: seen / one > 0 || weakened(waiter_looks_before_marking) -> futex_wait(LATCH, seen)
     :: else
     fi
  od
}

inline run_parent() {
  store(DEQUE, child, unless_weakened(push_is_release, seq_cst, release));
  has_pushed = true;
  announce();
  if
  :: skip
  :: limit == 2 -> finished & child  // stays busy, so the other thread must take the child
  :: give_up_jobs();
     free_place(one_active, blocker_skips_watch);
     sleep_on_latch();
     fetch_add(seen, STATE, one_active, seq_cst);
     assert(load(RESULT) == 1)
  fi
}

inline run_child() {
  store(RESULT, 1, relaxed);
  fetch_add(seen, LATCH, -one, unless_weakened(count_down_is_relaxed, acq_rel, relaxed));
  if
  :: seen & watched -> futex_wake(LATCH)
  :: else
  fi
}

inline run_job() {
  started = started | job;
  if
  :: job == plain
  :: job == plain && limit == 2 -> started & parent
  :: job == parent -> run_parent()
  :: job == child -> run_child()
  fi;
  finished = finished | job
}

active [WORKERS] proctype worker() {
  byte job, seen;
  bool has_pushed, as_searcher;
  do
  :: do
     :: exchange(seen, CALLED(me), 0, acquire);
        if
        :: seen -> break
        :: else -> futex_wait(CALLED(me), 0)
        fi
     od;
     do
     :: search();
        if
        :: job == 0 -> break
        :: else
        fi;
        if
        :: begin_visit()
        :: skip
        fi;
        if
        :: !as_searcher -> fetch_add(seen, STATE, -one_searching, seq_cst); watch(seen - one_searching, finder_skips_watch)
        :: else
        fi;
        run_job();
        if
        :: as_searcher -> exchange(seen, VISITS(me), 0, seq_cst); as_searcher = false
        :: else -> seen = 0
        fi;
        if
        :: !seen -> fetch_add(seen, STATE, one_searching, seq_cst)
        :: else
        fi
     od;
     give_up_jobs();
     d_step { !mutex -> parked[parked_count] = me; parked_count++ }
     free_place(one_active + one_searching, sleeper_skips_watch)
  od
}

active proctype outside() {
  byte seen;
  atomic {
    select(limit : 1 .. 2);
    memory[WANTED] = 1;
    memory[LATCH] = one;
    for (parked_count : 0 .. WORKERS - 1) { parked[parked_count] = parked_count }
  }
  push_shared(plain);
  announce();
  push_shared(parent);
  announce();
  finished == plain + parent + child
}
