// Records where each task ran and why, and writes it as Chrome trace JSON. docs/profiling.md describes the format.
#pragma once

#include "runtime/whole_file.hpp"
#include "scheduler/costs/tuning.hpp"
#include "scheduler/task/extras.hpp"
#include "scheduler/trace/device_clock.hpp"
#include "scheduler/trace/trace_log.hpp"

#include <array>
#include <mutex>

namespace tandem::detail {

// A runtime's trace recorder. Any thread may call any member but set_devices and keep_apart_from.
class tracer {
 public:
  // Checks the file now, so that a bad path is reported before any work is done.
  explicit tracer(const std::string& path, trace_limits = {}, unsigned threads = 0);
  tracer(const tracer&) = delete;
  tracer& operator=(const tracer&) = delete;
  ~tracer();

  void add(task_record&, const execution&) noexcept;
  // It ends now, on the calling thread.
  void add_span(span_kind, clock::time_point begun, std::uint64_t task) noexcept;
  void note_buffer(byte_range, std::string_view name, memory kind) noexcept;
  void note_stage(traced_stage);
  device_clock& clock_of(unsigned device) { return clocks_[device]; }
  // Their names, for the file.
  void set_devices(std::vector<std::string> names) noexcept { devices_ = std::move(names); }

  // Takes a numbered file name if one of the others has the same file.
  void keep_apart_from(std::span<const tracer* const> others);

  // Everything recorded so far.
  trace_contents snapshot();
  // Replaces the file with a snapshot, or prints why it cannot. The destructor calls this.
  void save() noexcept;

 private:
  thread_log& log_of_this_thread();

  const std::string path_;
  whole_file file_;
  const clock::time_point origin_ = clock::now();
  const std::uint64_t serial_;  // unlike its address, never another tracer's
  const unsigned threads_;
  relaxed_atomic<bool> device_has_run_;
  std::vector<std::string> devices_;
  std::array<device_clock, tuning::most_gpus> clocks_;

  alignas(cache_line) trace_room room_;
  alignas(cache_line) buffer_table buffers_;
  std::atomic<std::uint64_t> lost_to_allocation_{0};
  std::mutex mutex_;  // guards the rest, but not the logs in the map
  std::vector<traced_stage> stages_;
  std::unordered_map<std::thread::id, thread_log> logs_;
};

// Null when tracing is off.
tracer* tracer_of(scheduler_core&);

}  // namespace tandem::detail
