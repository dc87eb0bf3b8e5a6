// Decides which region of a kernel_graph to enqueue next. It expects every loop to go on and every condition to hold.
// A wrong guess costs launches that do nothing, and then a trip to the host.
//
// Invariant: the device leaves a region only through a list of that region. So if it reports one that has no list in
// flight, it stays there until it gets one. The last region is enqueued only then, since nothing would tell that it
// ran.
#pragma once

#include "scheduler/replay/kernel_graph.hpp"

namespace tandem::detail {

class kernel_feed final : public graph_feed {
 public:
  kernel_feed(kernel_stream&, std::shared_ptr<graph_launches>, std::optional<resumption>& from);

  static unsigned turn_of(std::size_t region, std::size_t regions) {
    return static_cast<unsigned>(2 * ((region + 1) % regions));
  }

  bool is_complete() const override { return is_complete_; }
  bool wants_call() override;
  void enqueue_more() override;
  bool may_give_way() const override;
  void suspend() override;
  gpu::word tasks() const override { return tasks_before_ + tasks_; }
  void note_end(clock::duration whole_replay) override;

 private:
  void note_time(std::size_t region, clock::duration of_list);
  std::size_t last_region() const { return launches_->regions.size() - 1; }
  std::size_t region_of(unsigned turn) const { return turn != 0 ? turn / 2 - 1 : last_region(); }

  kernel_stream& stream_;
  const std::shared_ptr<graph_launches> launches_;
  std::optional<resumption>& from_;
  const gpu::word tasks_before_;                   // run before this start
  std::deque<std::size_t> in_flight_;              // the regions of those lists
  std::optional<clock::time_point> oldest_began_;  // if the oldest of them is known to run
  std::size_t reached_, next_;
  std::size_t previous_ = 0, lists_enqueued_ = 0;
  unsigned repeats_ = 0;  // how many lists in a row were of the previous one's region
  gpu::word tasks_ = 0;
  bool is_complete_ = false;
};

}  // namespace tandem::detail
