#include "spectrogram/block.hpp"
#include "systems/tandem_gpu.hpp"
#include "workloads/spectrogram.hpp"

#include <algorithm>

namespace bench {
namespace {

using spectrogram::quad;

struct arrays {
  tandem::buffer<quad> signal;
  tandem::buffer<float> power;

  arrays(tandem::runtime& rt, const filtering& work, tandem::memory kind)
      : signal(rt.alloc<quad>(work.signal_size(), kind)), power(rt.alloc<float>(work.power_size(), kind)) {}
};

// One task for each block and band, as in the example.
void submit_filters(tandem::runtime& rt, const filtering& work, std::size_t first_band, std::size_t end_band,
                    arrays& data) {
  constexpr std::size_t block_columns = spectrogram::block::default_columns;
  for (std::size_t first = 0; first < work.columns(); first += block_columns) {
    const std::size_t columns = std::min(block_columns, work.columns() - first);
    for (std::size_t row = first_band; row < end_band; ++row) {
      const spectrogram::band& band = work.bands()[row];
      rt.submit(tandem::on_gpu, band.filter,
                data.signal.slice(work.window_start(band, first), band.filter.extent(columns)),
                data.power.slice(row * work.columns() + first, columns));
    }
  }
}

// What the example does: the GPU reads and writes shared memory across the bus.
figures in_place(const setting& given) {
  const auto rt = start_gpu(given);
  const filtering work(given);
  arrays shared(*rt, work, tandem::memory::shared);
  return work.time(given, shared.signal, shared.power, [&] {
    return seconds_of([&] {
      submit_filters(*rt, work, 0, work.bands().size(), shared);
      rt->wait();
    });
  });
}

// Each level crosses the bus once, while the one before it is filtered.
figures copied(const setting& given) {
  const auto rt = start_gpu(given);
  const filtering work(given);
  arrays shared(*rt, work, tandem::memory::shared);
  arrays device(*rt, work, tandem::memory::device);
  return work.time(given, shared.signal, shared.power, [&] {
    rt->copy(shared.power, device.power).get();  // the poison
    const stopwatch watch;
    for (std::size_t first = 0, end = 0; first < work.bands().size(); first = end) {
      const unsigned level = work.bands()[first].level;
      while (end < work.bands().size() && work.bands()[end].level == level) ++end;
      const filtering::stretch signal = work.level(level);
      rt->copy(shared.signal.slice(signal.first, signal.count), device.signal.slice(signal.first, signal.count));
      submit_filters(*rt, work, first, end, device);
    }
    rt->copy(device.power, shared.power);
    rt->wait();
    return watch.seconds();
  });
}

// The same tasks as in place, and the runtime copies the signal. The power is written once, so a cache is no use to it.
figures cached(const setting& given) {
  const auto rt = start_gpu(given);
  const filtering work(given);
  arrays data(*rt, work, tandem::memory::shared);
  data.signal = rt->alloc<quad>(work.signal_size(), tandem::memory::cached);
  return work.time(given, data.signal, data.power, [&] {
    const double seconds = seconds_of([&] {
      submit_filters(*rt, work, 0, work.bands().size(), data);
      rt->wait();
    });
    rt->wait(data.signal);  // drops the GPU's copy, so that the next sample pays for it too
    return seconds;
  });
}

const enrolment rows("tandem", {{"spectrogram", cached, "cached"},
                                {"spectrogram", in_place, "in place"},
                                {"spectrogram", copied, "copied"}});

}  // namespace
}  // namespace bench
