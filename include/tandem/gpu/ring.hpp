// The memory that the host and one device's resident workers share, and the limits that both ends agree on.
//
// The host numbers its packets with tickets, and puts packet t in packets[t % ring_slots]. A packet holds a batch of
// tasks or one grid. Workers draw tickets in order. A batch is run by the worker that drew it. A grid is cut into
// shares, which have numbers of their own: that worker copies the packet to each share's slot in device memory, from
// where the grid workers take them, again in order.
//
// Invariant: a packet's or a share's slot is reused only after a worker has committed to running it.
// Every word of host_block has one writing side; only device_block sees read-modify-writes.
#pragma once

#include <tandem/config.hpp>

#include <cstddef>
#include <cstdint>

namespace tandem::detail::gpu {

using word = std::uint64_t;

inline constexpr std::size_t line_bytes = 128;  // a GPU cache line, and one read across the bus
inline constexpr unsigned most_workers = 512;   // so many tickets or shares may be drawn beyond those issued
inline constexpr unsigned ring_slots = 2 * most_workers;
inline constexpr unsigned done_flag_slots = 2 * ring_slots;  // a flag must outlast the lap that may wait for it
inline constexpr unsigned share_slots = 8 * most_workers;
inline constexpr unsigned most_leases = 16;  // on the device at once; all but one are kept there by long tasks
inline constexpr unsigned most_teams = 8;    // in one block
inline constexpr std::size_t payload_bytes = 8192;
inline constexpr std::size_t scratch_bytes = 32768;  // with the rest of worker_state, under the 48 KiB every GPU has
inline constexpr std::size_t reduce_bytes = 4096;    // for a team's partial results, even when scratch is full
inline constexpr std::size_t team_bytes = scratch_bytes + reduce_bytes;
inline constexpr std::size_t fast_bytes = payload_bytes + team_bytes;  // steps without a team may fill it
inline constexpr std::size_t args_alignment = 16;
inline constexpr unsigned timed_steps = 64;  // of a batch, in a trace

// `alignment` is a power of two.
TANDEM_FN constexpr std::size_t round_up(std::size_t n, std::size_t alignment) {
  return (n + alignment - 1) & ~(alignment - 1);
}

// For a power of two. A GPU has no instruction to divide.
TANDEM_FN inline unsigned log2_of(unsigned power) {
#if defined(__CUDA_ARCH__)
  return 31U - static_cast<unsigned>(__clz(static_cast<int>(power)));
#else
  return static_cast<unsigned>(__builtin_ctz(power));
#endif
}

// Runs one task, or the caller's share of a grid, from its packed callable and arguments.
using entry_function = void (*)(const void* args);

// Tasks of one type that run side by side; their arguments follow. A batch is a list of steps, with a barrier after
// each.
struct alignas(args_alignment) step {
  word entry;
  std::uint16_t tasks;
  std::uint16_t stride;
  std::uint16_t bytes;  // from this step to the next
  std::uint8_t teams;   // into how many the block is divided, each with a task; 0 for a task on each thread
};

// A grid's place in the share queue; its arguments follow.
struct alignas(args_alignment) grid_step {
  word entry;                 // 0 for the replay of a graph
  std::uint16_t first_share;  // modulo 2 * share_slots
  std::uint8_t teams;
  bool folds;     // the last share to end combines the partial results of all
  bool has_gate;  // its entry can do the waiting: see start_gate.hpp
};

// The packets from `nearest` to `farthest` tickets before this one.
struct wait_range {
  std::uint16_t nearest, farthest;
};

enum packet_kind : std::uint8_t {
  batch_packet,
  grid_packet,
  closing_packet,  // ends the lease
  empty_packet,    // uses up a ticket whose done flag a long grid still has
};

// One read across the bus must tell a whole new packet from a half-written one, yet only single words are atomic.
// So the top bit of every word holds the lap's parity, and the bits that this displaces travel in `top_bits`.
// No word before `inline_payload`, nor the second of a grid_step, has a top bit of its own.
struct alignas(line_bytes) packet {
  static constexpr unsigned head_words = line_bytes / sizeof(word), words = 2 * head_words;  // only a grid has all
  static constexpr unsigned max_waits = 4;
  static constexpr word lap_bit = word{1} << 63;
  static constexpr std::uint32_t ticket_mask = 0x7fffffff;

