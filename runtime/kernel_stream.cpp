#include "runtime/kernel_stream.hpp"

#include "runtime/lease_keeper.hpp"

#include <climits>

namespace tandem::detail {

gpu::lease kernel_stream::common_terms() {
  if (!host_memory_) host_memory_ = own_shared(memory_, sizeof(host_part), gpu::line_bytes);
  if (!device_memory_) device_memory_ = allocate_private(device_, sizeof(device_part));
  gpu::lease terms = usual_terms(device_.description());
  terms.launch.control = &on_device().control;
  terms.launch.news = &host().news;
  terms.launch.partials = on_device().partials;
  terms.launch.duration = terms.duration;
  return terms;
}

gpu::word kernel_stream::entry_of(const gpu_kind& kind) {
  if (const auto found = entries_.find(&kind); found != entries_.end()) return found->second;
  return entries_[&kind] = device_.entry_address(kind);
}

bool kernel_stream::has_own_kernel(const gpu_kind& kind, shape blocks) const {
  if (kind.grid != nullptr && kind.grid->has_one_pass && blocks.blocks != blocks.pieces) return false;
  return kind.launch_symbol != nullptr && !device_.description().runs_host_code;
}

std::size_t kernel_stream::bytes_apart(const gpu_kind& kind, shape blocks) const {
  const bool fit = kind.args_size <= sizeof(gpu::launch_args) && kind.alignment <= alignof(gpu::launch_args);
  if (fit && has_own_kernel(kind, blocks)) return 0;
  return gpu::round_up(kind.args_size + 1, std::max(kind.alignment, gpu::args_alignment));
}

planned_launch kernel_stream::plan(const gpu_kind& kind, shape blocks, const void* args_apart) {
  planned_launch planned{.terms = common_terms()};
  gpu::launch_terms& terms = planned.terms.launch;
  planned.terms.workers = terms.blocks = blocks.blocks;
  terms.threads = blocks.threads;
  terms.folds = blocks.folds;
  terms.cancellable = blocks.cancellable;
  terms.follows_short_kernel = blocks.follows_short_kernel;
  // Blocks that start after others have ended should still stop if one of those has failed.
  terms.has_turn = blocks.is_first && !blocks.cancellable && blocks.blocks <= device_.description().blocks_at_once;
  terms.checks_turn_early = terms.has_turn;
  terms.is_team = kind.is_team();
  terms.team_memory = static_cast<unsigned>(kind.team_memory);
  terms.args = args_apart;

  // Of the types' own kernels, only a heavy one's looks for its arguments elsewhere.
  const std::size_t bytes = bytes_apart(kind, blocks);
  if (bytes != 0 && (!has_own_kernel(kind, blocks) || kind.device_symbol != nullptr)) {
    terms.entry = entry_of(kind);
    terms.args_bytes = kind.alignment <= gpu::args_alignment
                           ? static_cast<unsigned>(std::min<std::size_t>(bytes, UINT_MAX))
                           : UINT_MAX;
    return planned;
  }
  planned.kernel = kind.launch_symbol();
  if (blocks.folds && !kind.grid->takes_team && !kind.grid->has_one_pass) {
    // Every block ends with a fence and a count, so each takes several chunks rather than make way for another.
    const unsigned waves = (terms.blocks - 1) / stream_->blocks_at_once(planned.kernel, terms) + 1;
    terms.blocks = (terms.blocks - 1) / waves + 1;
  }
  return planned;
}

// Gives a launch its number, and the memory that goes with that.
kernel_stream::launched kernel_stream::number(gpu::launch_terms& terms, std::size_t args_bytes,
                                              std::size_t result_bytes, std::size_t alignment) {
  const bool result_fits = result_bytes <= gpu::line_bytes && alignment <= gpu::line_bytes;
  launched made;
  made.number = terms.number = ++launches_;
  if (args_bytes != 0 || !result_fits)
    made.memory = own_shared(memory_, args_bytes + result_bytes, std::max(alignment, gpu::args_alignment));
  if (args_bytes != 0) terms.args = made.memory.get();
  if (result_fits) {
    made.result = host().values.each[made.number % most_in_flight];
    made.result_on_device = on_device().values.each[made.number % most_in_flight];
    terms.result_copy = static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(made.result_on_device) -
                                                    reinterpret_cast<std::uintptr_t>(made.result));
  } else {
    made.result = static_cast<char*>(made.memory.get()) + args_bytes;
  }
  return made;
}

