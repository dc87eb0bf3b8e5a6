// Busy spells, in which every lane runs scripts from a thread of its own, take turns with quiet ones, in which one
// lane submits a task or two between pauses. Only the quiet lane's thread decides when a spell ends; the barrier
// publishes that to the others.
#include "harness/process.hpp"
#include "soak/lane.hpp"
#include "soak/soak.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cstdlib>
#include <deque>
#include <thread>
#include <utility>

namespace soak {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto busy_spell = 1500ms;
constexpr auto overtime = 500ms;
constexpr int quiet_scripts = 48;
constexpr auto between_cuda_calls = 20ms;
constexpr auto between_reports = 5s;
constexpr auto longest_standstill = 30s;

// Growth after the first tenth of the tasks. In a billion, a leak of one byte in every ten tasks exceeds it.
constexpr double flat_megabytes = 64;

double seconds_since(clock::time_point start) { return std::chrono::duration<double>(clock::now() - start).count(); }
double resident_megabytes() { return static_cast<double>(bench::resident_bytes()) / 1e6; }

// Mixed lanes cross the bus at most edges and are slow, so lanes of nested tasks on the cores make up the numbers.
std::vector<profile> busy_profiles(const settings& given) {
  using enum place;
  const std::vector all{cpu, gpu, anywhere};
  const std::size_t most = std::clamp<std::uint64_t>(given.tasks / 64, 64, 16384);
  std::vector<profile> lanes{
      {"gpu", most, {gpu}, 1, {device}, 256, region_cells, 0.01, 0, 1e-4},
      {"mixed", most / 4, all, 2, {shared, device}, 16, region_cells, 0.1, 0.002, 1e-3},
      {"cached", most / 64, all, 3, {shared, device, cached}, 16, region_cells, 0.2, 0.02, 1e-3},
      {"nested mixed", most / 4, all, 1, {shared}, 16, region_cells, 0.1, 0.002, 1e-3, true},
  };
  const profile on_cores{"nested cpu", most, {cpu}, 1, {shared}, 16, region_cells, 0.01, 1e-4, 0, true};
  lanes.insert(lanes.end(), std::max(1U, bench::allowed_cores() * 3 / 8), on_cores);
  return lanes;
}

profile quiet_profile() {
  return {"quiet", 2, {place::cpu, place::gpu, place::anywhere}, 1, {shared}, 2, 16, 0.2, 0.05, 0.5};
}

class mixed_run {
 public:
  // A quarter of the cores is left to the lanes' own threads.
  explicit mixed_run(const settings& given)
      : given_(given),
        rt_({.threads = std::max(2U, bench::allowed_cores() * 3 / 4), .devices = given.devices}),
        profiles_(busy_profiles(given)),
        turn_(std::ssize(profiles_) + 1) {}

  bool run() {
    {
      std::deque<std::jthread> threads;
      for (std::size_t i = 0; i < profiles_.size(); ++i) start(threads, profiles_[i].name, [this, i] { keep_busy(i); });
      start(threads, "quiet", [this] { lead_spells(); });
      if (given_.devices == "cuda") start(threads, "own CUDA calls", [this] { call_cuda(); });
      watch();
    }
    rt_.wait();
    return summarise();
  }

 private:
  static constexpr bool has_cuda = std::string_view(TANDEM_BENCH_BACKEND) == "cuda";

  // After a failure the other threads may never end, so there is no orderly way out.
  [[noreturn]] void give_up(const std::string& why) const {
    fmt::print("FAILED with seed {} after {} tasks: {}\n", given_.seed, tasks_.load(), why);
    std::_Exit(EXIT_FAILURE);
  }

  void start(std::deque<std::jthread>& threads, const char* name, std::function<void()> body) const {
    threads.emplace_back([this, name, body = std::move(body)] {
      try {
        body();
      } catch (const std::exception& error) {
        give_up(fmt::format("{}: {}", name, error.what()));
      }
    });
  }

