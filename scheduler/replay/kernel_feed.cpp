#include "scheduler/replay/kernel_feed.hpp"

#include "scheduler/replay/tuning.hpp"

namespace tandem::detail {

kernel_feed::kernel_feed(kernel_stream& stream, std::shared_ptr<graph_launches> launches,
                         std::optional<resumption>& from)
    : stream_(stream),
      launches_(std::move(launches)),
      from_(from),
      tasks_before_(from ? from->tasks_run : 0),
      reached_(from ? from->region : 0),
      next_(reached_) {}

bool kernel_feed::wants_call() {
  const kernel_stream::graph_progress seen = stream_.progress();
  if (seen.lists_left > in_flight_.size()) return false;  // the opening has not run, so that is an earlier replay's
  for (; in_flight_.size() > seen.lists_left; in_flight_.pop_front()) {
    if (const auto began = std::exchange(oldest_began_, std::nullopt))
      note_time(in_flight_.front(), clock::now() - *began);
  }
  tasks_ = seen.tasks_run;
  next_ = reached_ = region_of(seen.turn);
  if (!oldest_began_ && !in_flight_.empty() && in_flight_.front() == reached_) oldest_began_ = clock::now();
  if (std::ranges::find(in_flight_, next_) == in_flight_.end()) return true;
  next_ = launches_->regions[in_flight_.back()].likely_next;
  return in_flight_.size() < tuning::lists_in_flight && next_ != last_region();
}

void kernel_feed::enqueue_more() {
  graph_launches::of_region& lists = launches_->regions[next_];
  repeats_ = std::exchange(previous_, next_) == next_ ? std::min(repeats_ + 1, tuning::single_iterations + 1) : 1;
  launch_list& list =
      repeats_ > tuning::single_iterations && !lists.repeated.launches.empty() ? lists.repeated : lists.once;
  if (!list.launches.empty()) stream_.enqueue(list);
  in_flight_.push_back(next_);
  ++lists_enqueued_;
  is_complete_ = next_ == last_region();
  if (is_complete_) tasks_ += lists.tasks;
  if (is_complete_ || (in_flight_.size() == 1 && next_ == reached_)) oldest_began_ = clock::now();
}

// The first list after a start is no guess, so a replay advances each time that it has a stream.
bool kernel_feed::may_give_way() const {
  return lists_enqueued_ >= tuning::lists_before_giving_way && next_ != last_region();
}

void kernel_feed::suspend() {
  const kernel_stream::graph_progress last = stream_.progress();
  from_ = {region_of(last.turn), tasks_before_ + last.tasks_run};
}

// A replay may have waited in its stream for earlier tasks.
void kernel_feed::note_end(clock::duration whole_replay) {
  if (is_complete_ && oldest_began_) note_time(last_region(), std::min(whole_replay, clock::now() - *oldest_began_));
}

void kernel_feed::note_time(std::size_t region, clock::duration of_list) {
  graph_launches::of_region& lists = launches_->regions[region];
  lists.once.is_quick = lists.repeated.is_quick =
      of_list < tuning::quick_list_time + static_cast<int>(lists.once.launches.size()) * tuning::quick_launch_time;
}

}  // namespace tandem::detail