kernel_stream::launched kernel_stream::launch(const gpu_kind& kind, shape blocks,
                                              const std::function<void(void* args, void* result)>& pack) {
  planned_launch planned = plan(kind, blocks, nullptr);
  const std::size_t args_bytes = bytes_apart(kind, blocks);
  launched made = number(planned.terms.launch, args_bytes, kind.result_size, kind.alignment);
  made.reports = blocks.folds;
  if (blocks.timed) planned.terms.launch.clocks = made.clocks = host().clocks[made.number % most_in_flight];
  pack(args_bytes != 0 ? made.memory.get() : planned.args.bytes, made.result);
  stream_->enqueue_one(planned);
  return made;
}

planned_launch kernel_stream::plan_steps(const void* steps, std::size_t bytes, bool cancellable) {
  planned_launch planned{.terms = common_terms()};
  gpu::launch_terms& terms = planned.terms.launch;
  planned.terms.workers = terms.blocks = 1;
  terms.threads = threads_for_steps(device_.description());
  terms.role = gpu::launch_role::graph_steps;
  terms.cancellable = cancellable;
  terms.args = steps;
  terms.args_bytes = static_cast<unsigned>(bytes);
  return planned;
}

kernel_stream::launched kernel_stream::open_graph(const gpu::graph_opening& opening) {
  planned_launch planned = plan_steps(nullptr, sizeof opening, false);
  planned.terms.launch.role = gpu::launch_role::opens_graph;
  launched made = number(planned.terms.launch, sizeof opening, 0, alignof(gpu::graph_opening));
  ::new (made.memory.get()) gpu::graph_opening(opening);
  stream_->enqueue_one(planned);
  if (opening.turn != 0) ++lists_;
  return made;
}

void kernel_stream::enqueue(launch_list& list) {
  stream_->enqueue_all(list);
  if (list.launches.back().terms.launch.role == gpu::launch_role::ends_list) ++lists_;
}

kernel_stream::graph_progress kernel_stream::progress() const {
  // Pairs with the release in report_course().
  const auto course = gpu::stream_course::from(std::atomic_ref(host().news.course).load(acquire));
  return {gpu::stream_course::wrapped(lists_ - course.lists_run), course.turn,
          std::atomic_ref(host().news.graph_tasks).load(relaxed)};
}

std::optional<gpu::word> kernel_stream::failed_launch() const {
  // Pairs with the release in take_note().
  const gpu::word number = host_memory_ ? std::atomic_ref(host().news.failed_launch).load(acquire) : 0;
  return number != 0 ? std::optional(number) : std::nullopt;
}

bool kernel_stream::has_result(gpu::word number) const {
  return number != 0 && std::atomic_ref(host().news.last_reduction).load(acquire) == number;  // pairs with run_launch()
}

void kernel_stream::cancel() { device_.store(on_device().control.turn, gpu::launch_control::stopped); }

std::optional<kernel_stream::failure> kernel_stream::reset() {
  if (!device_memory_) return std::nullopt;
  const gpu::launch_control cleared{};
  device_.copy(&on_device().control, &cleared, sizeof cleared);
  lists_ = 0;
  const gpu::launch_news failed = std::exchange(host().news, {});
  if (failed.failed_launch == 0) return std::nullopt;
  return failure{failed.failed_launch, failed.note.text, failed.place};
}

std::optional<kernel_stream::failure> kernel_stream::wait() {
  stream_->wait();
  return failed_launch() ? reset() : std::nullopt;
}

kernel_stream_pool::loan::loan(kernel_stream_pool& pool) : pool_(pool) {
  const std::lock_guard lock(pool.mutex_);
  if (pool.unused_.empty()) pool.unused_.emplace_back(pool.device_, pool.memory_, false);
  stream_.splice(stream_.end(), pool.unused_, pool.unused_.begin());
}

kernel_stream_pool::loan::~loan() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.unused_.splice(pool_.unused_.begin(), stream_);
}

}  // namespace tandem::detail