  std::uint32_t top_bits;
  std::uint16_t bytes;
  std::uint8_t wait_count : 3;
  std::uint8_t timed : 1;              // its clock readings are wanted
  std::uint8_t recallable : 1;         // it heeds host_block::recalled_before
  std::uint8_t external : 1;           // the payload does not fit, and its address is in its place
  std::uint8_t completion_parity : 1;  // differs from that of the buffer's last completion
  std::uint8_t tail_parity : 1;        // of a grid's second line, which is not written in every lap
  std::uint8_t look_ahead : 4;         // how many workers should poll for later packets, besides the next one's
  std::uint8_t kind : 2;
  std::uint8_t is_awaited : 1;  // probably, by a host thread: see await_quiet_packet()
  std::uint8_t recalled : 1;    // set by the worker that posts a grid, so that all its shares agree
  std::uint32_t ticket;         // its low bits
  std::uint16_t steps;          // of a batch; for a grid, its shares
  std::uint16_t buffer;         // which payload, completion and clocks are its own
  wait_range waits[max_waits];
  alignas(args_alignment) unsigned char inline_payload[words * sizeof(word) - 32];
};
inline constexpr std::size_t inline_batch_bytes = line_bytes - offsetof(packet, inline_payload);
inline constexpr std::size_t inline_grid_bytes = sizeof(packet::inline_payload) - sizeof(grid_step);
inline constexpr std::size_t external_address_at = sizeof(grid_step);  // within inline_payload

// The first lap's parity is set, so zeroed memory reads as "nothing yet".
TANDEM_FN constexpr word lap_of(word position, unsigned lap_length) {
  return (position / lap_length) % 2 == 0 ? packet::lap_bit : 0;
}

// How far a batch got; a grid is one step. Steps from `steps_done` on did not run, except that with `failed` set the
// first of them did, and left notes.
struct completion {
  std::uint16_t steps_done;
  std::uint16_t worker;
  std::uint16_t ticks;  // that the steps took, or a grid's last share; compressed
  bool failed;
  bool parity;
};

// The upper half of a float.
TANDEM_FN inline std::uint16_t compressed(word ticks) {
  const auto value = static_cast<float>(ticks);
  std::uint32_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return static_cast<std::uint16_t>(bits >> 16);
}
inline double expanded(std::uint16_t ticks) { return __builtin_bit_cast(float, std::uint32_t{ticks} << 16); }

struct failure_note {
  bool written;
  char text[127];
};

// Which task of a graph failed.
struct failure_place {
  unsigned node, step, thread;
};

// For open_once().
struct opening {
  word claimed, opened;
};

// In host memory. Each packet in flight has one of ring_slots buffers, which indexes the last five arrays.
struct host_block {
  word packets[ring_slots][packet::words];             // written by the host
  alignas(line_bytes) word recalled_before;            // likewise: recallable packets below this ticket stop
  alignas(line_bytes) word leases_ended[most_leases];  // this and the rest are written by the device
  alignas(line_bytes) word last_takeover;              // the lease that filled in the next two
  bool ticket_started[ring_slots];
  bool share_started[share_slots];
  alignas(line_bytes) word completions[ring_slots];
  word clocks[ring_slots][timed_steps + 1];  // before and after each step
  failure_note grid_notes[ring_slots];
  failure_place graph_failures[ring_slots];
  alignas(line_bytes) unsigned char payloads[ring_slots][payload_bytes];  // the host's arguments, then the results
};

// One word for each kind of worker, from which it draws. A worker is inside from drawing until it commits to running
// what it drew, or gives that back. Once a gate is shut and empty, the lease starts nothing more through it.
struct gate {
  static constexpr word one_inside = word{1} << 48, shut = word{1} << 63;
  TANDEM_FN static constexpr word drawn(word bits) { return bits % one_inside; }
  TANDEM_FN static constexpr bool is_empty(word bits) { return (bits & ~shut) < one_inside; }

  alignas(line_bytes) word bits;
};

// Of one lease. The last worker to leave clears them for the next.
struct lease_counters {
  static constexpr word hush = word{1} << 32;

