// Entering tasks into scopes. submit() itself is declared in tandem/detail/core.hpp.
#pragma once

#include "scheduler/core/scope.hpp"

#include <tandem/detail/kind.hpp>

namespace tandem::detail {

struct worker;

// The scope that the calling thread's submissions go to, or null for a task that has made none yet.
scope* current_scope(scheduler_core&);

// Whether the worker runs a coroutine that submits to the scope in which it began, beside that scope's own parent.
bool is_in_resumed_coroutine(const worker&);

// The scope of the calling task's children.
child_scope& own_children();

// A parent finishes after its children, so a new child cannot follow anything that waits for the calling job.
// The caller keeps `turn` until it has made the edge.
bool would_close_cycle(const worker&, task_record& earlier, std::unique_lock<std::mutex>& turn);

// Sets a task's `where` and `why`, or throws if it cannot run where it was asked to.
void choose_place(scheduler_core&, task_record&, placement asked, std::span<const viewed_range>);

// Gives a new task what its policy says and what it inherits from `parent`, and shows it to the observer.
void introduce(scheduler_core&, task_record&, const modifiers&, const task_record* parent);

// Appends the unfinished tasks that a task with this view would have to follow.
void collect_conflicts(scope&, const viewed_range&, std::vector<weak_task>& users);

// Appends the unfinished tasks that view some byte of `range`, or come after all that do.
inline void collect_users(scope& in, byte_range range, std::vector<weak_task>& users) {
  collect_conflicts(in, {range, access::write, 0}, users);
}

template <class Fn>
struct internal_task {
  using result = void;
  using callable = internal_task;
  static constexpr bool declares = false;
  static constexpr work_traits traits{.counted = false};

  explicit internal_task(Fn work) : fn(std::move(work)) {}
  void run(void*) { fn(); }

  Fn fn;
};

// It also comes after the users of `views`, and later users come after it.
handle submit_internal_record(scheduler_core&, task_record&, std::span<const weak_task> earlier,
                              std::span<const viewed_range> views = {}) noexcept;

// The same among the caller's children, ordered by the views that it declares.
void submit_internal_child(scheduler_core&, task_record&) noexcept;

// Runs work of the runtime's own on a core after `earlier`, whether or not they succeed.
template <class Fn>
handle submit_internal(scheduler_core& scheduler, std::span<const weak_task> earlier, Fn fn) {
  return submit_internal_record(scheduler, make_task<internal_task<Fn>, host_compiler>(std::move(fn)), earlier);
}

// Enters a task that has no edges into the calling thread's scope, and never waits. The caller makes it ready later.
// Discards it if it throws.
void admit_unready(scheduler_core&, task_record&, placement, const modifiers&);

// Submits a child whose place is already set, after `earlier` and by `views` in place of its own. Discards it if it
// throws.
void submit_child(scheduler_core&, task_record&, std::string_view name, std::span<task_record* const> earlier,
                  std::span<const viewed_range> views);

}  // namespace tandem::detail
