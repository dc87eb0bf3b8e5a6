// The back end on machines that differ, lack something or fail, as the test double plays them.
#include "hsa/double/double.hpp"
#include "hsa/process.hpp"
#include "runtime/hsa/library.hpp"
#include "runtime/hsa/registry.hpp"
#include "runtime/hsa/row_copy.hpp"
#include "support/tasks.hpp"

#include <dlfcn.h>
#include <tandem/gpu/group_memory.hpp>

#include <numeric>
#include <set>
#include <vector>

using tandem::on_gpu;
using test::message_of;
using test::on_hsa;
using test::outcome_on;

namespace {

std::string device_name() { return tandem::runtime(on_hsa()).wait_for_devices().front(); }

template <class Range>
std::string fill_on_device(tandem::runtime& rt, Range&& x) {
  rt.submit(on_gpu, test::fill{}, 7, x).get();
  return std::to_string(x[0]);
}

std::string fill_a_vector() {
  tandem::runtime rt(on_hsa());
  std::vector<int> plain(1);
  return fill_on_device(rt, plain);
}

// As an application would add a packet of its own.
void add_barrier(hsa_queue_t* queue, hsa_signal_t awaited) {
  const auto& api = tandem::detail::hsa::api();
  const std::uint64_t index = api.queue_add_write_index_relaxed(queue, 1);
  while (index - api.queue_load_read_index_scacquire(queue) >= queue->size) {}
  auto& packet = static_cast<hsa_barrier_and_packet_t*>(queue->base_address)[index % queue->size];
  packet = {};
  packet.dep_signal[0] = awaited;
  packet.header = HSA_PACKET_TYPE_BARRIER_AND;
  api.signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

std::string hold_a_queue() {
  tandem::runtime rt(on_hsa());
  auto x = rt.alloc<int>(1);
  const auto release = tandem::detail::hsa::make_signal(1);
  const auto hold = [&](tandem::hsa_queue queue, tandem::inout<int>) { add_barrier(queue, release.get()); };
  rt.submit(on_gpu.named("held").priority(tandem::priority::high), hold, x);
  for (int i = 0; i < 20; ++i) rt.submit(on_gpu, hold, x);
  const auto later = rt.submit(tandem::anywhere, test::increment{}, x);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const bool too_soon = later.done();
  tandem::detail::hsa::api().signal_store_screlease(release.get(), 0);
  later.get();
  return too_soon ? "too soon" : std::to_string(x[0]);
}

std::string fill_before_start() {
  tandem::runtime rt({.threads = 1});
  auto early = rt.alloc<int>(1);
  return fill_on_device(rt, early);
}

std::string go_on_after_failure() {
  tandem::runtime rt(on_hsa());
  auto x = rt.alloc<int>(1);
  const std::string lost = message_of([&] { rt.submit(on_gpu.named("doomed"), test::fill{}, 1, x).get(); });
  const std::string refused = message_of([&] { rt.submit(on_gpu, test::fill{}, 2, x).get(); });
  rt.submit(tandem::anywhere, test::fill{}, 3, x).get();
  return lost + "; " + refused + "; a core wrote " + std::to_string(x[0]) + ".";
}

using gauge = std::uint32_t (*)();

// Its device code has an array of this many bytes. Its host code, which the test double runs, reads the gauge.
template <unsigned Bytes, bool Heavy = false>
struct with_locals {
  static constexpr bool heavy = Heavy;
  TANDEM_FN std::uint32_t operator()([[maybe_unused]] std::uintptr_t address) const {
#if TANDEM_DEVICE_PASS
    volatile unsigned char table[Bytes];
    table[address % Bytes] = 1;
    return table[address / Bytes % Bytes];
#else
    return reinterpret_cast<gauge>(address)();
#endif
  }
};

// What the gauge says while `Task` runs. Any `Earlier` tasks have just started a lease.
template <class Task, class... Earlier>
std::uint32_t measured(const char* gauge_name) {
  return static_cast<std::uint32_t>(std::stoul(outcome_on("", [&] {
    tandem::runtime rt(on_hsa());
    const auto address = reinterpret_cast<std::uintptr_t>(dlsym(dlopen(HSA_DOUBLE_FILE, RTLD_NOW), gauge_name));
    (rt.submit(on_gpu, Earlier{}, address).get(), ...);
    return std::to_string(rt.submit(on_gpu, Task{}, address).get());
  })));
}

// The GPU's name, and the CPU agents whose memory it was given.
std::string gpu_and_nodes(unsigned first_gpu) {
  namespace hsa = tandem::detail::hsa;
  static std::set<std::uint64_t> nodes;
  static std::mutex mutex;
  static const auto allocate = hsa::api().amd_memory_pool_allocate;
  const_cast<hsa::functions&>(hsa::api()).amd_memory_pool_allocate = [](hsa_amd_memory_pool_t from, auto... rest) {
    const std::lock_guard lock(mutex);
    if (hsa_double::kind_of(from) != hsa_double::pool::device) nodes.insert(hsa_double::owner_of(from).handle);
    return allocate(from, rest...);
  };
  tandem::runtime rt({.threads = 1, .devices = "hsa", .first_gpu = first_gpu});
  std::string outcome = fill_on_device(rt, rt.alloc<int>(1)) + " from " + rt.wait_for_devices().front();
  const std::lock_guard lock(mutex);
  for (const std::uint64_t node : nodes) outcome += node == hsa_double::cpu.handle ? ", node 0" : ", node 1";
  return outcome;
}

}  // namespace

TEST_CASE("code runs on an instruction set whose features it matches or leaves open") {
  using tandem::detail::hsa::runs_on;
  CHECK(runs_on("gfx942", "gfx942:sramecc+:xnack-"));
  CHECK(runs_on("gfx942:xnack-", "gfx942:sramecc+:xnack-"));
  CHECK(runs_on("gfx1100", "gfx1100"));
  CHECK_FALSE(runs_on("gfx942:xnack+", "gfx942:sramecc+:xnack-"));
  CHECK_FALSE(runs_on("gfx90a", "gfx90c"));
  CHECK_FALSE(runs_on("gfx110", "gfx1100"));
}

TEST_CASE("a device that cannot be had is an error that says why") {
  CHECK_MENTIONS(outcome_on("no_driver", device_name), "/dev/kfd");
  CHECK_MENTIONS(outcome_on("no_gpu", device_name), "found no GPU");
  CHECK_MENTIONS(outcome_on("no_queue", device_name), "cannot create a queue: HSA_STATUS_ERROR_OUT_OF_RESOURCES");
  CHECK_MENTIONS(outcome_on("gfx803", device_name), "no code for gfx803, only for gfx");

  const test::variable missing("TANDEM_HSA_LIBRARY", "no-such-library.so");
  CHECK_MENTIONS(test::outcome_of(device_name), "cannot load the HSA Runtime (no-such-library.so");
  const test::variable wrong("TANDEM_HSA_LIBRARY", "libm.so.6");
  CHECK_MENTIONS(test::outcome_of(device_name), "lacks hsa_init");
}

TEST_CASE("a stack that no GPU could give is refused at the start") {
  const auto greedy = [] {
    return tandem::runtime({.devices = "hsa", .gpu_stack = 1 << 20}).wait_for_devices().front();
  };
  CHECK_MENTIONS(outcome_on("", greedy), "options::gpu_stack is 1048576 bytes");
}

TEST_CASE("no worker with too small a stack is left when a task with large locals runs") {
  CHECK(measured<with_locals<16>>("hsa_double_least_stack") < 8000);
  CHECK(measured<with_locals<20'000>, with_locals<16>>("hsa_double_least_stack") >= 20'000);
}

TEST_CASE("a heavy task's kernel has the stack and the group memory that its type needs") {
  CHECK(measured<with_locals<20'000, true>>("hsa_double_least_stack") >= 20'000);
  CHECK(measured<with_locals<16, true>>("hsa_double_least_stack") < 1000);
  CHECK(measured<with_locals<16, true>>("hsa_double_least_group_memory") == tandem::detail::gpu::group_bytes_with(0));
}

TEST_CASE("an APU says so, and only there does a plain vector need no registration") {
  CHECK_MENTIONS(outcome_on("apu", device_name), ", APU)");
  CHECK_FALSE(test::contains(outcome_on("", device_name), "APU"));
  CHECK(outcome_on("apu", fill_a_vector) == "7");
  CHECK_MENTIONS(outcome_on("", fill_a_vector), "cannot reach");
}

TEST_CASE("memory from before the device started is reachable only if it keeps its address") {
  CHECK(outcome_on("", fill_before_start) == "7");
  CHECK_MENTIONS(outcome_on("moves_locked", fill_before_start), "cannot reach");
}

TEST_CASE("where locked memory moves, later buffers are reachable and earlier ones still work on the cores") {
  CHECK(outcome_on("moves_locked", [] {
          tandem::runtime rt({.threads = 1});
          auto early = rt.alloc<int>(1);
          auto freed = rt.alloc<int>(1);
          rt.wait_for_devices();
          freed = {};
          rt.submit(tandem::anywhere, test::fill{}, 5, early).get();
          auto late = rt.alloc<int>(1);
          return std::to_string(early[0]) + fill_on_device(rt, late);
        }) == "57");
}

TEST_CASE("where locked memory moves, share says what to use instead") {
  const auto share = [] {
    std::vector<int> x(1);
    return std::to_string(tandem::runtime(on_hsa()).share(x).size());
  };
  CHECK_MENTIONS(outcome_on("moves_locked", share), "use runtime::alloc");
}

TEST_CASE("a queue's error or a memory fault fails the tasks on the device, and the cores go on") {
  for (const auto& machine :
       {std::pair("queue_error", "HSA_STATUS_ERROR_EXCEPTION"), std::pair("memory_fault", "0xbad000")}) {
    const std::string outcome = outcome_on(machine.first, go_on_after_failure);
    for (const char* part : {machine.second, "\"doomed\" was on it", "only a new process"})
      CHECK_MENTIONS(outcome, part);
    CHECK(outcome.ends_with("a core wrote 3."));
  }
}

TEST_CASE("a native task is finished when its queue is, and fails with it") {
  CHECK(outcome_on("", hold_a_queue) == "1");
  for (const char* failing : {"queue_error", "memory_fault"})
    CHECK_MENTIONS(outcome_on(failing, hold_a_queue), "while task \"held\" was on it");
}

TEST_CASE("first_gpu counts round the GPUs that there is code for, and memory comes from the nearest node") {
  for (const unsigned first : {0U, 1U, 2U, 3U}) {
    const std::string outcome = outcome_on("two_nodes", [&] { return gpu_and_nodes(first); });
    CHECK_MENTIONS(outcome, first % 2 == 0 ? "7 from HSA test double" : "7 from Second HSA test double");
    CHECK_MESSAGE(outcome.ends_with(first % 2 == 0 ? "), node 0" : "), node 1"), outcome);
  }
}

TEST_CASE("several GPUs start together, and each reaches the memory of the first") {
  CHECK(outcome_on("two_nodes", [] {
          const test::variable forced("TANDEM_PLACE", "gpu");
          tandem::runtime rt({.threads = 1, .devices = "hsa", .gpus = 3});
          auto x = rt.alloc<int>(2000);
          for (std::size_t i = 0; i < x.size(); ++i) rt.submit(tandem::anywhere, test::increment{}, x.slice(i, 1));
          rt.wait();
          return std::to_string(rt.wait_for_devices().size()) + " GPUs, " +
                 std::to_string(std::accumulate(x.begin(), x.end(), 0));
        }) == "2 GPUs, 2000");
}

TEST_CASE("a range stays shared with one runtime when another that shared it has gone") {
  CHECK(outcome_on("", [] {
          std::vector<int> x(1);
          tandem::runtime rt(on_hsa());
          auto shared = rt.share(x);
          {
            tandem::runtime other(on_hsa());
            fill_on_device(other, other.share(x));
          }
          rt.submit(on_gpu, test::increment{}, shared).get();
          return std::to_string(x[0]);
        }) == "8");
}

TEST_CASE("the kernel for rows copies them at any alignment, and nothing between them") {
  for (const std::size_t unit : {16, 4, 1}) {
    alignas(16) unsigned char from[256], to[256] = {};
    std::iota(std::begin(from), std::end(from), 0);
    const tandem::detail::hsa::row_copy terms{to + unit, from + unit, 3 * unit, 3, 5 * unit, 4};
    for (std::size_t thread = 0; thread < terms.threads; ++thread) terms.run(thread);
    for (std::size_t i = 0; i < 256; ++i) {
      const std::size_t piece = i / unit;
      CHECK(to[i] == (piece < 15 && piece % 5 >= 1 && piece % 5 <= 3 ? i : 0));
    }
  }
}

TEST_CASE("the rows of a cached tile take no copy of their own") {
  CHECK(outcome_on("", [] {
          namespace hsa = tandem::detail::hsa;
          static std::atomic<int> copies;
          static const auto copy = hsa::api().memory_copy;
          const_cast<hsa::functions&>(hsa::api()).memory_copy = [](auto... all) {
            ++copies;
            return copy(all...);
          };
          tandem::runtime rt(on_hsa());
          auto image = rt.alloc<int>(1000, tandem::memory::cached);
          const auto mark = [] TANDEM_FN(tandem::inout2d<int> tile) { tile(99, 2) = 7; };
          rt.submit(on_gpu, mark, tandem::as_2d(image, 100, 10).tile(0, 1, 100, 3));
          rt.wait(image);
          return std::to_string(image[993]) + (copies < 100 ? " at once" : " row by row");
        }) == "7 at once");
}

TEST_CASE("the child of a fork has its own copy of a shared buffer") {
  CHECK(outcome_on("", [] {
          tandem::runtime rt(on_hsa());
          auto x = rt.alloc<int>(1);
          fill_on_device(rt, x);
          const std::string in_child = test::outcome_of([&] { return std::to_string(++x[0]); });
          return in_child + std::to_string(x[0]);
        }) == "87");
}

TEST_CASE("the child of a fork is told that it cannot use HSA") {
  const auto fork_after_start = [] {
    device_name();
    return test::outcome_of(device_name);
  };
  CHECK_MENTIONS(outcome_on("", fork_after_start), "does not work after fork");
}

TEST_CASE("with the real ROCr and no driver, auto quietly uses the cores and hsa names /dev/kfd" *
          doctest::test_suite("rocr")) {
  CHECK(test::outcome_of([] {
          tandem::runtime rt;
          auto x = rt.alloc<int>(1);
          rt.submit(tandem::anywhere, test::fill{}, 7, x).get();
          return std::to_string(x[0]) + " with " + std::to_string(rt.wait_for_devices().size()) + " devices";
        }) == "7 with 0 devices");
  CHECK_MENTIONS(test::outcome_of(device_name), "there is no /dev/kfd");
}
