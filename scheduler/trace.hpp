// Records where each task ran and why, and writes it as Chrome trace JSON. docs/tracing.md describes the format.
#pragma once

#include "scheduler/needs.hpp"
#include "scheduler/notes.hpp"

#include <tandem/buffer.hpp>

#include <cstdio>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

namespace tandem::detail {

class tracer {
 public:
  // Opens the file now, so that a bad path is reported before any work is done.
  explicit tracer(const std::string& path);
  tracer(const tracer&) = delete;
  tracer& operator=(const tracer&) = delete;
  ~tracer();

  void add(task_record&, const execution&) noexcept;
  void note_buffer(byte_range, std::string_view /*name*/, memory) noexcept {}
  void set_devices(std::vector<std::string> names) noexcept { devices_ = std::move(names); }

 private:
  struct event {
    std::string name;
    const char* device;
    unsigned lane;
    reason why;
    clock::duration begun, lasted;
  };

  void write();

  const std::string path_;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  const clock::time_point origin_ = clock::now();
  std::vector<std::string> devices_;
  spin_lock lock_;
  std::deque<event> events_;
  std::uint64_t dropped_ = 0;
};

}  // namespace tandem::detail
