// The task that stands for a whole tree of spawned tasks.
#include "scheduler/engine.hpp"
#include "scheduler/tree_market.hpp"

#include <cstring>

namespace tandem::detail {
namespace {

task_record& current_root() { return *static_cast<task_record*>(this_worker->current); }

placement place_tree(engine& scheduler, task_record& root, const family_table& family) {
  if (root.where == placement::cpu) return placement::cpu;
  const gpu_agent& agent = *scheduler.devices.if_ready();
  if (root.where == placement::anywhere) {
    root.why = agent.broken() ? reason::no_device : reason::split;
    return root.why == reason::split ? placement::anywhere : placement::cpu;
  }
  if (family.kernel != nullptr || agent.description().runs_host_code) return placement::gpu;
  throw error(
      fmt::format("{} is on_gpu, but spawned tasks cannot run on {}; use tandem::anywhere to fall back on the cores",
                  root.label(), agent.description().name));
}

// Whoever stops, for whatever reason, ends the tree for the others.
template <class Work>
void until_closed(tree_market& market, Work work) {
  const std::unique_ptr<tree_market, void (*)(tree_market*)> closer(&market, [](tree_market* open) { open->close(); });
  work();
}

void work_as_hands(engine& scheduler, tree_market& market, const task_record& root, unsigned hands) {
  if (hands == 0 || market.is_closed()) return;
  if (hands == 1) return until_closed(market, [&] { work_as_hand(market, root); });
  const auto some = [&] { work_as_hands(scheduler, market, root, hands / 2); };
  const auto others = [&] { work_as_hands(scheduler, market, root, hands - hands / 2); };
  join(scheduler, callback(some), callback(others));
}

void trace_tree(tracer& trace, task_record& root, clock::time_point begun, bool used_cores, bool used_device) {
  note_run_on_core(root, begun, clock::now());
  execution part = root.notes->traced;
  if (used_cores) trace.add(root, part);
  part.device = 0;
  part.lane = execution::all_workers;
  if (used_device) trace.add(root, part);
}

}  // namespace

const device_cache* cache_for_tree() {
  const task_record& root = current_root();
  return root.where == placement::gpu && root.uses_device_copies ? &this_worker->owner.cache : nullptr;
}

void run_tree(const family_table& family, void* body) {
  engine& scheduler = this_worker->owner;
  task_record& root = current_root();
  const placement where = place_tree(scheduler, root, family);
  const clock::time_point begun = clock::now();

  tree_market market(family, scheduler.threads);
  cell_list spare;
  core_cell* const first = ::new (&market.new_cell(spare))
      core_cell{gpu::cell_state::of(root_kind, true), gpu::no_cell, nullptr, nullptr, nullptr};
  std::memcpy(first->body(), body, market.body_bytes());
  where == placement::gpu ? market.offer_to_device(*first) : market.offer_to_cores({&first, 1});

  const unsigned hands = where != placement::gpu || family.traits.host_only != 0 ? scheduler.threads.limit() : 0;
  bool used_device = false;
  const auto cores = [&] { work_as_hands(scheduler, market, root, hands); };
  const auto device = [&] {
    until_closed(market, [&] { used_device = work_as_envoy(market, scheduler, root, where == placement::anywhere); });
  };
  if (where == placement::cpu) {
    cores();
  } else if (hands == 0) {
    device();
  } else {
    join(scheduler, callback(device), callback(cores));  // the envoy at once lends its thread to the hands
  }
  std::memcpy(body, first->body(), market.body_bytes());
  if (scheduler.trace) trace_tree(*scheduler.trace, root, begun, where != placement::gpu, used_device);
}

}  // namespace tandem::detail
