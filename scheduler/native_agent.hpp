// Runs native tasks on the first device. One thread calls their functions and watches their streams, so they hold no
// worker, and go on when every core is busy. It starts with the first such task, and sleeps when there is none.
//
// A ready task takes an idle stream, or waits here for one. A task that waits only for the last one in a stream follows
// it there at once, so a chain does not pass through the host.
#pragma once

#include "scheduler/stream_lane.hpp"
#include "scheduler/task_costs.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace tandem::detail {

// Any thread may call any public member.
class native_agent {
 public:
  explicit native_agent(engine& owner) : owner_(owner) {}
  native_agent(const native_agent&) = delete;
  native_agent& operator=(const native_agent&) = delete;
  ~native_agent() { stop(); }

  // Call before the first send(), when the device is ready.
  void start();
  // Call when no task is left.
  void stop();

  // For a task with no unfinished predecessor.
  void send(task_record&);

  // Whether resident workers should leave most of the device to it.
  bool wants_room() const { return wants_room_; }

  bool broken() const { return broken_; }
  bool is_idle() const { return errands_.load(relaxed) == 0; }
  bool has_free_streams() const { return errands_.load(relaxed) < tuning::native_streams; }
  static float occupancy(const task_costs& costs) { return costs.presumed_time_on(task_costs::side_of(0)); }
  float time_to_finish(const task_costs& costs) const {
    return tuning::native_call_ns + static_cast<float>(load_.load(relaxed)) + occupancy(costs);
  }

  tally tasks_run;

 private:
  errand take_on(task_record&);

  // The rest are for its own thread.
  void serve();
  bool await_work();
  void take_arrivals();
  bool tend_lanes();
  bool tend(stream_lane&);
  std::deque<errand>* queue_for(const stream_lane&);
  std::deque<errand>& ready(priority level) { return ready_[static_cast<int>(level) + 1]; }
  void charge_lanes();
  void abandon(const char* cause);
  void refuse(errand);
  void hand_back(errand, std::uint16_t as);

  engine& owner_;
  loose<bool> wants_room_, broken_;
  std::atomic<std::size_t> errands_{0};
  std::atomic<std::int64_t> load_{0};  // the sum of theirs

  std::mutex mutex_;  // guards the next four
  std::vector<errand> arrivals_;
  bool stopping_ = false;
  std::thread thread_;
  std::condition_variable arrived_;
  loose<bool> has_arrivals_;

  std::vector<std::deque<errand>> ready_;  // by priority
  std::deque<stream_lane> lanes_;          // the urgent ones first
  clock::time_point charged_at_;
  std::string fault_;
};

}  // namespace tandem::detail
