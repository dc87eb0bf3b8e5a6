// One stream of the first device, and the tasks in it: kernels, graphs of kernels, copies and native tasks.
//
// Invariant: each task in a lane but the first depends on the one before. So no task ever waits for unrelated work,
// and no stream for another. Only kernels follow a kernel, because only they can be told that it has failed.
//
// A graph may loop for ever, so it *gives way* to tasks that wait for a stream. It gets no more launches, and when
// those that it has are over it leaves the lane suspended, to go on later in any lane.
#pragma once

#include "runtime/kernel_stream.hpp"
#include "scheduler/gpu/context.hpp"
#include "scheduler/gpu/graph_run.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "scheduler/task/record.hpp"

#include <deque>
#include <map>

namespace tandem::detail {

// A task that the stream_executor has. Its `pending` includes the device's share.
struct stream_task {
  task_record* task;
  std::int64_t load;  // the nanoseconds that it is expected to take
  bool wants_room;    // beside the resident workers
};

// For one of the stream_executor's threads at a time. What a member throws is a fault of the device.
class stream_lane final : private result_source {
 public:
  struct finished {
    stream_task job;
    bool ran = false;  // otherwise a task before it failed, or it gave way
    bool gave_way = false;
    std::uint64_t tasks = 0;  // that statistics count it as
  };

  stream_lane(const gpu_context& context, unsigned number, bool urgent)
      : context_(context), number_(number), urgent_(urgent) {}

  bool is_urgent() const { return urgent_; }
  bool is_idle() const { return chain_.empty(); }
  std::size_t size() const { return chain_.size(); }
  // Then an earlier task has a mark, and a follower can come once that is reached.
  bool is_full() const { return chain_.size() >= tuning::longest_chain; }
  // Whether its last task follows a short kernel.
  bool is_in_quick_chain() const { return unmarked_ > 1; }
  bool is_calling() const { return calling_.load(acquire); }

  // Adds a task. From then until end_call(), other threads may only ask about the lane and charge it.
  void admit(stream_task);
  // The same for a graph that is ready for more of its launches. Returns false if there is none, or it gives way.
  bool admit_more(bool others_wait);
  // Enqueues that task's work. Its errors fail the task, which still stays until what it did enqueue is over.
  void call();
  void end_call() { calling_.store(false, release); }  // pairs with the acquire in is_calling()

  // Claims a task that waits for the last one here, and for none that is elsewhere. Null if there is none, or no room.
  task_record* claim_follower();
  // Call when no follower is coming at once, so that the host hears when the last task is over.
  void mark_last();
  // Call at each look at the lane. Does the same if the threads have been busy with other lanes for some time.
  void mark_if_neglected() {
    if (!is_full() && ++looks_since_call_ > 2) mark_last();
  }
  // Has a running grid end early if its group is cancelled.
  void heed_cancellation();

  // These are for a thread that is not Tandem's own. Only launching calls the driver.
  bool can_be_left_to_caller() const;
  // As claim_follower(), for a short kernel.
  bool claim_for_caller(task_record& later);
  // In place of call(). The kernel before is short, or is a reduction that has reported and is about to end.
  void launch_for_caller() { enqueue(chain_.back(), true); }
  bool ends_in_reduction() const { return !is_idle() && chain_.back().launch.reports; }
  bool has_result() const { return stream_->has_result(chain_.back().launch.number); }
  // Call once it has. take_finished() then gives all the tasks.
  void reach_result();

  // Counts device time towards the first task.
  void charge(float nanoseconds) { charged_ += nanoseconds; }
  // The first task, if its work is over.
  std::optional<finished> take_finished();
  // Gives up the stream and its locals. Returns the tasks that were in it.
  std::vector<stream_task> close();

 private:
  friend void* handle_of(const stream_lane&);
  friend std::shared_ptr<void>& local_of(stream_lane&, const void* key);
  friend device_stream& stream_of(const stream_lane&);

  struct link {
    stream_task job;
    kernel_stream::launched launch = {};  // its number is 0 unless a kernel was enqueued
    std::unique_ptr<graph_feed> graph = nullptr;
    bool marked = false;
    // In a traced run.
    clock::time_point sent_at = {};
    bool has_timer = false;
  };

  const void* pending_result(task_record& producer) const override;
  // Whether the last task is a graph that will get more launches.
  bool is_feeding() const { return chain_.back().graph && !chain_.back().graph->is_complete() && !stopped_; }
  const link* find(const task_record&) const;
  bool may_follow(task_record& later, const task_record& last) const;
  void enqueue(link&, bool by_caller);
  const device_cache* cache_for(const task_record&) const;
  void launch(link&, bool follows_closely);
  void start_graph(link&);
  bool may_go_unmarked(const link&) const;
  bool reach_mark();
  void note_over(std::size_t tasks);
  bool claim(task_record& follower);
  bool settle_kernel(link&);
  finished settle(link&);
  void enqueue_native(link&);
  void add_sample(task_record&);
  void trace_run(const link&, std::optional<clock::duration> took);

  const gpu_context& context_;
  const unsigned number_;
  const bool urgent_;
  std::deque<link> chain_;
  std::optional<kernel_stream> stream_;  // opened for the first task
  std::map<const void*, std::shared_ptr<void>> locals_;
  std::atomic<bool> calling_{false};
  std::size_t unmarked_ = 0;  // at the end of the chain
  std::size_t over_ = 0;      // at its start, since a mark has been reached
  bool stopped_ = false;      // by a failure, a cancellation or giving way; no more is added until the chain is over

  std::size_t looks_since_call_ = 0, looks_at_graph_ = 0, looks_at_result_ = 0;
  std::optional<kernel_stream::failure> failure_;
  clock::time_point begun_;         // of the first task
  clock::duration span_of_each_{};  // of those that are over
  float charged_ = 0, charge_of_each_ = 0;
};

// For Tandem's own copies.
device_stream& stream_of(const stream_lane&);

}  // namespace tandem::detail
