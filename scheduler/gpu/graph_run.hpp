// What the two executors know of a replay, which is one task to them.
#pragma once

#include "runtime/kernel_stream.hpp"
#include "runtime/sync.hpp"
#include "scheduler/task/extras.hpp"
#include "scheduler/task/record.hpp"

#include <optional>

namespace tandem::detail {

// Keeps a stream supplied with the launches of one replay, and keeps their memory until they are over.
class graph_feed {
 public:
  virtual ~graph_feed() = default;

  virtual bool is_complete() const = 0;
  // Whether it is time for enqueue_more().
  virtual bool wants_call() = 0;
  virtual void enqueue_more() = 0;
  // Whether it has had the stream for long enough to leave that call out. Ask when it wants one.
  virtual bool may_give_way() const = 0;
  // For a replay that gave way, once its launches are over. Its next start goes on from where they ended.
  virtual void suspend() = 0;
  // Once it is complete.
  virtual gpu::word tasks() const = 0;
  virtual void note_end(clock::duration whole_replay) = 0;

  kernel_stream::launched opening;
};

// The payload of a task whose kind is_graph. Either executor may hand it back suspended any number of times.
class graph_run {
 public:
  static graph_run& of(task_record& task) { return *static_cast<graph_run*>(task.payload()); }

  // Fails the replay in the name of the task at that place.
  void fail(task_record& replay, gpu::failure_place place, std::string_view why) const {
    const task_record& culprit = task_at(place);
    replay.fail_with(retry_on_oom(
        [&] { return std::make_shared<failure>(std::make_exception_ptr(failure_of(culprit, why)), culprit.label()); }));
  }
  // For the error of a fault, which does not say where it was.
  virtual std::string label() const = 0;

  void note_suspension(clock::time_point sent_at) { first_sent_at_ = first_sent_at_.value_or(sent_at); }
  bool was_suspended() const { return first_sent_at_.has_value(); }
  // Has its event in a trace begin before the first suspension.
  void extend(execution& last_part) const { last_part.begun = first_sent_at_.value_or(last_part.begun); }

 protected:
  graph_run() = default;
  ~graph_run() = default;
  virtual const task_record& task_at(gpu::failure_place) const = 0;

 private:
  std::optional<clock::time_point> first_sent_at_;  // the time means something only in a trace
};

// A replay for the resident workers.
class resident_graph_run : public graph_run {
 public:
  static resident_graph_run& of(task_record& task) { return static_cast<resident_graph_run&>(graph_run::of(task)); }

  // How many workers the graph can keep busy.
  virtual unsigned useful_workers() const = 0;

 protected:
  ~resident_graph_run() = default;
};

// A replay that takes a stream.
class streamed_graph_run : public graph_run {
 public:
  static streamed_graph_run& of(task_record& task) { return static_cast<streamed_graph_run&>(graph_run::of(task)); }

  // Enqueues its opening.
  virtual std::unique_ptr<graph_feed> start_in(kernel_stream&, const device_cache*, bool cancellable) = 0;

 protected:
  ~streamed_graph_run() = default;
};

inline std::string label_on_device(task_record& task) {
  return task.kind->gpu->is_graph ? graph_run::of(task).label() : task.label();
}

}  // namespace tandem::detail
