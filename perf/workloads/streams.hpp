// The stages of the pipeline rows, which every system arranges in its own way.
#pragma once

#include "harness/sampling.hpp"
#include "workloads/arithmetic.hpp"

#include <optional>
#include <span>

namespace bench {

// Three stages on the cores: serial, parallel, serial. Each does `rounds` of work on a word.
class word_stream {
 public:
  word_stream(word items, word rounds) : items_(items), rounds_(rounds) {}

  std::optional<word> produce() { return next_ != items_ ? std::optional(churn(++next_, rounds_)) : std::nullopt; }
  word transform(word item) const { return churn(item + 1, rounds_); }
  void consume(word item) { hash_ = 31 * hash_ + churn(item, rounds_); }

  word hash() const { return hash_; }

 private:
  alignas(64) const word items_;
  const word rounds_;
  alignas(64) word next_ = 0;
  alignas(64) word hash_ = 0;
};

inline std::size_t items_in_flight(const setting& given) { return std::size_t{4} * given.threads; }

// `run(stream)` takes all its items through the three stages.
template <class Run>
figures time_pipeline(const setting& given, Run run) {
  const auto time = [&](word items, word rounds, const char* variant) {
    word_stream serial(items, rounds);
    while (const std::optional<word> item = serial.produce()) serial.consume(serial.transform(*item));
    const auto once = [&] {
      word_stream stream(items, rounds);
      const double seconds = seconds_each(items, [&] { run(stream); });
      expect(stream.hash() == serial.hash(), "an item was lost, changed or out of order");
      return seconds * nano;
    };
    return sample(given, once).median(variant);
  };
  return {time(given.quick ? 1000 : 100'000, 0, "empty stages"),
          time(given.quick ? 100 : 10'000, 800, "800 rounds a stage")};
}

inline constexpr std::size_t block_samples = 256, blocks_in_flight = 256;

TANDEM_FN inline float shape_sample(float sample) { return 3 * sample + 1; }

// The two stages on the cores around a GPU's. With an interval, blocks are made at that pace and their latency is kept.
class block_stream {
 public:
  explicit block_stream(std::size_t blocks, double interval = 0)
      : blocks_(blocks), interval_(interval), latencies_(interval != 0 ? blocks : 0) {}

  std::size_t blocks() const { return blocks_; }

  bool produce(std::span<float> block) {
    if (made_ == blocks_) return false;
    while (interval_ != 0 && watch_.seconds() < due(made_)) {}
    const float first = first_sample(made_++);
    for (int i = 0; i < int{block_samples}; ++i) block.data()[i] = first + static_cast<float>(i);
    return true;
  }

  void consume(std::span<const float> block) {
    const float first = first_sample(consumed_);
    int wrong = 0;
    for (int i = 0; i < int{block_samples}; ++i)
      wrong += block.data()[i] != shape_sample(first + static_cast<float>(i)) ? 1 : 0;
    wrong_ += wrong;
    if (interval_ != 0) latencies_[consumed_] = (watch_.seconds() - due(consumed_)) * micro;
    ++consumed_;
  }

  void check() const { expect(consumed_ == blocks_ && wrong_ == 0, "a block was lost, wrong or out of order"); }
  const std::vector<double>& latencies() const { return latencies_; }

 private:
  static float first_sample(std::size_t block) { return static_cast<float>(block % 65'521); }
  // The first leaves a system time to set itself up.
  double due(std::size_t block) const { return 0.002 + interval_ * static_cast<double>(block); }

  alignas(64) const std::size_t blocks_;
  const double interval_;
  std::vector<double> latencies_;
  const stopwatch watch_;
  alignas(64) std::size_t made_ = 0;
  alignas(64) std::size_t consumed_ = 0;
  long wrong_ = 0;
};

// `run(stream)` has each block produced, shaped on the GPU, and consumed in order.
template <class Run>
figures time_gpu_pipeline(const setting& given, Run run) {
  const auto flat_out = [&] {
    block_stream stream(given.size(30'000, 100));
    const double seconds = seconds_each(stream.blocks(), [&] { run(stream); });
    stream.check();
    return seconds * micro;
  };
  figures found{sample(given, flat_out, {.least = 7}).median("a block, flat out")};

  // About a half and three quarters of what launches can carry.
  for (const int thousands : {100, 150}) {
    std::vector<double> medians;
    const auto paced = [&] {
      block_stream stream(given.size(20'000, 100), 1e-3 / thousands);
      run(stream);
      stream.check();
      const samples latencies(stream.latencies());
      medians.push_back(latencies.median().value);
      return latencies.quantile(0.99, {}).value;
    };
    const std::string load = " latency at " + std::to_string(thousands) + ",000 blocks/s";
    const figure worst = sample(given, paced, {.least = 7}).median("p99" + load);
    found.push_back(samples(medians).median("p50" + load));
    found.push_back(worst);
  }
  return found;
}

}  // namespace bench
