// Graphs that run as kernels, in one stream. Region 0 is a loop, and region 1 ends a loop around it. Region 2 may skip
// region 3, and region 4 is the last. A list is one or two iterations, each a kernel and then the launch that branches.
// The first task is a replay, which may be cancelled. The second is a replay or a kernel, which follows it into the
// stream or finds that idle. Any kernel may fail, and one replay may give way. Memory is sequentially consistent.
// Checked: a launch runs only in its own replay, when its region is due, and never in a stream that has been stopped; a
// task that is reported as run has run to its end, with the right count; a replay advances before it gives way; a list
// that is alone in flight is of the region that is due.
//
// Mirrors: include/tandem/gpu/graph_launch.hpp runtime/kernel_stream.cpp scheduler/gpu/stream_lane.cpp
// Mirrors: scheduler/replay/kernel_feed.cpp

mtype = {
  stale_report_is_believed,   // `if (seen.lists_left > in_flight_.size()) return false;`
  wrong_guess_is_kept,        // `if (std::ranges::find(in_flight_, next_) == in_flight_.end()) return true;`
  last_region_is_guessed,     // `in_flight_.size() < tuning::lists_in_flight && next_ != last_region()`
  idle_list_is_silent,        // `report_course(terms, static_cast<unsigned>(turn), true)`
  course_is_reported_first,   // `machine::store_host(terms.news->course,`
  turn_is_overwritten,        // `machine::add_relaxed(terms.control->turn, word{next} - terms.turn)`
  failure_is_not_watched,     // `if (stream_->failed_launch()) {`
  open_graph_is_followed,     // `is_full() || is_feeding()`
  stream_is_not_reset,        // `if (!std::exchange(failure_, std::nullopt)) stream_->reset();`
  last_look_is_resumed        // `const kernel_stream::graph_progress last = stream_.progress();`
};

#ifndef WEAKENING
#define WEAKENING 0
#endif
#define weakened(name) (WEAKENING == name)

#define LOOP 0
#define LAST 4
#define OVER 5
#define NONE 2
#define lists_in_flight 2
#define turn_of(region) (2 * (((region) + 1) % 5))
#define region_of(turn) ((turn) != 0 -> (turn) / 2 - 1 : LAST)
#define likely_next(region) ((region) <= 1 -> LOOP : (region) + 1)

// What is enqueued: its kind, its task, its region, and its iterations. A kernel is like a graph's last region.
#define OPENING 0
#define LIST 1
#define MARK 2
chan stream = [10] of { byte, byte, byte, byte };
bool is_running;
byte marks_reached;

// In device memory. An odd turn has been stopped.
byte turn, graph_tasks;

// In host memory. A task's number stands for that of its launch, and lists_left for the lists that the host has
// counted less those that the device has. The host looks only when it has news, so waiting in vain is a deadlock.
byte lists_left, course_turn, told_tasks, failed_launch = NONE;
bool has_news;

// What really happened, for the assertions.
byte due[2], regions_run[2];
byte branches_back = 1;  // that may still be taken
bool is_halted, has_advanced;

// The device

inline report_course(reported, ends_list) {
  told_tasks = (weakened(course_is_reported_first) -> told_tasks : graph_tasks);
  d_step { lists_left = lists_left - ends_list; course_turn = reported; has_news = true }
  if
  :: d_step { weakened(course_is_reported_first) -> told_tasks = graph_tasks }
  :: !weakened(course_is_reported_first)
  fi
}

inline pass_turn(from, to) {
  turn = (weakened(turn_is_overwritten) -> to : (turn + 16 + to - from) % 16)
}

inline run_kernel() {
  atomic {
    if
    :: turn == turn_of(region) ->
       assert(!is_halted && due[task] == region);
       if
       :: turn = turn | 1; is_halted = true; failed_launch = task
       :: region == LAST -> due[task] = OVER
       :: region != LAST
       fi
    :: else
    fi
  }
}

inline end_region() {
  if
  :: atomic {
       turn == turn_of(region) ->
       if
       :: next = region + 1
       :: region <= 1 && branches_back != 0 -> branches_back--; next = LOOP
       :: region == 2 -> next = LAST
       fi;
       due[task] = next; regions_run[task]++; graph_tasks++; has_advanced = true
     }
     pass_turn(turn_of(region), turn_of(next));
     if
     :: next != region || left == 1 -> report_course(turn_of(next), (left == 1))
     :: else
     fi
  :: atomic { turn != turn_of(region) -> next = turn }
     if
     :: left == 1 && next % 2 == 0 && !weakened(idle_list_is_silent) -> report_course(next, 1)
     :: else
     fi
  fi
}

active proctype device() {
  byte kind, task, region, left, next;
end:
  do
  :: atomic { stream ? kind, task, region, left -> is_running = true }
     if
     :: kind == MARK -> marks_reached++
     :: kind == OPENING && turn != 0
     :: atomic { kind == OPENING && turn == 0 -> graph_tasks = 0 }
        if
        :: region != LAST -> pass_turn(0, turn_of(region)); report_course(turn_of(region), 1)
        :: else
        fi
     :: kind == LIST && region == LAST -> run_kernel()
     :: kind == LIST && region != LAST ->
        do
        :: left != 0 -> run_kernel(); end_region(); d_step { left--; next = 0 }
        :: else -> break
        od
     fi;
     atomic { is_running = false; kind = 0; task = 0; region = 0; left = 0 }
  od
}

