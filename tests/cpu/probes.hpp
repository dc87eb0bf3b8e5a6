// Ways to steer tasks and to watch the process that do not ask Tandem.
#pragma once

#include "support/support.hpp"

#include <unistd.h>

#include <fstream>
#include <stdexcept>
#include <vector>

namespace test {

using clock = std::chrono::steady_clock;
using messages = std::vector<std::string>;

constexpr std::size_t sized(std::size_t full) { return sanitized ? full / 20 : full; }

// Long enough for a task that was wrongly released to run. No correct result depends on it.
inline void dawdle() { std::this_thread::sleep_for(2ms); }

inline void spin_for(clock::duration span) {
  for (const clock::time_point end = clock::now() + span; clock::now() < end;) {}
}

// Whether `condition` comes true before even a loaded machine should have given up.
template <class Condition>
bool eventually(Condition condition) {
  for (const clock::time_point end = clock::now() + 20s; clock::now() < end; std::this_thread::sleep_for(100us)) {
    if (condition()) return true;
  }
  return false;
}

// Keeps tasks pending without occupying a worker: they follow a task in a runtime of its own.
class hold {
 public:
  hold() : task_(keeper_.submit([this] { gate_.pass(); })) {}
  hold(const hold&) = delete;
  hold& operator=(const hold&) = delete;
  ~hold() { release(); }

  auto policy() const { return tandem::on_cpu.after(task_); }
  void pass() const { task_.get(); }
  void release() { gate_.open(); }

 private:
  gate gate_;
  tandem::runtime keeper_{on_cores(1)};
  tandem::task<void> task_;
};

// An exception of the application's own.
struct mishap : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Task>
std::string mishap_of(const Task& task) {
  return message_of<mishap>([&] { task.get(); });
}

// What wait() throws, call after call, until it returns.
inline messages untaken_errors(tandem::runtime& rt) {
  messages thrown;
  for (;;) {
    try {
      rt.wait();
      return thrown;
    } catch (const std::exception& error) {
      thrown.emplace_back(error.what());
    }
  }
}

template <class Body>
void on_threads(std::size_t count, Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back(body, i);
}

inline long resident_megabytes() {
  long total_pages = 0;
  long resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE) >> 20;
}

}  // namespace test
