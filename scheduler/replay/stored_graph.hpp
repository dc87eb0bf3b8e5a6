// A recording whose tasks are all for the GPU, laid out in device memory as tandem/gpu/graph_layout.hpp describes.
//
// The image is written in host memory, and the first replay to find it changed copies it to the device. It changes when
// the GPU's copy of a cached buffer has moved.
#pragma once

#include "runtime/address_space.hpp"
#include "scheduler/replay/cached_places.hpp"
#include "scheduler/replay/device_nodes.hpp"

#include <tandem/gpu/graph_layout.hpp>

#include <deque>

namespace tandem::detail {

// Its replays must take turns.
class stored_graph {
 public:
  stored_graph(const std::deque<region>&, std::size_t variable_bytes, cached_places, gpu_queue&, address_space&);

  unsigned useful_workers() const { return useful_workers_; }
  const task_record& task_at(gpu::failure_place) const;

  // The arguments of a replay's packet, but for those that differ in each. The image cannot change under an earlier
  // replay, so unless `is_next` the packet may be one that comes back at once. The caller keeps calls apart.
  gpu::graph_args prepare(const device_cache*, bool is_next) noexcept;

 private:
  // A node's places in the block.
  struct stored_node : device_node {
    std::size_t counter = 0, payload_at = 0, waits_at = 0, partials_at = 0;
  };

  void add_region(const region&, std::vector<device_node>, std::size_t& partials_end);
  void place_image();
  void write_descriptors();
  void write_payloads(const device_cache*) noexcept;
  template <class T>
  T* in_image(std::size_t at) const {
    return reinterpret_cast<T*>(static_cast<unsigned char*>(image_.get()) + (at - image_at_));
  }
  unsigned char* block() const { return static_cast<unsigned char*>(block_.get()); }

  std::vector<stored_node> nodes_;
  std::vector<gpu::graph_region> regions_;
  std::vector<std::size_t> first_nodes_{0};  // of each region, and then the end
  std::size_t counters_at_ = 0, image_at_ = 0, end_ = 0;
  unsigned useful_workers_ = 2;

  cached_places cached_;  // as the image has them
  gpu::word version_ = 1;
  owned_block block_, image_;
};

}  // namespace tandem::detail
