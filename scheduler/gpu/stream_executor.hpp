// The executor for whatever is long or heavy on the first device: large grids, heavy tasks, copies and native tasks.
// Threads of its own enqueue them and watch their streams, so they hold no worker, and go on when every core is busy.
// They start with the first such task, and sleep when there is none.
//
// A ready task takes an idle stream, or waits here for one. A task whose unfinished predecessors are all in one stream
// follows them there at once, so a chain does not pass through the host.
//
// While a task waits for a stream, chains grow no longer and graphs give way. A suspended graph comes back behind the
// tasks that wait, so each of those gets a stream however many graphs are endless.
//
// A thread that submits a few kernels and waits for the last may launch and finish them itself: see stream_callers.cpp.
//
// Invariant: the threads take turns at everything but enqueueing a task, and leave a lane alone during its call.
// The first thread is awake while there is a task, so nothing depends on waking a helper.
#pragma once

#include "runtime/thread.hpp"
#include "scheduler/costs/task_costs.hpp"
#include "scheduler/gpu/stream_lane.hpp"
#include "scheduler/gpu/tuning.hpp"

#include <tandem/policy.hpp>

#include <condition_variable>
#include <mutex>

namespace tandem::detail {

// Any thread may call any public member.
class stream_executor {
 public:
  explicit stream_executor(const gpu_context& context, device_set& devices) : context_(context), devices_(devices) {}
  stream_executor(const stream_executor&) = delete;
  stream_executor& operator=(const stream_executor&) = delete;
  ~stream_executor() { stop(); }

  // Call before the first send(), when the device is ready.
  void start() {
    if (!has_started()) start_threads();
  }
  bool has_started() const { return started_.load(acquire); }  // pairs with the release in start_threads()

  // Call when no task is left.
  void stop();

  // For a task with no unfinished predecessor.
  void send(task_record&);
  // The same for one that the caller has just submitted. It may launch a kernel, and must then hold no lock.
  void send_new(task_record&);
  // Likewise for a new task that has been sent early.
  void send_follower(task_record&);
  // Returns whether anything came back.
  bool poll_for_waiter();

  // Wakes the first thread for work that is likely to come. Waking takes 70 µs or more.
  void expect_work();

  bool broken() const { return broken_; }
  bool is_idle() const { return tasks_.load(relaxed) == 0; }
  bool has_free_streams() const { return tasks_.load(relaxed) < tuning::native_streams; }
  static float occupancy(const task_costs& costs) { return costs.presumed_time_on(task_costs::side_of(0)); }
  float time_to_finish(const task_costs& costs) const {
    return tuning::native_call_ns + static_cast<float>(load_.load(relaxed)) + occupancy(costs);
  }

  // Whether resident workers should leave most of the device to it.
  relaxed_atomic<bool> wants_room;
  single_writer_counter tasks_run, tasks_over;  // the first leaves out copies, and the second counts parts of graphs

 private:
  stream_task take_on(task_record&);
  stream_lane* admit(stream_lane&, stream_task);

  // The threads, in stream_threads.cpp.
  void start_threads();
  void serve(bool helps);
  bool step();
  bool await_work();
  bool await_backlog();
  bool is_help_wanted() const;

  // In stream_callers.cpp.
  struct caller_watch {
    clock::time_point looked_at, task_ended_at;
    std::uint64_t turns = 0, tasks_over = 0;
  };
  bool should_stand_back(caller_watch&);
  stream_lane* lane_for_caller();
  void charge_only(stream_lane&);
  void launch_as_caller(stream_lane&, task_record&, std::unique_lock<std::mutex>& turn);

  // The rest are for the thread whose turn it is.
  bool hand_back_first(stream_lane&);
  void take_arrivals();
  bool collect();
  stream_lane* choose_call();
  bool has_backlog();
  bool is_wanted(const stream_lane&);
  void let_low_task_pass();
  std::deque<stream_task>* queue_for(const stream_lane&);
  std::deque<stream_task>& ready(priority level) { return ready_[static_cast<int>(level) + 1]; }
  float take_time_to_charge();
  void charge_lanes();
  void keep_room(clock::time_point now);
  void note_fault(const char* cause);
  bool abandon();
  void refuse(stream_task);
  void hand_back(stream_task, std::uint16_t as);

  const gpu_context& context_;
  device_set& devices_;
  relaxed_atomic<bool> broken_;
  std::atomic<bool> started_{false};
  std::atomic<std::size_t> tasks_{0};
  std::atomic<std::int64_t> load_{0};  // the sum of theirs

  std::mutex mutex_;  // guards the next six
  std::vector<stream_task> arrivals_;
  bool stopping_ = false, expects_work_ = false;
  std::vector<os_thread> threads_;
  std::condition_variable arrived_, backlog_;
  relaxed_atomic<clock::time_point> backlog_seen_at_;

  // All that the first thread reads while it stands back, but for an occasional look.
  alignas(cache_line) relaxed_atomic<bool> is_needed_;  // for arrivals, or for what a caller has left to it
  relaxed_atomic<bool> stands_back_;                    // written by that thread

  alignas(cache_line) single_writer_counter callers_turns_;
  relaxed_atomic<bool> follows_reduction_;  // the last task to end was one, and the first thread has not slept since
  std::mutex turn_;                         // guards the rest
  std::vector<std::deque<stream_task>> ready_;  // by priority
  std::deque<stream_lane> lanes_;               // the urgent ones first
  clock::time_point charged_at_, room_needed_at_;
  unsigned wanting_room_ = 0;
  std::size_t after_graph_ = 0;  // the lane to look at first, since a graph may want every call
  bool in_quick_chain_ = false;  // then looking at the streams waits for the chain's next mark, since it would slow it
  std::string fault_;
};

}  // namespace tandem::detail
