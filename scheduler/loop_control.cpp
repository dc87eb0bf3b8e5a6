#include "scheduler/engine.hpp"
#include "scheduler/execute.hpp"
#include "scheduler/submit.hpp"
#include "scheduler/wait.hpp"

#include <tandem/detail/loop_control.hpp>

namespace tandem::detail {
namespace {

std::int64_t nanoseconds_now() { return clock::now().time_since_epoch() / 1ns; }

// The size that would have taken `wanted`, but at most eight times the last: early iterations may be the cheap ones.
std::size_t rescaled(std::size_t size, std::int64_t took, clock::duration wanted) {
  const double factor = std::min(8.0, static_cast<double>(wanted / 1ns) / static_cast<double>(took + 1));
  return static_cast<std::size_t>(std::clamp(static_cast<double>(size) * factor, 1.0, 1e18));
}

}  // namespace

loop_control::loop_control(std::size_t iterations)
    : scheduler_(this_worker->owner),
      loop_(*enclosing_task()),
      where_(loop_.where),
      largest_grain_(std::max<std::size_t>(1, iterations / (std::size_t{8} * scheduler_.threads.limit()))),
      unclaimed_(iterations),
      unclaimed_range_{0, iterations},
      begun_(nanoseconds_now()) {}

loop_control::~loop_control() {
  const bool on_device = device_.piece != 0 || where_ == placement::gpu;
  const bool on_cores = cores_.piece != 0 || !on_device;
  if (on_cores) this_worker->tasks_run.add();
  if (on_device) scheduler_.loops_on_gpu.fetch_add(1, relaxed);
  if (tracer* const trace = scheduler_.trace.get()) {
    const clock::time_point begun(begun_ * 1ns);
    if (on_cores) trace->add(loop_, "cpu", static_cast<unsigned>(gettid()), begun);
    if (on_device) trace->add(loop_, scheduler_.device.if_ready()->trace_name(), 0, begun);
  }
}

index_range loop_control::next_piece(placement side) {
  const bool for_device = side == placement::gpu;
  pace& mine = for_device ? device_ : cores_;
  std::size_t least = std::size_t{4} * scheduler_.threads.limit();
  if (for_device) {
    const device_description& device = scheduler_.device.if_ready()->description();
    least = std::size_t{device.workers} * device.team_size;
  }
  const std::int64_t now = nanoseconds_now();
  std::size_t wanted = std::max(least, rescaled(mine.piece, now - mine.begun, tuning::piece_time));
  if (where_ == placement::cpu) wanted = ~std::size_t{0};

  std::size_t left = unclaimed_.load(relaxed);
  std::size_t size = 0;
  do {
    if (left == 0 || stopped()) return {0, 0};
    // Leave the other side half, unless so little is left that cutting it up costs more than it saves.
    const bool shared = where_ == placement::anywhere && (for_device || left > least);
    size = std::min(wanted, shared ? left / 2 : left);
    if (size == 0 || (shared && for_device && mine.piece != 0 && size < least)) return {0, 0};
  } while (!unclaimed_.compare_exchange_weak(left, left - size, relaxed));

  mine = {size, now};
  if (for_device) return {unclaimed_range_.end -= size, unclaimed_range_.end + size};
  unclaimed_range_.begin += size;
  return {unclaimed_range_.begin - size, unclaimed_range_.begin};
}

std::size_t loop_control::share_in_launch(index_range piece) const {
  const device_description& device = scheduler_.device.if_ready()->description();
  const std::size_t threads = std::size_t{device.teams_in_launch} * device.team_size;
  if (piece.size() < tuning::launch_rounds * device.workers * device.team_size) return 0;
  return (piece.size() + threads - 1) / threads * device.team_size;
}

void loop_control::launch(task_record& part, std::size_t teams) {
  const std::unique_ptr<task_record, void (*)(task_record*)> owner(&part, [](task_record* used) { discard(*used); });
  batch plan;
  plan.reset(nullptr, {gpu::payload_bytes, 1, 1});
  plan.add(part, scheduler_.device.agent_for(part).entry_of(*part.kind->gpu), 0, true, scheduler_.memory->space);
  std::vector<gpu::step> encoded(plan.encoded_bytes() / sizeof(gpu::step));
  plan.encode(reinterpret_cast<unsigned char*>(encoded.data()));

  const pool::blocked lending(scheduler_.threads, *this_worker);
  const auto why = scheduler_.device.launches().run(std::as_bytes(std::span(encoded)), static_cast<unsigned>(teams),
                                                    part.kind->gpu->heavy);
  if (why) throw failure_of(loop_, *why);
}

std::size_t loop_control::parts_in(index_range piece) const {
  const device_description& device = scheduler_.device.if_ready()->description();
  return std::min<std::size_t>((piece.size() + device.team_size - 1) / device.team_size, device.workers);
}

void loop_control::submit_part(task_record& part) {
  part.where = placement::gpu;
  if (loop_.name != nullptr) give_name(part, *loop_.name);
  submit_child(scheduler_, part);
}

void loop_control::await_parts() {
  await_children(*this_worker);
  const std::vector<failure_ref> failures = this_worker->children->errors.take_undelivered();
  if (!failures.empty()) std::rethrow_exception(failures.front()->cause());
}

void loop_control::run_chunk(std::size_t iterations, callback chunk) {
  const std::int64_t begun = nanoseconds_now();
  bool had_children = false;
  try {
    had_children = run_in_own_scope(*this_worker, chunk);
  } catch (...) {
    stop();
    throw;
  }
  // An iteration that submits tasks is a scope of its own, and so a chunk of its own.
  const std::size_t fitting = had_children ? 1 : rescaled(iterations, nanoseconds_now() - begun, tuning::chunk_time);
  const std::size_t next = std::min(fitting, largest_grain_);
  if (const std::size_t current = grain(); next >= 2 * current || 2 * next <= current) grain_.store(next, relaxed);
}

}  // namespace tandem::detail
