// One thread fills blocks and launches, and another consumes. Blocks stay in mapped memory, and a kernel raises a flag
// there, so a block costs one call to the driver: no copy and no event.
#include "systems/cuda.hpp"
#include "workloads/streams.hpp"

#include <array>
#include <atomic>
#include <thread>

namespace bench {
namespace {

struct alignas(128) block_in_flight {
  float samples[block_samples];
  alignas(128) unsigned shaped;  // the number of the latest block, from 1
};

__global__ void shape_block(block_in_flight* block, unsigned number) {
  block->samples[threadIdx.x] = shape_sample(block->samples[threadIdx.x]);
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence_system();
  *static_cast<volatile unsigned*>(&block->shaped) = number;
}

figures launch_a_block(const setting& given) {
  const std::array<cuda::stream, 4> queues;
  const cuda::pinned_array<block_in_flight> ring(blocks_in_flight);
  const auto place_of = [&](unsigned number) -> block_in_flight& { return ring.data()[number % blocks_in_flight]; };

  return time_gpu_pipeline(given, [&](block_stream& stream) {
    for (unsigned each = 0; each < blocks_in_flight; ++each) place_of(each).shaped = 0;
    alignas(64) std::atomic<unsigned> consumed = 0;
    const std::jthread consumer([&](const std::stop_token& failed) {
      for (unsigned number = 1; number <= stream.blocks(); ++number) {
        while (std::atomic_ref(place_of(number).shaped).load(std::memory_order_acquire) != number) {
          if (failed.stop_requested()) return;
        }
        stream.consume(place_of(number).samples);
        consumed.store(number, std::memory_order_release);
      }
    });
    for (unsigned number = 1; number <= stream.blocks(); ++number) {
      while (number - consumed.load(std::memory_order_acquire) > blocks_in_flight) {}
      stream.produce(place_of(number).samples);
      shape_block<<<1, block_samples, 0, queues[number % queues.size()]>>>(&place_of(number), number);
    }
    cuda::check_launch();
    for (const cuda::stream& each : queues) each.wait();
    while (consumed.load() != stream.blocks()) {}
  });
}

const enrolment pipeline_rows("cuda-streams", {{"gpu_pipeline", launch_a_block}});

}  // namespace
}  // namespace bench
