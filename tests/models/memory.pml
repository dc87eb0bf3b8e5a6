// Shared memory in which a thread's stores wait in a buffer, and leave it in any order that their orderings allow.
//
//   relaxed   may be overtaken by later loads and stores, and may overtake earlier stores to other locations
//   release   overtakes nothing, but may be overtaken
//   seq_cst   waits for the buffer to empty, and takes effect at once
//
// Loads happen in program order, so every load is an acquire. Two load()s in one statement happen at once.
// A model defines THREADS and LOCATIONS, numbers its locations from 1, and starts its threads after including this.

#define relaxed 0
#define acquire 0
#define release 1
#define acq_rel 1
#define seq_cst 2

#ifndef WEAKENING
#define WEAKENING 0
#endif
#define weakened(name) (WEAKENING == name)
#define unless_weakened(name, strong, weak) (weakened(name) -> weak : strong)

typedef buffered_store { byte at; byte value; bit ordered };
typedef store_buffer { buffered_store entry[4] };  // the newest first; location 0 marks an unused entry

byte memory[LOCATIONS + 1];
store_buffer buffers[THREADS];
hidden byte cursor;

#define me (_pid % THREADS)
#define mine(i) buffers[me].entry[i]
#define nothing_buffered (mine(0).at == 0)
#define buffered(l) (mine(0).at == (l) || mine(1).at == (l) || mine(2).at == (l) || mine(3).at == (l))
#define newest(i, l, otherwise) (mine(i).at == (l) -> mine(i).value : otherwise)

#define load(l) newest(0, l, newest(1, l, newest(2, l, newest(3, l, memory[l]))))

inline move_entry(to, from) {
  mine(to).at = mine(from).at;
  mine(to).value = mine(from).value;
  mine(to).ordered = mine(from).ordered
}

inline store(l, new_value, order) {
  if
  :: d_step { order == seq_cst && nothing_buffered -> memory[l] = new_value }
  :: d_step {
       order != seq_cst && mine(3).at == 0 ->
       move_entry(3, 2);
       move_entry(2, 1);
       move_entry(1, 0);
       mine(0).at = l;
       mine(0).value = new_value;
       mine(0).ordered = order
     }
  fi
}

// Opens a read-modify-write, which then works on memory[l] within the same atomic block.
#define may_modify(l, order) ((order) == relaxed -> !buffered(l) : nothing_buffered)

inline fetch_add(before, l, amount, order) {
  d_step { may_modify(l, order) -> before = memory[l]; memory[l] = memory[l] + (amount) }
}

inline exchange(before, l, new_value, order) {
  d_step { may_modify(l, order) -> before = memory[l]; memory[l] = new_value }
}

inline compare_exchange(swapped, l, expected, desired, order) {
  d_step { may_modify(l, order) -> swapped = memory[l] == expected; memory[l] = (swapped -> desired : memory[l]) }
}

#define overtakes(i, older) (older > i && mine(older).at != 0 && (mine(i).ordered || mine(older).at == mine(i).at))
#define may_leave(i) (mine(i).at != 0 && !overtakes(i, 1) && !overtakes(i, 2) && !overtakes(i, 3))

inline leave(i) {
  d_step {
    may_leave(i) ->
    memory[mine(i).at] = mine(i).value;
    cursor = i;
    do
    :: cursor < 3 -> move_entry(cursor, cursor + 1); cursor++
    :: else -> break
    od;
    mine(3).at = 0;
    mine(3).value = 0;
    mine(3).ordered = 0
  }
}

active [THREADS] proctype drain() {
end:
  do
  :: leave(0)
  :: leave(1)
  :: leave(2)
  :: leave(3)
  od
}