  gate tickets, shares;
  alignas(line_bytes) word received;  // tickets whose packet has arrived
  word settled;                       // of those, the ones that are over
  word look_ahead;                    // from a recent packet; `hush` and nothing else for one that is awaited
  word closing;                       // set once: draw no more
  alignas(line_bytes) word departed;  // workers that have left
  word roles_given;
  word takeover_arrivals;
  word taken_over;  // the lease's number, once its workers may begin
};

// Says whether a packet is over. The ticket stands above these bits, so the flag in one slot only grows.
// The shares of a grid add up to `done`. A flag that is `stopped` holds its successors back, even if it is done too.
struct done_flag {
  static constexpr word done = 1 << 13, stopped = 2 * done, failed = 2 * stopped;
  TANDEM_FN static constexpr word of(word ticket) { return (ticket + 1) * (2 * failed); }
  TANDEM_FN static constexpr word count(word flag) { return flag % stopped; }
};

// In device memory.
struct device_block {
  lease_counters leases[most_leases];
  struct alignas(line_bytes) {
    word bits;
  } done_flags[done_flag_slots];        // each in its own line, since hundreds of workers may poll one
  word ticket_claims[done_flag_slots];  // one more than the latest ticket that a worker has taken, or has run
  word share_claims[share_slots];
  word answer_time;          // in ticks: how long the host has lately taken to follow an awaited packet with the next
  word seats[most_workers];  // one more than the slot of the lease whose worker has this block's notes and spill
  alignas(line_bytes) word shares[share_slots][packet::words];
  opening openings[ring_slots];  // for each buffer's ordered loop
  // For each buffer: a grid's partial results, and at the end a copy of the results that later tasks read.
  alignas(line_bytes) unsigned char results[ring_slots][payload_bytes];
};

// In device memory, shared by the launches of one stream. The host clears it after a failure or a cancellation.
struct launch_control {
  static constexpr word stopped = 1;  // the running grid ends early, and later launches do nothing

  alignas(line_bytes) word turn;  // a launch runs only if this is its own, which is even
  alignas(line_bytes) word blocks_done;
  word failures;
  word latest_end;  // of a block of a timed launch, in coarse ticks
  word arrivals;    // of ordered loops: how many are past in the upper half, and the next one's blocks in the lower
  opening opened;
  // For graph_launch.hpp.
  word replay;  // the number of the launch that opened it
  word lists_run, graph_tasks;
};

// In host memory: what the launches of one stream tell the host.
struct launch_news {
  word last_reduction;  // the number of the latest to have its result, which so is known before its kernel has ended
  word failed_launch;   // the number of the first, or 0
  word course;          // a stream_course
  word graph_tasks;     // that the replay had run by then
  failure_place place;  // in a graph
  failure_note note;
};

// What a launch of the workers' kernel is for. The last three are in graph_launch.hpp.
enum class launch_role : std::uint8_t { task, opens_graph, graph_steps, ends_list };

// An ordinary launch, which runs one task or grid and has no ring.
struct launch_terms {
  launch_control* control;
  launch_news* news;
  void* partials;              // in device memory
  word* clocks;                // in host memory, for its start and its end; null unless it is timed
  std::ptrdiff_t result_copy;  // from a result's address to that of its copy in device memory, or 0
  word number;                 // 0 in a graph
  word duration;               // after which a task that serves for ever should end
  word entry;                  // for a kernel that is not the type's own
  const void* args;            // in host memory; null if they are the kernel's second parameter
  unsigned args_bytes;         // more than payload_bytes if they must not be staged

  unsigned blocks, threads;
  unsigned team_memory;  // bytes
  unsigned turn, node;   // 0 except in a graph
  launch_role role;
  bool checks_turn_early;  // before the kernel before has ended; runtime/cuda/overlap.hpp says when that is safe
  bool has_turn;           // the host knows, so that check needs no trip to memory
  bool is_team, folds, cancellable;
  bool follows_short_kernel;  // so its blocks may be started early, and wait on the device
  bool starts_next_late;      // only once the kernel before has ended
};

// The arguments of a task, as the parameter of a kernel of its own.
template <std::size_t Bytes>
struct sized_args {
  alignas(args_alignment) unsigned char bytes[Bytes];
};
using launch_args = sized_args<512>;

// The argument of one launch of the workers. Times are in the device's ticks.
struct lease {
  static constexpr unsigned no_slot = most_leases;

