#include "scheduler/notes.hpp"

#include <unistd.h>

namespace tandem::detail {

std::string_view type_name(const task_kind& kind) {
  constexpr std::string_view lead = "Callable = ";
  const std::string_view sentence = kind.spelling();
  const std::size_t begin = sentence.find(lead) + lead.size();
  return sentence.substr(begin, sentence.rfind(']') - begin);
}

void annotate(task_record& task, const modifiers& extra, const task_record* parent, bool tracing) {
  if (const task_notes* const above = parent != nullptr ? parent->notes : nullptr) {
    if (const task_notes* const grouped = above->group ? above : above->enclosing) notes_for(task).enclosing = grouped;
    if (above->urgency != priority::normal) notes_for(task).urgency = above->urgency;
  }
  give_name(task, extra.name);
  if (extra.group) notes_for(task).group = extra.group;
  if (extra.urgency) notes_for(task).urgency = *extra.urgency;
  if (!tracing) return;
  execution& traced = notes_for(task).traced;
  traced.id = task.weak().identity;
  traced.parent = parent != nullptr ? parent->weak().identity : 0;
  traced.ready = clock::now();
}

std::uint32_t this_lane() {
  static thread_local const auto thread = static_cast<std::uint32_t>(gettid());
  return thread;
}

void note_run_on_core(task_record& task, clock::time_point begun, clock::time_point ended) {
  execution& traced = task.notes->traced;
  traced.begun = begun;
  traced.ended = ended;
  traced.lane = this_lane();
}

void note_wait(task_record& later, const task_record& earlier) {
  if (later.notes == nullptr || earlier.notes == nullptr || !later.lock()) return;
  // A task that has no event of its own passes on what it waited for.
  const execution& from = earlier.notes->traced;
  const bool has_event = from.ended != clock::time_point{};
  const clock::time_point over = has_event ? from.ended : from.ready;
  if (execution& to = later.notes->traced; over > to.ready || to.waited_for == 0) {
    to.waited_for = has_event ? from.id : from.waited_for;
    to.ready = std::max(to.ready, over);
  }
  later.unlock();
}

}  // namespace tandem::detail
