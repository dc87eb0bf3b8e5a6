#include "common/command.hpp"
#include "common/placement.hpp"
#include "live_filter/convolution.hpp"
#include "live_filter/latencies.hpp"

#include <tandem/actor.hpp>
#include <tandem/pipeline.hpp>

#include <numeric>
#include <thread>

namespace live_filter {
namespace {

using clock = std::chrono::steady_clock;

constexpr std::size_t blocks_a_second = sample_rate / block_frames, blocks_between_changes = 30;

// How long this many blocks take to play.
std::chrono::nanoseconds duration_of(std::size_t blocks) {
  return std::chrono::nanoseconds(blocks * 1'000'000'000 / blocks_a_second);
}

struct set_gain {
  std::size_t channel;
  float gain;
};

// An actor, and so the topic's one writer however many ask for changes.
struct mixer {
  tandem::topic_ref<gains> mix;

  void operator()(set_gain change) const {
    gains next = mix.read().value;
    next.of[change.channel] = change.gain;
    mix.publish(next);
  }
};

// On every channel a full-scale tone of 750 Hz, which is one cycle a block, and a whistle for the filter to remove.
void synthesise(tandem::out<float> block) {
  constexpr float step = 2 * std::numbers::pi_v<float> / block_frames;
  for (std::size_t i = 0; i < block.size(); ++i) {
    const float phase = step * static_cast<float>(i % block_frames);
    block[i] = i < block_frames ? std::sin(phase) + std::sin(24 * phase) : block[i - block_frames];
  }
}

void print_levels(tandem::in<float> block) {
  std::printf("Levels at the end:");
  for (const float* row = block.begin(); row != block.end(); row += block_frames) {
    std::printf(" %.2f", std::sqrt(2 * std::inner_product(row, row + block_frames, row, 0.0) / block_frames));
  }
  std::puts("");
}

template <class Policy>
void play(tandem::runtime& rt, const Policy& where, std::size_t channels, std::size_t blocks) {
  auto response = rt.alloc<float>(taps), past = rt.alloc<float>(channels * (taps - 1));
  design_low_pass(response);
  const tandem::topic<gains> mix(rt);
  const tandem::actor<set_gain> desk(rt, tandem::on_cpu.named("mixer"), mixer{mix.ref()},
                                     {.parked = true, .poll_seconds = 0.1});
  // The first task of a type loads its code, which takes longer than a block lasts.
  auto silence = rt.alloc<float>(channels * block_frames);
  rt.submit(where, convolution{mix.ref()}, silence, response, past).get();

  const clock::time_point start = clock::now();
  const auto capture = [&, next = std::size_t{0}](tandem::out<float> block) mutable {
    if (next == blocks) return false;
    // Each channel in turn is faded to its own level.
    if (const std::size_t channel = next / blocks_between_changes % channels; next % blocks_between_changes == 0) {
      desk.send({channel, static_cast<float>(channel + 1) / static_cast<float>(channels)});
    }
    synthesise(block);
    std::this_thread::sleep_until(start + duration_of(++next));
    return true;
  };
  latencies seen(duration_of(1));
  const auto output = [&, next = std::size_t{0}](tandem::in<float> block) mutable {
    seen.add(clock::now() - start - duration_of(++next));
    if (next == blocks) print_levels(block);
  };

  tandem::pipeline(rt, 8)
      .source(tandem::on_cpu.named("capture"), capture, tandem::new_block(channels * block_frames))
      .serial(where.named("convolve"), convolution{mix.ref()}, response, past)
      .serial(tandem::on_cpu.named("output"), output)
      .run()
      .get();
  example::print_placement(rt);
  seen.print();
}

}  // namespace
}  // namespace live_filter

int main(int count, char** arguments) {
  std::size_t channels = 8, seconds = 5;
  std::string place = "anywhere";
  example::command line("live_filter", "Filters generated audio in real time, in blocks of 64 frames at 48 kHz.");
  line.add_count("--channels", channels, 1, live_filter::most_channels, "How many are filtered");
  line.add_count("--seconds", seconds, 1, 86'400, "For how long");
  line.add_place(place);

  return line.run(count, arguments, [&] {
    tandem::runtime rt;
    if (place != "cpu") rt.wait_for_devices();
    example::with_policy(place, [&](const auto& where) {
      live_filter::play(rt, where, channels, seconds * live_filter::blocks_a_second);
    });
  });
}
