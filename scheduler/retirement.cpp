// The half of the dispatcher that sorts out what comes back from the device.
#include "scheduler/dispatcher.hpp"
#include "scheduler/engine.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

// The error of a task in the step where the batch stopped, if that task was among those that failed.
std::exception_ptr error_of(const batch::member& member, std::span<const std::optional<std::string>> notes) {
  if (!member.task->kind->gpu->team) notes = notes.subspan(member.index, 1);
  const auto written = std::ranges::find_if(notes, [](const auto& note) { return note.has_value(); });
  return written != notes.end() ? std::make_exception_ptr(failure_of(*member.task, **written)) : nullptr;
}

}  // namespace

void dispatcher::collect() {
  if (fault_.empty()) retire_completed();
  send_waiting();
  keep_workers();
}

void dispatcher::retire_completed() {
  channel_.take_completions([&](gpu::word ticket, gpu::completion news) { retire(batch_for(ticket), news); });
}

void dispatcher::retire(ticketed_batch& over, gpu::completion news) {
  failure_notes notes(news.failed ? device_.description().team_size : 0);
  for (unsigned member = 0; member < notes.size(); ++member) notes[member] = channel_.take_failure(news.worker, member);
  over.stored != nullptr ? retire_stored(over, news, notes) : retire_members(over, news, notes);
  batches_retired.add();
  if (!over.waits.empty()) --waiting_batches_;
  over.unretired = false;
  over.drop_spills();
  unused_.push_back(&over);
}

void dispatcher::retire_members(const ticketed_batch& over, gpu::completion news, const failure_notes& notes) {
  const unsigned steps_begun = news.steps_done + (news.failed ? 1U : 0U);
  for (const batch::member& each : over.members()) {
    task_record& task = *each.task;
    if (each.step >= steps_begun) {
      hand_back(task, task_record::not_sent);
      continue;
    }
    count_run(task, over, news.worker);
    if (each.step == news.steps_done) [[unlikely]] {
      if (std::exception_ptr cause = error_of(each, notes)) {
        hand_back_failed(task, std::move(cause));
        continue;
      }
    }
    if (const auto unpack = task.kind->gpu->unpack) unpack(task.payload(), each.result);
    hand_back(task, task_record::ran_on_device);
  }
}

void dispatcher::retire_stored(const ticketed_batch& over, gpu::completion news, const failure_notes& notes) {
  auto& stored = *static_cast<stored_batch*>(over.stored->payload());
  const unsigned first = std::exchange(stored.first_step, stored.first_step + news.steps_done);
  const unsigned end = stored.first_step + (news.failed ? 1U : 0U);
  if (first == 0 && stored.first_step == stored.plan.steps() && !owner_.trace) [[likely]] {
    tasks_run.add(stored.plan.members().size());
  } else {
    for (const batch::member& each : stored.plan.members()) {
      if (each.step < first || each.step >= end) continue;
      count_run(*each.task, over, news.worker);
      const std::exception_ptr cause = each.step == stored.first_step ? error_of(each, notes) : nullptr;
      if (cause) over.stored->fail_with(std::make_shared<failure>(cause, each.task->label()));
    }
  }
  const bool complete = stored.first_step == stored.plan.steps();
  hand_back(*over.stored, news.failed ? task_record::failed_on_device
                          : complete  ? task_record::ran_on_device
                                      : task_record::not_sent);
}

void dispatcher::count_run(const task_record& task, const ticketed_batch& in, unsigned worker) {
  if (!task.kind->counted) return;
  tasks_run.add();
  if (owner_.trace) owner_.trace->add(task, trace_name(), worker, in.sent_at);
}

void dispatcher::hand_back(task_record& task, std::uint16_t as) {
  task.slot.store(as, relaxed);
  returned.push_back(&task);
}

void dispatcher::hand_back_failed(task_record& task, std::exception_ptr cause) {
  task.fail_with(std::move(cause));
  hand_back(task, task_record::failed_on_device);
}

void dispatcher::abandon(const std::string& cause) {
  retire_completed();
  fault_ = cause;
  open_.clear();
  const auto lose = [&](task_record& task) {
    const std::string message = fmt::format("the GPU failed ({}) while {} was on it", cause, task.label());
    hand_back_failed(task, std::make_exception_ptr(error(message)));
  };
  for (ticketed_batch& lost : batches_) {
    if (!std::exchange(lost.unretired, false)) continue;
    if (lost.stored != nullptr) lose(*lost.stored);
    for (const batch::member& each : lost.members()) lose(*each.task);
    if (!lost.open) channel_.retire(lost.ticket);
  }
}

}  // namespace tandem::detail