  // The lanes on the cores work overtime while the slower ones end their last scripts.
  void keep_busy(std::size_t number) {
    lane mine(rt_, profiles_[number], given_.seed, number);
    const bool on_cores = profiles_[number].places == std::vector{place::cpu};
    const auto is_wanted = [&] {
      return clock::now() < spell_ends_ + (on_cores && slow_lanes_busy_ > 0 ? overtime : 0ms);
    };
    for (turn_.arrive_and_wait(); !over_; turn_.arrive_and_wait()) {
      if (!on_cores) ++slow_lanes_busy_;
      do tasks_ += mine.run_script();
      while (is_wanted() && tasks_ < given_.tasks);
      if (!on_cores) --slow_lanes_busy_;
      turn_.arrive_and_wait();
    }
  }

  void lead_spells() {
    lane quiet(rt_, quiet_profile(), given_.seed, profiles_.size());
    while (tasks_ < given_.tasks && seconds_since(began_) < given_.seconds) {
      spell_ends_ = clock::now() + busy_spell;
      turn_.arrive_and_wait();
      turn_.arrive_and_wait();
      for (int i = 0; i < quiet_scripts; ++i) tasks_ += quiet.run_script();
      quiet.cancel_group();
      note_memory();
      ++spells_;
    }
    over_ = true;
    turn_.arrive_and_wait();
  }

  void note_memory() {
    const double now = resident_megabytes();
    const bool settled = tasks_ >= given_.tasks / 10 || seconds_since(began_) >= given_.seconds / 10;
    if (settled && settled_megabytes_ == 0) settled_megabytes_ = now;
    if (settled) peak_megabytes_ = std::max(peak_megabytes_, now);
  }

  void call_cuda() {
    for (; !over_; std::this_thread::sleep_for(between_cuda_calls)) {
      const clock::time_point start = clock::now();
      if constexpr (has_cuda) make_own_cuda_calls();
      longest_cuda_calls_ = std::max(longest_cuda_calls_, seconds_since(start));
      ++cuda_calls_;
    }
  }

  // A lost task shows as a spell that never ends.
  void watch() const {
    std::uint64_t seen = 0;
    for (clock::time_point moved = began_, reported = began_; !over_; std::this_thread::sleep_for(50ms)) {
      if (const std::uint64_t now = spells_; std::exchange(seen, now) != now) moved = clock::now();
      if (clock::now() - moved > longest_standstill)
        give_up("a script has not ended for a long time\n" + rt_.stall_report());
      if (clock::now() - reported < between_reports) continue;
      reported = clock::now();
      fmt::print("{:5.0f} s {:>13} tasks, {:>12} on {}, {:.0f} MB resident\n", seconds_since(began_), tasks_.load(),
                 rt_.stats().gpu_tasks, given_.devices, resident_megabytes());
    }
  }

  bool summarise() const {
    fmt::print("{} tasks in {:.1f} s with seed {}{}, {} of them on {}: every result is that of a serial run\n",
               tasks_.load(), seconds_since(began_), given_.seed,
               tasks_ < given_.tasks ? " (stopped by --seconds)" : "", rt_.stats().gpu_tasks, given_.devices);
    if (cuda_calls_ > 0) {
      fmt::print("another thread allocated, launched, synchronised, copied and freed {} times, in {:.1f} ms at most\n",
                 cuda_calls_, longest_cuda_calls_ * 1e3);
    }
    const bool flat = peak_megabytes_ - settled_megabytes_ <= flat_megabytes;
    fmt::print("{}resident memory: {:.1f} MB after the first tenth, and at most {:.1f} MB from then on\n",
               flat ? "" : "FAILED: ", settled_megabytes_, peak_megabytes_);
    return flat;
  }

  const settings given_;
  tandem::runtime rt_;
  const std::vector<profile> profiles_;
  const clock::time_point began_ = clock::now();
  std::barrier<> turn_;
  clock::time_point spell_ends_;
  std::atomic<int> slow_lanes_busy_{0};
  std::atomic<bool> over_{false};
  std::atomic<std::uint64_t> tasks_{0}, spells_{0};
  double settled_megabytes_ = 0, peak_megabytes_ = 0;  // written by the quiet lane's thread
  std::uint64_t cuda_calls_ = 0;                       // these two by the thread that calls CUDA
  double longest_cuda_calls_ = 0;
};

}  // namespace

bool run_mixed_tasks(const settings& given) { return mixed_run(given).run(); }

}  // namespace soak
