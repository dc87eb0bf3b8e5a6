// What tandem::fail does on a device, and the barriers of a team, which must not wait for a thread that has failed.
//
// A device cannot unwind a stack, so a failure ends its thread, then its team, then its block, then the lease.
#pragma once

#include <tandem/gpu/report.hpp>

namespace tandem::detail::gpu {

// Returns the note that the caller should fill in, or null if another thread has failed first and there is only one.
TANDEM_FN inline failure_note* take_note(const worker_state& self) {
  const lease& terms = self.terms;
  if (terms.host == nullptr) {
    launch_control& control = *terms.launch.control;
    if (machine::add_relaxed(control.failures) != 0) return nullptr;
    machine::or_relaxed(control.turn, launch_control::stopped);
    launch_news& news = *terms.launch.news;
    news.place = {self.node, machine::load_local(self.step), machine::rank()};
    // Pairs with kernel_stream::failed_launch().
    machine::store_host(news.failed_launch, terms.launch.number != 0 ? terms.launch.number : control.replay);
    return &news.note;
  }
  if (!self.serves_grids) return &terms.notes[machine::block() * machine::threads() + machine::rank()];
  const word before = machine::or_relaxed(flag_of(self, self.ticket), done_flag::failed | done_flag::stopped);
  if ((before & done_flag::failed) != 0) return nullptr;
  if (serves_graph(self)) {
    terms.host->graph_failures[self.batch.buffer] = {self.node, self.first_step + machine::load_local(self.step),
                                                     machine::rank()};
  }
  return &terms.host->grid_notes[self.batch.buffer];
}

[[gnu::noinline]] TANDEM_FN inline void note_failure(const char* why) {
  worker_state& self = machine::state();
  machine::mark_kernel_as_fallible();
  machine::store_local(self.failed_step, machine::load_local(self.step) + 1);
  failure_note* const note = take_note(self);
  if (note == nullptr) return;
  std::size_t length = 0;
  for (; length + 1 < sizeof note->text && why[length] != '\0'; ++length) note->text[length] = why[length];
  note->text[length] = '\0';
  note->written = true;
}

// Where the caller stands in its team, when the block is divided into a power of two of them.
struct team_place {
  unsigned team, rank, width;
  bool is_whole_block;
  // Set where the compiler can know it. A kernel has the registers of every function that it may call, and so is spared
  // the call to depart().
  bool is_in_launch = false;
};

// A narrow block of a launch counts as a divided block with one team, so that a type's code is the same for both.
TANDEM_FN inline team_place place_in_width(unsigned width) {
  if (width >= machine::full_threads()) return {0, machine::rank(), width, true};
  return {machine::rank() >> log2_of(width), machine::rank() & (width - 1), width, false};
}

TANDEM_FN inline team_place place_in_team(unsigned teams) {
  return place_in_width(teams <= 1 ? machine::threads() : machine::threads() >> log2_of(teams));
}

TANDEM_FN inline team_place place_in_team() { return place_in_team(machine::load_local(machine::state().teams)); }

// For a thread whose team has failed, and which must end next. The barrier of a team of several warps within a block
// would wait for ever for a warp that has left. So a warp's last lane meets the others there once more, to tell them.
TANDEM_FN inline void leave_team(team_place place) {
  if (place.is_whole_block || place.width == machine::warp_size()) return;
  const unsigned gone = machine::arrive_local(machine::state().lanes_gone[machine::rank() / machine::warp_size()]) + 1;
  if (gone == machine::warp_size()) machine::any_in_team(place.team, place.width, true);
}

[[gnu::noinline]] TANDEM_FN inline void abandon_team() {
  leave_team(place_in_team());
  depart();
}

// A barrier inside a team's task. Nobody passes it once a thread of the team has failed.
TANDEM_FN inline void sync_team(team_place place) {
  if (place.is_whole_block) {
    machine::sync();
    if (machine::load_local(machine::state().failed_step) == 0) return;
  } else {
    const bool failed = !machine::sync_whole_warp();
    if (!(place.width == machine::warp_size() ? failed : machine::any_in_team(place.team, place.width, failed))) return;
  }
  if (!place.is_in_launch) depart();
  machine::stop_thread();
}

// The same over the caller's warp. Afterwards all its lanes are there to shuffle with.
TANDEM_FN inline void sync_lanes(team_place place = {}) {
  if (machine::sync_whole_warp()) return;
  if (place.is_in_launch) {
    leave_team(place);
  } else {
    abandon_team();
  }
  machine::stop_thread();
}

// The caller must end its thread next.
TANDEM_FN inline void fail_thread(const char* why) {
  note_failure(why);
  abandon_team();
}

}  // namespace tandem::detail::gpu
