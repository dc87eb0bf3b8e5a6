#include "scheduler/core/core.hpp"
#include "scheduler/loop/tuning.hpp"

#include <tandem/detail/loop/cores.hpp>

#include <bit>

namespace tandem::detail {
namespace {

std::size_t blocks_in_share(std::size_t iterations, bool costly_results) {
  if (costly_results) return std::min(iterations, tuning::blocks_of_costly_results);
  const std::size_t usual = std::clamp(iterations / tuning::short_block, tuning::fewest_blocks, tuning::usual_blocks);
  return std::min(iterations, std::clamp(iterations / tuning::long_block, usual, tuning::most_blocks));
}

}  // namespace

block_layout::block_layout(std::size_t iterations, bool costly_results)
    : block_layout(iterations, costly_results, std::min<std::size_t>(this_worker->owner.threads.limit(), iterations)) {}

block_layout::block_layout(std::size_t iterations, bool costly_results, std::size_t threads)
    : iterations_(iterations),
      shares_({0, iterations}, threads),
      share_shift_(
          static_cast<unsigned>(std::bit_width(blocks_in_share((iterations - 1) / threads + 1, costly_results)) - 1)),
      even_count_(threads << share_shift_),
      size_(((shares_.longest() - 1) >> share_shift_) + 1) {
  assert(threads <= iterations);
  constexpr std::size_t row = interleaved_fold<double>::count;
  if (size_ >= tuning::short_block) size_ = (size_ + row - 1) / row * row;
  if (!costly_results && threads > 1 && size_ >= 2 * tuning::short_block) {
    while (std::size_t{4} << (2 * tail_levels_) <= size_) ++tail_levels_;
  }
  tail_begin_ = iterations - in_last(tail_levels_ * blocks_in_level);
}

}  // namespace tandem::detail