  host_block* host;  // null if there is no ring
  device_block* device;
  failure_note* notes;         // in host memory, one for each thread of each worker
  unsigned char* spill;        // in device memory, team_bytes for each team of each worker that can be divided
  std::ptrdiff_t result_copy;  // as in launch_terms
  word number;
  word first_ticket, first_share;  // all earlier ones have been run; later ones that are claimed are passed over
  word abandoned_before;           // packets below this ticket do not wait: they stop unless they can start at once
  word end_share;                  // for a takeover: one more than the last share issued
  word duration;
  word idle_limit;
  word overrun_limit;    // how long a batch may go on starting steps, even past the end of the lease
  word poll_pause;       // how long a lone task, or a packet that is awaited, keeps others from polling
  word recall_interval;  // how often a batch of several steps asks whether it is recalled
  unsigned workers;
  unsigned grid_workers;  // of those, the ones that run shares
  unsigned slot;          // of its counters
  unsigned takes_over;    // the slot of the lease before, if that has not ended; otherwise no_slot

  unsigned live_slots;  // a bit for each other lease that may still have workers

  launch_terms launch;  // without a ring, the workers run this one task
};

// One share of a graph's grid, or a whole batch. graph_layout.hpp has the terms.
struct graph_item {
  grid_step grid;  // its entry is 0 for a batch
  std::uint32_t node;
  std::uint32_t payload_at, payload_bytes;
  std::uint32_t waits_at, wait_count;
  std::uint32_t counter;
  std::uint32_t partials_at;
  std::uint16_t share, shares, steps;
  bool is_ordered;  // a share of an ordered loop
  bool decides;     // its node is the last in a lap to write the loop's condition
};

struct alignas(args_alignment) graph_region {
  std::uint32_t items_at, items;
  std::uint32_t sinks_at, sink_count;  // waits for the nodes that none follows
  std::uint32_t counter_words;
  std::uint32_t tasks;
  std::uint32_t condition_at;  // 0 if it does not end in a branch
  std::uint16_t next[2];       // the second is taken if the condition holds
  bool has_laps, is_last;
};

// A ticket of a graph, and what it stands for.
struct graph_draw {
  enum use : std::uint8_t { run_item, leave_region, void_ticket, give_up, graph_over };

  graph_item item;
  graph_region region;
  word ticket;
  unsigned lap;
  use turn;
  bool is_late;  // the lease is over
};

// How a share of a reduction counts itself. It is the last if that brings the counter's bits in `mask` to `total`.
struct fold_terms {
  word* counter;
  word weight, mask, total;
  word failed_bit;  // in the counter; with it set there is nothing to combine
  word* laps_run;   // in a graph, the share's own word
};

// A word that lets a share start while it is from `least` to `slack` above that.
struct awaited_word {
  const word* at;
  word least, slack;
};
inline constexpr unsigned most_awaited = 16;

// One block's fast memory, which all its threads see.
struct worker_state {
  packet batch;
  lease terms;
  word ticket;
  word deadline;
  gate* entered;  // set while the worker is inside
  word* claim;    // set until it commits
  word claimed;   // that ticket or share
  word begun;     // when the running share of a packet did
  void* partials;
  fold_terms fold;
  word last_count;         // what the last share of a reduction has made its counter, and 0 in the others
  unsigned share, shares;  // of the running grid; 0 and 1 for any other task
  unsigned folding;        // set from when the last share of a reduction begins to combine the partial results
  unsigned step;
  unsigned teams;         // of that step
  unsigned packet_share;  // equals `share`, except within a graph
  unsigned failed_step;   // one more than the step in which a thread failed, or 0
  unsigned awaited_count;
  unsigned threads_gone;
  unsigned lone_task_done;               // the low bits of one more than its ticket
  unsigned team_memory_at, team_memory;  // the part of `memory` that teams share
  unsigned lanes_gone[most_teams];       // by warp, in a divided block
  bool has_seat, serves_grids;
  bool has_turn;  // in a launch that checks its turn early
  awaited_word awaited[most_awaited];
  word paused_for;  // before it polled for its packet, or 0

  // These are for a graph, and its running item.
  graph_draw draws[2];
  word* node_words;
  word course;  // the graph's, as last seen
  unsigned node, lap;
  unsigned first_step;  // those before it ran before a suspension
  unsigned drawn_before;

  alignas(line_bytes) unsigned char memory[fast_bytes];  // the staged steps, then the teams' scratch
};

static_assert(sizeof(step) == 16 && sizeof(grid_step) == 16 && sizeof(packet) == 2 * line_bytes);
static_assert(sizeof(completion) == sizeof(word) && sizeof(worker_state) <= std::size_t{48} * 1024);

}  // namespace tandem::detail::gpu
