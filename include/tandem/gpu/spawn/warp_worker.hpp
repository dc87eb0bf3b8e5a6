// The loop in which the threads of a warp carry out the commands of its warp_scheduler, for one lease.
//
// A thread whose task fails exits. Invariant: after any barrier the others look for that first, so no half-made frame
// or half-filled steal slot is ever used.
#pragma once

#include <tandem/gpu/spawn/warp_scheduler.hpp>

namespace tandem::detail::gpu {

inline constexpr unsigned most_warps_in_block = 8;

#if TANDEM_DEVICE_PASS
TANDEM_FN inline unsigned warp_width() { return machine::warp_size(); }
TANDEM_FN inline void sync_warp() { machine::sync_warp(); }
#else
TANDEM_FN inline unsigned warp_width() { return machine::threads(); }
TANDEM_FN inline void sync_warp() { machine::sync(); }
#endif

TANDEM_FN inline warp_state& state_of_warp() {
#if defined(__CUDA_ARCH__)
  __shared__ warp_state states[most_warps_in_block];
#else
  // The kernel has room for a team's scratch memory, which no spawned task uses.
  static_assert(most_warps_in_block * sizeof(warp_state) <= team_bytes);
  auto* const states = reinterpret_cast<warp_state*>(machine::state().memory + payload_bytes);
#endif
  return states[machine::rank() / warp_width()];
}

// One thread's part in a warp that runs spawned tasks.
class warp_worker {
 public:
  TANDEM_FN warp_worker(const tree_lease& tree, task_type_traits types)
      : tree_(tree),
        self_(state_of_warp()),
        rings_{tree, types, (machine::block() * machine::threads() + machine::rank()) / warp_width(), self_.ends},
        rank_(machine::rank() % warp_width()) {}

  // Calls run(kind, spawn_context&) for each task.
  template <class Run>
  TANDEM_FN void serve(Run run) const {
    const warp_scheduler scheduler(rings_, self_, warp_width());
    if (rank_ == 0) scheduler.begin_lease();
    do {
      if (rank_ == 0) scheduler.issue_command();
      if (!sync_and_check()) return;
      const warp_command command = self_.command;
      if (command.what == opcode::leave) break;
      if (command.what == opcode::run) {
        run_batch(command, run);
      } else {
        move_frames(command);
      }
    } while (sync_and_check());
    if (rank_ == 0) scheduler.end_lease();
  }

 private:
  // A barrier. Returns false if a task has failed.
  TANDEM_FN static bool sync_and_check() {
    sync_warp();
    return machine::load_local(machine::state().failed_step) == 0;
  }

  template <class Run>
  TANDEM_FN void run_batch(const warp_command& command, Run run) const {
    const unsigned id = rank_ < command.count ? rings_.at(command.ring, command.position + rank_) : no_frame;
    if (!sync_and_check() || id == no_frame) return;  // the children may now take those positions
    warp_spawn_context context(rings_, id, rings_.has(rings_.types.spawning, command.ring));
    run(command.ring, context);
    context.settle();
  }

  TANDEM_FN void move_frames(const warp_command& command) const {
    for (unsigned i = rank_; i < command.count; i += warp_width()) {
      unsigned& place = rings_.at(command.ring, command.position + i);
      switch (command.what) {
        case opcode::look: look_at(command.other + i); break;
        case opcode::publish: steal_slot(command.other)[i] = place; break;
        case opcode::steal: place = steal_slot(command.other)[i]; break;
        case opcode::recycle: rings_.at(rings_.ring(spare_ring), command.other + i) = place; break;
        case opcode::make_frames: place = command.other + i; break;
        case opcode::send: send(place, command.other + i); break;
        default: receive(command.other + i); break;
      }
    }
  }

  TANDEM_FN unsigned* steal_slot(unsigned number) const {
    return tree_.steal_batches + std::size_t{number} * largest_steal_batch(warp_width());
  }

  TANDEM_FN void look_at(unsigned steal_slot) const {
    if (steal_slot < tree_.warps && slot_label::count(one_side::load(tree_.slot_labels[steal_slot])) != 0) {
      machine::store_local(self_.found, steal_slot + 1);
    }
  }

  TANDEM_FN void copy_body(void* to, const void* from) const {
    for (std::size_t at = sizeof(frame); at < rings_.types.frame_bytes; at += args_alignment) {
      __builtin_memcpy(__builtin_assume_aligned(static_cast<char*>(to) + at, args_alignment),
                       __builtin_assume_aligned(static_cast<const char*>(from) + at, args_alignment), args_alignment);
    }
  }

  // A task keeps its frame until its result comes back.
  TANDEM_FN void send(unsigned id, unsigned slot) const {
    const frame& from = rings_[id];
    auto* const to = reinterpret_cast<migration_record*>(tree_.outbox + std::size_t{slot} * rings_.types.frame_bytes);
    const unsigned kind = frame_state::kind(from.state);
    *to = {kind, kind == finished_kind ? from.parent & ~on_host : id};
    copy_body(to, &from);
    if (kind == finished_kind) rings_.push(rings_.ring(freed_ring), id);
  }

  TANDEM_FN void receive(unsigned slot) const {
    const auto& from =
        *reinterpret_cast<const migration_record*>(tree_.inbox + std::size_t{slot} * rings_.types.frame_bytes);
    const migration_record header = from;
    unsigned id = header.address;
    if (header.kind != finished_kind) {
      id = rings_.at(rings_.ring(spare_ring), rings_.shorten(rings_.ring(spare_ring), 1));
      rings_[id] = {frame_state::of(header.kind, true), header.address | on_host, no_frame, no_frame};
    }
    copy_body(&rings_[id], &from);
    rings_.push(header.kind, id);
  }

  const tree_lease& tree_;
  warp_state& self_;
  const warp_rings rings_;
  const unsigned rank_;
};

}  // namespace tandem::detail::gpu
