#include "scheduler/gpu/stream_lane.hpp"

#include "runtime/lease_keeper.hpp"
#include "scheduler/gpu/grid_plan.hpp"
#include "scheduler/gpu/inbox_list.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "scheduler/task/gpu_links.hpp"
#include "scheduler/task/group_state.hpp"
#include "scheduler/trace/named_range.hpp"
#include "scheduler/trace/trace.hpp"

namespace tandem::detail {

static_assert(2 * tuning::longest_chain <= kernel_stream::most_in_flight);

void* handle_of(const stream_lane& lane) { return lane.stream_->stream().handle(); }
std::shared_ptr<void>& local_of(stream_lane& lane, const void* key) { return lane.locals_[key]; }
device_stream& stream_of(const stream_lane& lane) { return lane.stream_->stream(); }

static bool is_short(task_record& task) {
  const float time = task.costs() != nullptr ? task.costs()->time_on(task_costs::side_of(0)) : 0;
  return time != 0 && time < tuning::short_kernel_ns;
}

void stream_lane::admit(stream_task next) {
  if (is_idle()) begun_ = clock::now();
  retry_on_oom([&] { chain_.push_back({next}); });
  ++unmarked_;
  looks_since_call_ = 0;
  calling_.store(true, relaxed);
}

bool stream_lane::admit_more(bool others_wait) {
  if (!is_feeding()) return false;
  if (stream_->failed_launch()) {
    stopped_ = true;
    return false;
  }
  graph_feed& graph = *chain_.back().graph;
  if (!graph.wants_call()) {
    if (++looks_at_graph_ % tuning::looks_between_fault_checks == 0) stream_->stream().throw_if_failed();
    return false;
  }
  if (others_wait && graph.may_give_way()) {
    stopped_ = true;
    return false;
  }
  calling_.store(true, relaxed);
  return true;
}

void stream_lane::call() {
  enqueue(chain_.back(), false);
  if (chain_.back().has_timer) stream_->stream().stop_timing();
  if (!may_go_unmarked(chain_.back())) mark_last();
}

void stream_lane::enqueue(link& next, bool by_caller) {
  task_record& task = *next.job.task;
  try {
    if (!stream_) stream_.emplace(context_.memory.device(), context_.memory, urgent_);
    if (!by_caller) stream_->stream().make_current();
    if (next.graph) return next.graph->enqueue_more();
    const named_range shown(context_.profiler, task);
    if (context_.trace != nullptr) next.sent_at = clock::now();
    if (task.kind->gpu->is_graph) return start_graph(next);
    if (!task.kind->is_native()) return launch(next, by_caller || is_in_quick_chain());
    enqueue_native(next);
  } catch (...) {
    if (task.kind->gpu->is_graph && stream_) stopped_ = true;  // or the stream might stay at one of the graph's turns
    if (task.kind->gpu->is_copy()) {
      task.where = placement::cpu;  // a core tries again, and says what is lost if that fails too
    } else {
      task.fail_with(std::current_exception());
    }
  }
}

const device_cache* stream_lane::cache_for(const task_record& task) const {
  return task.uses_device_copies ? &context_.cache : nullptr;
}

void stream_lane::enqueue_native(link& next) {
  task_record& task = *next.job.task;
  if (context_.trace != nullptr) {
    stream_->stream().start_timing();
    next.has_timer = true;
  }
  task.kind->gpu->enqueue(task.payload(), *this, cache_for(task));
}

void stream_lane::launch(link& next, bool follows_closely) {
  task_record& task = *next.job.task;
  const gpu_kind& kind = *task.kind->gpu;
  const device_description& device = context_.memory.device().description();
  kernel_stream::shape shape = launch_shape(task, device);
  shape.cancellable = can_be_cancelled(task);
  shape.follows_short_kernel = follows_closely;
  shape.is_first = chain_.size() == 1;
  shape.timed = context_.trace != nullptr;
  const packing how{cache_for(task), this};
  if (shape.blocks > fewer_workers(device) && context_.poller.is_in_use() && refers_to_an_actor(task, how))
    shape.blocks = fewer_workers(device);
  const auto pack = [&](void* args, void* result) { kind.pack(task.payload(), args, result, how); };
  next.launch = stream_->launch(kind, shape, std::cref(pack));
}

void stream_lane::start_graph(link& next) {
  task_record& task = *next.job.task;
  next.graph = streamed_graph_run::of(task).start_in(*stream_, cache_for(task), can_be_cancelled(task));
  next.launch = std::move(next.graph->opening);
  next.graph->enqueue_more();
}

// A task that something else waits for is reported a few short kernels late at most.
bool stream_lane::may_go_unmarked(const link& last) const {
  return last.launch.number != 0 && unmarked_ < tuning::kernels_between_marks && is_short(*last.job.task);
}

void stream_lane::mark_last() {
  if (unmarked_ != 0 && is_feeding()) return;
  if (std::exchange(unmarked_, 0) == 0) return;
  link& last = chain_.back();
  last.marked = true;
  if (!stream_) return;
  if (const std::optional<std::string> refusal = stream_->stream().add_mark()) {
    last.job.task->fail_with(
        retry_on_oom([&] { return std::make_exception_ptr(failure_of(*last.job.task, *refusal)); }));
  }
}

const stream_lane::link* stream_lane::find(const task_record& task) const {
  const auto found =
      std::find_if(chain_.rbegin(), chain_.rend(), [&](const link& each) { return each.job.task == &task; });
  return found != chain_.rend() ? &*found : nullptr;
}

const void* stream_lane::pending_result(task_record& producer) const {
  const link* const found = find(producer);
  return found != nullptr ? found->launch.result_on_device : nullptr;
}

// Another scope's failures are not all in sight, and what is in a stream cannot be recalled.
bool stream_lane::may_follow(task_record& later, const task_record& last) const {
  if (later.kind->gpu == nullptr || &scope_of(later) != &scope_of(last) || later.links() == nullptr) return false;
  if ((!later.takes_stream && !later.links()->may_follow_kernel) || urgency_of(later) != urgency_of(last) ||
      (later.kind->is_native() && !last.kind->is_native()))
    return false;
  return later.slot.load(relaxed) == task_record::not_sent &&
         std::ranges::all_of(later.links()->predecessors(), [&](const weak_task& earlier) {
           const std::uint16_t slot =
               earlier.record().slot.load(acquire);  // pairs with whichever executor handed it back
           if (!earlier.unfinished() || slot == task_record::ran_on_device) return true;
           const link* const here = find(earlier.record());
           return here != nullptr && (here->launch.result_on_device != nullptr || here->launch.number == 0);
         });
}

task_record* stream_lane::claim_follower() {
  if (is_idle() || stopped_ || is_full() || is_feeding()) return nullptr;
  task_record& last = *chain_.back().job.task;
  if ((last.life.load(relaxed) & task_record::has_successors) == 0 || last.has_failed() ||
      last.where != placement::gpu || can_be_cancelled(last) || !last.lock())
    return nullptr;
  task_record* found = nullptr;
  last.successors.for_each([&](edge each) {
    if (found == nullptr && may_follow(each.to(), last)) found = &each.to();
  });
  last.unlock();
  if (found != nullptr && (!is_short(*found) || !may_go_unmarked(chain_.back()))) mark_last();
  return found != nullptr && claim(*found) ? found : nullptr;
}

// A predecessor that failed was logged before it finished. Whether that skips this task is decided the ordinary way.
bool stream_lane::claim(task_record& follower) {
  return context_.core.error_logs_in_use.load(relaxed) == 0 && !follower.has_failed() && follower.add_device_share();
}

bool stream_lane::can_be_left_to_caller() const {
  if (is_calling() || !stream_ || stopped_ || unmarked_ != chain_.size()) return false;
  return is_idle() || (chain_.back().launch.number != 0 && !chain_.back().graph);
}

bool stream_lane::claim_for_caller(task_record& later) {
  if (is_idle() || chain_.size() >= tuning::longest_callers_chain || !is_short(later)) return false;
  task_record& last = *chain_.back().job.task;
  // Only a task that follows this one is sure to be unfinished, and to have a scope still.
  if (later.links() == nullptr || std::ranges::count(later.links()->predecessors(), last.weak()) == 0) return false;
  return may_go_unmarked(chain_.back()) && !can_be_cancelled(last) && may_follow(later, last) && claim(later);
}

void stream_lane::reach_result() {
  unmarked_ = 0;
  note_over(chain_.size());
}

void stream_lane::heed_cancellation() {
  if (is_idle() || chain_.back().launch.number == 0) return;
  task_record& last = *chain_.back().job.task;
  if (last.kind->gpu->grid == nullptr || !is_cancelled(last) || last.has_failed()) return;
  stopped_ = true;
  detail::heed_cancellation(last);
  stream_->cancel();
}

// Learns how many tasks are over.
bool stream_lane::reach_mark() {
  const auto marked = std::ranges::find(chain_, true, &link::marked);
  if (marked == chain_.end()) return false;
  if (stream_) {
    device_stream& stream = stream_->stream();
    const bool has_result = stream_->has_result(marked->launch.number);
    if (!has_result && marked->launch.reports && ++looks_at_result_ % tuning::looks_between_fault_checks != 0)
      return false;
    if (!(has_result ? stream.take_mark_early() : stream.take_mark())) return false;
  }
  note_over(static_cast<std::size_t>(marked - chain_.begin()) + 1);
  return true;
}

// Shares the time since the last mark among them.
void stream_lane::note_over(std::size_t tasks) {
  over_ = tasks;
  span_of_each_ = (clock::now() - begun_) / over_;
  charge_of_each_ = std::exchange(charged_, 0) / static_cast<float>(over_);
}

// Returns whether the kernel ran. The launches after one that failed do nothing, so waiting for them is quick.
bool stream_lane::settle_kernel(link& over) {
  task_record& task = *over.job.task;
  if (!failure_ && stream_->failed_launch().value_or(UINT64_MAX) <= over.launch.number) {
    stopped_ = true;
    failure_ = stream_->wait();
  }
  if (failure_ && failure_->launch < over.launch.number) return false;
  if (failure_ && failure_->launch == over.launch.number && over.graph) {
    graph_run::of(task).fail(task, failure_->place, failure_->why);
  } else if (failure_ && failure_->launch == over.launch.number) {
    task.fail_with(retry_on_oom([&] { return std::make_exception_ptr(failure_of(task, failure_->why)); }));
  }
  return true;
}

// Call before the stream is reset, which forgets how far a graph has come.
stream_lane::finished stream_lane::settle(link& over) {
  task_record& task = *over.job.task;
  if (task.where != placement::gpu || (over.launch.number != 0 && !settle_kernel(over))) return {over.job};
  if (!over.graph) return {.job = over.job, .ran = true, .tasks = task.kind->counted && !task.kind->gpu->is_copy()};
  if (task.has_failed()) return {.job = over.job, .ran = true};
  if (over.graph->is_complete()) return {.job = over.job, .ran = true, .tasks = over.graph->tasks()};
  over.graph->suspend();
  graph_run::of(task).note_suspension(over.sent_at);
  return {.job = over.job, .gave_way = true};
}

std::optional<stream_lane::finished> stream_lane::take_finished() {
  if (over_ == 0 && !reach_mark()) return std::nullopt;
  link& over = chain_.front();
  task_record& task = *over.job.task;
  const finished done = settle(over);
  if (chain_.size() == 1 && stopped_) {
    if (!std::exchange(failure_, std::nullopt)) stream_->reset();
    stopped_ = false;
  }
  const std::optional<clock::duration> took = over.has_timer ? stream_->stream().take_time() : std::nullopt;
  if (done.ran) {
    if (const auto unpack = task.kind->gpu->unpack; unpack != nullptr && !task.has_failed())
      unpack(task.payload(), over.launch.result);
    add_sample(task);
    if (over.graph) over.graph->note_end(span_of_each_);
    if (context_.trace != nullptr) trace_run(over, took);
  }
  begun_ += span_of_each_;
  chain_.pop_front();
  --over_;
  return done;
}

void stream_lane::add_sample(task_record& task) {
  if (task_costs* const costs = task.costs(); costs != nullptr && !task.has_failed()) {
    const float took = std::max(charge_of_each_, tuning::native_call_ns);
    costs->add_sample(task_costs::side_of(0), task_costs::streamed, took, took, begun_ + span_of_each_);
  }
}

// A kernel reads the device's clock itself. Other work ends when the host sees it, and `took` is the device's figure.
void stream_lane::trace_run(const link& over, std::optional<clock::duration> took) {
  execution& traced = over.job.task->extras->traced;
  traced.ended = begun_ + span_of_each_;
  traced.begun = took ? std::max(over.sent_at, traced.ended - *took) : begun_;
  if (gpu::word* const clocks = over.launch.clocks; clocks != nullptr && !over.job.task->has_failed()) {
    const gpu::word begun = clocks[0], ended = std::max(begun, std::atomic_ref(clocks[1]).load(relaxed));
    device_clock& times = context_.trace->clock_of(0);
    times.align({begun, ended, context_.memory.device().description().wall_ticks_per_microsecond}, over.sent_at,
                clock::now());
    traced.begun = times.on_host(begun);
    traced.ended = times.on_host(ended);
  }
  if (over.graph) graph_run::of(*over.job.task).extend(traced);
  traced.device = 0;
  traced.lane = execution::streams;
  traced.place = static_cast<std::uint16_t>(number_);
}

std::vector<stream_task> stream_lane::close() {
  locals_.clear();
  stream_.reset();
  std::vector<stream_task> lost;
  for (const link& each : chain_) retry_on_oom([&] { lost.push_back(each.job); });
  chain_.clear();
  over_ = unmarked_ = 0;
  return lost;
}

}  // namespace tandem::detail
