// A stream of a device, with the memory that Tandem's own kernels need in it: for results, failures and reductions.
//
// Invariant: once a launch has failed or been cancelled, later ones do nothing until reset().
#pragma once

#include "runtime/address_space.hpp"

#include <tandem/gpu/graph_layout.hpp>
#include <tandem/gpu/grid.hpp>

#include <functional>
#include <list>
#include <mutex>
#include <unordered_map>

namespace tandem::detail {

// How many one-thread tasks a launch of a graph runs side by side.
inline unsigned threads_for_steps(const device_description& device) {
  return std::min(device.warp_size, device.team_size);
}

// For one thread at a time. Members throw tandem::error once the device has failed.
class kernel_stream {
 public:
  // How many launches may be unfinished, or have a result that an unfinished one will read.
  static constexpr std::size_t most_in_flight = 128;

  struct shape {
    unsigned blocks = 1, threads = 1;
    unsigned pieces = 0;  // of a reduction, if each chunk is one
    bool folds = false;
    bool cancellable = false;
    bool follows_short_kernel = false;
    bool is_first = false;  // every launch before it is known to have succeeded
    bool timed = false;
  };

  // What must be kept until a launch is over.
  struct launched {
    gpu::word number = 0;
    bool reports = false;  // through has_result()
    void* result = nullptr;
    const void* result_on_device = nullptr;  // null if it is too large to have a copy there
    gpu::word* clocks = nullptr;             // of a timed launch: machine::wall() at its start and its end
    owned_block memory;
  };

  struct failure {
    gpu::word launch;
    std::string why;
    gpu::failure_place place{};  // if that launch opened a graph
  };

  kernel_stream(backend& device, address_space& memory, bool urgent)
      : device_(device), memory_(memory), stream_(device.open_stream(urgent)) {}

  device_stream& stream() const { return *stream_; }

  // Enqueues one task or grid, whose arguments pack(args, result) writes.
  launched launch(const gpu_kind&, shape, const std::function<void(void* args, void* result)>& pack);

  // These five are for a graph: see tandem/gpu/graph_launch.hpp. Its launches are planned once, and have no numbers.
  // The memory that a type's arguments need, or 0 if they go in planned_launch::args.
  std::size_t bytes_apart(const gpu_kind&, shape) const;
  planned_launch plan(const gpu_kind&, shape, const void* args_apart);
  planned_launch plan_steps(const void* steps, std::size_t bytes, bool cancellable);
  launched open_graph(const gpu::graph_opening&);
  void enqueue(launch_list&);

  // How far the graph that was opened last has come. Only lists that end a region count.
  struct graph_progress {
    gpu::word lists_left;  // and the opening
    unsigned turn;
    gpu::word tasks_run;
  };
  graph_progress progress() const;

  // The number of the first launch that failed. It is sure to be known once that launch is over.
  std::optional<gpu::word> failed_launch() const;
  // Whether that launch is a reduction that is as good as over. May be false although it is.
  bool has_result(gpu::word number) const;
  // Has the running launch end early.
  void cancel();
  // Call when all launches are over. Returns the failure if there was one, and lets later launches run.
  std::optional<failure> reset();

  // Returns when all that was enqueued is over, with the failure if there was one.
  std::optional<failure> wait();

 private:
  struct results {
    alignas(gpu::line_bytes) unsigned char each[most_in_flight][gpu::line_bytes];
  };
  struct host_part {
    results values;
    gpu::word clocks[most_in_flight][2];
    gpu::launch_news news;
  };
  struct device_part {
    results values;
    gpu::launch_control control;
    alignas(2 * gpu::line_bytes) unsigned char partials[gpu::launch_partial_bytes];
  };

  host_part& host() const { return *static_cast<host_part*>(host_memory_.get()); }
  device_part& on_device() const { return *static_cast<device_part*>(device_memory_.get()); }
  gpu::lease common_terms();
  launched number(gpu::launch_terms&, std::size_t args_bytes, std::size_t result_bytes, std::size_t alignment);
  bool has_own_kernel(const gpu_kind&, shape) const;
  gpu::word entry_of(const gpu_kind&);

  backend& device_;
  address_space& memory_;
  owned_block host_memory_;  // both from the first launch on
  private_device_memory device_memory_;
  std::unique_ptr<device_stream> stream_;  // after the memory, so that it goes first
  std::unordered_map<const gpu_kind*, gpu::word> entries_;
  gpu::word launches_ = 0, lists_ = 0;
};

// Streams for callers that wait for their launches. Any thread may borrow one.
class kernel_stream_pool {
 public:
  kernel_stream_pool(backend& device, address_space& memory) : device_(device), memory_(memory) {}

  class loan {
   public:
    explicit loan(kernel_stream_pool&);
    loan(const loan&) = delete;
    loan& operator=(const loan&) = delete;
    ~loan();

    kernel_stream& operator*() { return stream_.front(); }

   private:
    kernel_stream_pool& pool_;
    std::list<kernel_stream> stream_;
  };

 private:
  backend& device_;
  address_space& memory_;
  std::mutex mutex_;
  std::list<kernel_stream> unused_;
};

}  // namespace tandem::detail
