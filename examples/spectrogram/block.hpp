// The memory for one stretch of a recording, and the tasks that work on it.
#pragma once

#include "spectrogram/filter_bank.hpp"
#include "spectrogram/recording.hpp"

#include <vector>

namespace spectrogram {

// The signal at every level, with margins for the windows that reach past both ends, and the power of every band.
class block {
 public:
  // Long enough that computing a filter's taps is the lesser part of its task.
  static constexpr std::size_t default_columns = 256;

  // Borrows the runtime and the bank. With memory::device the filters read a copy of the signal on the GPU, so they
  // can run only there, but the signal crosses the bus once instead of once for each band.
  block(tandem::runtime& rt, const filter_bank& bank, tandem::memory filters_read = tandem::memory::shared,
        std::size_t columns = default_columns);

  // Reads the stretch that follows `previous`, or the first if that is null. Returns how many frames it took.
  std::size_t fill(const source& read, const block* previous);

  // Derives each level from the one before, and puts it where the filters read it.
  void submit_levels();

  // One task for each band, over the first `columns` columns, of which there must be at least one.
  template <class Policy>
  void submit_filters(const Policy& where, std::size_t columns) {
    const std::vector<band>& bands = bank_->bands();
    for (std::size_t i = 0; i < bands.size(); ++i) {
      rt_->submit(where, bands[i].filter, signal_for(bands[i], columns), power_.slice(i * columns, columns));
    }
  }

  // What a band's filter reads.
  tandem::slice<const quad> signal_for(const band& which, std::size_t columns) const;

  // What the filters write: a row of `columns` values for each band.
  tandem::slice<const float> power(std::size_t columns) const {
    return power_.slice(0, bank_->bands().size() * columns);
  }

 private:
  struct level {
    std::size_t margin = 0;  // in quads, at each end
    tandem::buffer<quad> signal;
    tandem::buffer<quad> device_copy;  // empty when the filters read the signal in place
  };

  tandem::runtime* rt_;
  const filter_bank* bank_;
  std::vector<level> levels_;
  tandem::buffer<float> power_;
};

}  // namespace spectrogram
