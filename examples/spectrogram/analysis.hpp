// The pipeline: read a block, halve it, filter every band, draw it. It is written as if one step followed another;
// the views let the steps of different blocks overlap.
#pragma once

#include "spectrogram/block.hpp"

#include <algorithm>
#include <deque>

namespace spectrogram {

// Takes the blocks in order, one at a time. `power` has a row of `columns` values for each band.
using sink = std::function<void(std::span<const float> power, std::size_t columns)>;

// Blocks are reused, so memory does not grow with the recording. Eight have filters enough to fill a large GPU.
inline constexpr std::size_t blocks_in_flight = 8;

template <class Policy>
std::size_t submit_analysis(tandem::runtime& rt, const Policy& where, const filter_bank& bank, const source& read,
                            const sink& draw, tandem::memory filters_read) {
  const auto draw_block = [&draw](tandem::in<float> power, std::size_t columns) { draw(power, columns); };

  std::deque<block> ring;
  tandem::task<std::size_t> reading = ring.emplace_back(rt, bank, filters_read).submit_read(read, nullptr);
  tandem::task<void> drawing;
  std::size_t frames = 0;

  for (std::size_t n = 0;; ++n) {
    // Only reading tells where a recording ends: a pipe has no length, and a header may be wrong.
    frames += reading.get();
    const std::size_t columns_done = n * block::default_columns;
    if (columns_done >= bank.columns_in(frames)) return frames;
    const std::size_t columns = std::min(bank.columns_in(frames) - columns_done, block::default_columns);

    if (ring.size() < blocks_in_flight) ring.emplace_back(rt, bank, filters_read);
    block& current = ring[n % blocks_in_flight];
    reading = ring[(n + 1) % blocks_in_flight].submit_read(read, &current);
    current.submit_levels();
    current.submit_filters(where, columns);
    drawing = rt.submit(tandem::on_cpu.named("draw").after(drawing), draw_block, current.power(columns), columns);
  }
}

// Runs the filters under the policy `where` and everything else on the cores. Returns how many frames there were.
template <class Policy>
std::size_t analyse(tandem::runtime& rt, const Policy& where, const filter_bank& bank, const source& read,
                    const sink& draw, tandem::memory filters_read = tandem::memory::shared) {
  try {
    const std::size_t frames = submit_analysis(rt, where.named("filter"), bank, read, draw, filters_read);
    rt.wait();
    return frames;
  } catch (...) {
    rt.wait();  // tasks still borrow `read` and `draw`
    throw;
  }
}

}  // namespace spectrogram
