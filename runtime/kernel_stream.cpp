#include "runtime/kernel_stream.hpp"

#include "runtime/lease_keeper.hpp"

#include <climits>

namespace tandem::detail {

gpu::lease kernel_stream::next_terms() {
  if (!host_memory_) host_memory_ = own_shared(memory_, sizeof(host_part), gpu::line_bytes);
  if (!device_memory_) device_memory_ = allocate_private(device_, sizeof(device_part));
  gpu::lease terms = usual_terms(device_.description());
  terms.launch.control = &on_device().control;
  terms.launch.news = &host().news;
  terms.launch.partials = on_device().partials;
  terms.launch.number = ++launches_;
  terms.launch.duration = terms.duration;
  return terms;
}

gpu::word kernel_stream::entry_of(const gpu_kind& kind) {
  if (const auto found = entries_.find(&kind); found != entries_.end()) return found->second;
  return entries_[&kind] = device_.entry_address(kind);
}

kernel_stream::launched kernel_stream::launch(const gpu_kind& kind, shape blocks,
                                              const std::function<void(void* args, void* result)>& pack) {
  gpu::lease whole = next_terms();
  gpu::launch_terms& terms = whole.launch;
  whole.workers = terms.blocks = blocks.blocks;
  terms.threads = blocks.threads;
  terms.folds = blocks.folds;
  terms.cancellable = blocks.cancellable;
  terms.follows_short_kernel = blocks.follows_short_kernel;
  terms.is_team = kind.is_team();
  terms.team_memory = static_cast<unsigned>(kind.team_memory);

  const bool args_fit = kind.args_size <= sizeof(gpu::launch_args) && kind.alignment <= alignof(gpu::launch_args);
  const bool has_own_kernel = kind.launch_symbol != nullptr && !device_.description().runs_host_code &&
                              (args_fit || kind.device_symbol == nullptr);
  const bool result_fits = kind.result_size <= gpu::line_bytes && kind.alignment <= gpu::line_bytes;
  const std::size_t alignment = std::max(kind.alignment, gpu::args_alignment);
  const std::size_t args_bytes = has_own_kernel && args_fit ? 0 : gpu::round_up(kind.args_size + 1, alignment);

  launched made;
  made.number = terms.number;
  if (blocks.timed) terms.clocks = made.clocks = host().clocks[made.number % most_in_flight];
  if (args_bytes != 0 || !result_fits) made.memory = own_shared(memory_, args_bytes + kind.result_size, alignment);
  if (result_fits) {
    made.result = host().values.each[made.number % most_in_flight];
    made.result_on_device = on_device().values.each[made.number % most_in_flight];
    terms.result_copy = static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(made.result_on_device) -
                                                    reinterpret_cast<std::uintptr_t>(made.result));
  } else {
    made.result = static_cast<char*>(made.memory.get()) + args_bytes;
  }

  gpu::launch_args in_parameter{};
  if (args_bytes != 0) terms.args = made.memory.get();
  pack(args_bytes != 0 ? made.memory.get() : in_parameter.bytes, made.result);
  if (has_own_kernel) {
    if (blocks.folds && !kind.grid->takes_team) {
      // Every block ends with a fence and a count, so each takes several chunks rather than make way for another.
      const unsigned waves = (terms.blocks - 1) / stream_->blocks_at_once(kind.launch_symbol(), terms) + 1;
      terms.blocks = (terms.blocks - 1) / waves + 1;
    }
    stream_->launch(kind.launch_symbol(), terms, in_parameter);
  } else {
    terms.entry = entry_of(kind);
    terms.args_bytes = alignment == gpu::args_alignment
                           ? static_cast<unsigned>(std::min<std::size_t>(args_bytes, UINT_MAX))
                           : UINT_MAX;
    stream_->launch(whole);
  }
  return made;
}

std::optional<gpu::word> kernel_stream::failed_launch() const {
  // Pairs with the release in take_note().
  const gpu::word number = host_memory_ ? std::atomic_ref(host().news.failed_launch).load(acquire) : 0;
  return number != 0 ? std::optional(number) : std::nullopt;
}

bool kernel_stream::has_result(gpu::word number) const {
  return number != 0 && std::atomic_ref(host().news.last_reduction).load(acquire) == number;  // pairs with run_launch()
}

void kernel_stream::cancel() { device_.store(on_device().control.stop, 1); }

std::optional<kernel_stream::failure> kernel_stream::reset() {
  const gpu::launch_control cleared{};
  device_.copy(&on_device().control, &cleared, sizeof cleared);
  const gpu::launch_news failed = std::exchange(host().news, {});
  if (failed.failed_launch == 0) return std::nullopt;
  return failure{failed.failed_launch, failed.note.text};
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
