// Runs a recorded graph as launches in one stream: a kernel for each loop, and between them the workers' kernel for
// one-thread tasks and for branches.
//
// Each region has a *turn*, and its launches do nothing unless launch_control::turn is that. The launch that ends a
// region sets the next. So the host can enqueue the regions that it expects, as *lists* of launches, ahead of the
// branches. The last region has the turn of launches outside any graph, which is 0.
//
// Invariant: a list holds launches of one region only. So it runs whole iterations of that region, or nothing.
#pragma once

#include <tandem/gpu/graph_layout.hpp>
#include <tandem/gpu/launch.hpp>

namespace tandem::detail::gpu {

// For the first thread. A kernel that writes to host memory ends later, so iterations within a list do not.
TANDEM_FN inline void report_course(const launch_terms& terms, unsigned turn, bool ends_list) {
  launch_control& control = *terms.control;
  if (ends_list) ++control.lists_run;
  machine::store_relaxed(terms.news->graph_tasks, machine::load_relaxed(control.graph_tasks));
  // Pairs with kernel_stream::progress().
  machine::store_host(terms.news->course, stream_course{control.lists_run, turn}.bits());
}

// The host may stop the stream at any time, and that must not be undone.
TANDEM_FN inline void pass_turn(const launch_terms& terms, unsigned next) {
  machine::add_relaxed(terms.control->turn, word{next} - terms.turn);
}

TANDEM_FN inline void open_graph(const launch_terms& terms, const graph_opening& opening) {
  if (opening.variables != nullptr) copy_by_block(opening.variables, &opening.arguments, sizeof opening.arguments);
  if (!is_first_thread()) return;
  terms.control->replay = terms.number;
  terms.control->graph_tasks = 0;
  if (opening.turn == 0) return;
  pass_turn(terms, opening.turn);
  report_course(terms, opening.turn, true);
}

// For the first thread.
TANDEM_FN inline void end_region(const launch_terms& terms, const graph_steps& ended) {
  machine::add_relaxed(terms.control->graph_tasks, ended.region_tasks);
  const unsigned next = ended.next[ended.condition != nullptr && *ended.condition ? 1 : 0];
  if (next != terms.turn) pass_turn(terms, next);
  const bool ends_list = terms.role == launch_role::ends_list;
  if (next != terms.turn || ends_list) report_course(terms, next, ends_list);
}

// The workers' kernel, in any role but `task`.
template <class Call>
[[gnu::noinline]] TANDEM_FN void steer_graph(const launch_terms& given, Call call) {
  prepare_launch(given);
  worker_state& self = machine::state();
  const launch_terms& terms = self.terms.launch;  // reading the kernel's parameter from here takes a trip to memory
  if (is_first_thread()) {
    self.terms.launch.role = given.role;
    self.deadline = ~word{0};
    self.terms.overrun_limit = 0;
  }
  const unsigned char* const args = stage(self, given.args, given.args_bytes);
  const auto& own = *reinterpret_cast<const graph_steps*>(args);
  if (!await_turn([] {})) {
    if (terms.role != launch_role::ends_list || !is_first_thread()) return;
    const word turn = machine::load_relaxed(terms.control->turn);
    if ((turn & launch_control::stopped) == 0) report_course(terms, static_cast<unsigned>(turn), true);
    return;
  }
  if (terms.role == launch_role::opens_graph) return open_graph(terms, *reinterpret_cast<const graph_opening*>(args));
  run_steps<false>(self, args + sizeof own, own.steps, call);
  if (is_first_thread() && own.ends_region && machine::load_local(self.failed_step) == 0) end_region(terms, own);
}

}  // namespace tandem::detail::gpu