// The host

// The lane. The chain is one task, or both in order.
byte first = NONE, last = NONE, failure = NONE;
bool is_stopped, is_unmarked;

// The tasks.
bool is_graph[2], is_complete[2], is_finished[2], may_cancel, is_cancelled, may_give_way = true;
byte resumed_at[2], tasks_before[2], tasks[2];

// The feed of the last task.
chan in_flight = [6] of { byte };
byte newest, reached, next_region;

#define is_feeding (last != NONE && !is_complete[last] && !is_stopped)

inline enqueue_more() {
  if
  :: stream ! LIST, last, next_region, 1
  :: next_region == LOOP -> stream ! LIST, last, next_region, 2
  fi;
  lists_left = lists_left + (next_region != LAST);
  in_flight ! next_region;
  newest = next_region; is_complete[last] = next_region == LAST; has_news = true
}

inline forget_feed() {
  do
  :: nempty(in_flight) -> in_flight ? _
  :: empty(in_flight) -> break
  od;
  newest = 0; next_region = 0
}

inline admit(task) {
  first = (first == NONE -> task : first); last = task; is_unmarked = true; has_advanced = false;
  forget_feed();
  reached = resumed_at[task]; next_region = reached; tasks[task] = tasks_before[task];
  if
  :: is_graph[task] -> stream ! OPENING, task, reached, 0; lists_left = lists_left + (reached != LAST)
  :: else
  fi;
  enqueue_more()
}

inline feed() {
  do
  :: len(in_flight) > lists_left -> in_flight ? _
  :: else -> break
  od;
  tasks[last] = tasks_before[last] + told_tasks;
  reached = region_of(course_turn);
  if
  :: in_flight ?? [eval(reached)] || (weakened(wrong_guess_is_kept) && reached != LAST) ->
     next_region = likely_next(newest);
     wants_call = len(in_flight) < lists_in_flight && (next_region != LAST || weakened(last_region_is_guessed))
  :: else -> next_region = reached; wants_call = true
  fi;
  if
  :: wants_call -> assert(len(in_flight) != 0 || next_region == due[last]); enqueue_more()
  :: wants_call && may_give_way && next_region != LAST -> may_give_way = false; is_stopped = true
  :: !wants_call
  fi;
  wants_call = false
}

inline reset() {
  turn = 0; graph_tasks = 0; is_halted = false;
  course_turn = 0; told_tasks = 0; failed_launch = NONE;
  lists_left = 0
}

inline take_finished() {
  if
  :: failure == NONE && failed_launch <= first ->
     is_stopped = true;
     empty(stream) && !is_running;
     failure = failed_launch;
     reset()
  :: else
  fi;
  if
  :: failure < first -> assert(regions_run[first] == 0 && due[first] != OVER); is_finished[first] = true
  :: failure == first || (failure > first && first == 0 && is_cancelled) -> is_finished[first] = true
  :: else ->
     if
     :: is_complete[first] ->
        assert(due[first] == OVER && tasks[first] == regions_run[first]);
        is_finished[first] = true
     :: else ->
        assert(has_advanced);
        resumed_at[first] = (weakened(last_look_is_resumed) -> reached : region_of(course_turn));
        tasks_before[first] = tasks_before[first] + told_tasks
     fi
  fi;
  if
  :: is_finished[first] ->  // it makes fewer states
     due[first] = OVER; regions_run[first] = 0; resumed_at[first] = 0; tasks_before[first] = 0; tasks[first] = 0
  :: else
  fi;
  if
  :: first == last && is_stopped && failure == NONE && !weakened(stream_is_not_reset) -> reset()
  :: else
  fi;
  if
  :: first == last -> first = NONE; last = NONE; failure = NONE; is_stopped = false; reached = 0
  :: else -> first = last
  fi
}

active proctype host() {
  bool wants_call;
  atomic {
    is_graph[0] = true;
    if
    :: is_graph[1] = true
    :: due[1] = LAST; resumed_at[1] = LAST
    fi;
    if
    :: may_cancel = true
    :: skip
    fi;
    admit(0)
  }
  do
  :: atomic { first == NONE && !is_finished[0] -> admit(0) }
  :: atomic { first == NONE && !is_finished[1] -> admit(1) }
  :: atomic { last == 0 && !is_finished[1] && !may_cancel && !is_stopped && !is_unmarked && !is_feeding -> admit(1) }
  :: atomic { last == 0 && !is_finished[1] && is_feeding && weakened(open_graph_is_followed) -> admit(1) }
  :: atomic { is_feeding && failed_launch != NONE && !weakened(failure_is_not_watched) -> is_stopped = true }
  :: atomic {
       is_feeding && has_news ->
       has_news = false;
       if
       :: lists_left <= len(in_flight) || weakened(stale_report_is_believed) -> feed()
       :: else
       fi
     }
  :: atomic { is_unmarked && !is_feeding -> stream ! MARK, 0, 0, 0; is_unmarked = false; forget_feed() }
  :: atomic {
       last == 0 && may_cancel && !is_cancelled ->
       is_cancelled = true; is_stopped = true; turn = 1; is_halted = true
     }
  :: atomic { marks_reached != 0 -> marks_reached--; take_finished() }
  :: is_finished[0] && is_finished[1] -> break
  od
}
