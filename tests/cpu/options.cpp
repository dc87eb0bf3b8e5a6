// Options, the environment, and a program that has no GPU.
#include "cpu/probes.hpp"
#include "support/tasks.hpp"

using test::message_of;
using test::variable;

namespace {

std::string refusal_of(const tandem::options& options = {}) {
  return message_of([&] { const tandem::runtime rt(options); });
}

void check_mentions_all(const std::string& message, std::initializer_list<const char*> parts) {
  for (const char* part : parts) CHECK_MENTIONS(message, part);
}

}  // namespace

TEST_CASE("TANDEM_THREADS sets the threads only where the program left the default") {
  const unsigned by_default = tandem::runtime().threads();
  for (const char* same_as_unset : {"", "0"}) {
    const variable threads("TANDEM_THREADS", same_as_unset);
    CHECK(tandem::runtime().threads() == by_default);
  }
  const variable threads("TANDEM_THREADS", "5");
  CHECK(tandem::runtime().threads() == 5);
  CHECK(tandem::runtime({.threads = 3}).threads() == 3);
}

TEST_CASE("TANDEM_DEVICES sets the devices only where the program left the default") {
  const variable devices("TANDEM_DEVICES", "sim");
  CHECK(tandem::runtime().wait_for_devices().size() == 1);
  CHECK(tandem::runtime({.devices = "none"}).wait_for_devices().empty());
}

TEST_CASE("auto never picks sim") { CHECK(tandem::runtime().wait_for_devices().empty()); }

TEST_CASE("a bad TANDEM_THREADS is an error that names the variable and the value") {
  for (const char* bad : {"many", "-1", "2x", "1.5", " ", "1000000", "4294967297", "99999999999999999999"}) {
    const variable threads("TANDEM_THREADS", bad);
    check_mentions_all(refusal_of(), {"TANDEM_THREADS", bad, "number"});
  }
}

TEST_CASE("a bad TANDEM_DEVICES or TANDEM_PLACE is an error that names the variable and lists the choices") {
  for (const char* bad : {"opencl", "none,sim", "{}"}) {
    {
      const variable devices("TANDEM_DEVICES", bad);
      check_mentions_all(refusal_of(), {"TANDEM_DEVICES", bad, "auto", "none", "cuda", "hsa", "sim"});
    }
    const variable place("TANDEM_PLACE", bad);
    check_mentions_all(refusal_of(), {"TANDEM_PLACE", bad, "cpu", "gpu"});
  }
}

TEST_CASE("a bad option is an error that names the option") {
  check_mentions_all(refusal_of({.devices = "opencl"}), {"devices", "opencl", "auto", "none", "cuda", "hsa", "sim"});
  check_mentions_all(refusal_of({.threads = ~0U}), {"threads", "4294967295"});
}

TEST_CASE("a device that the program was built without is refused by the constructor, with the remedy") {
  for (const char* device : {"cuda", "hsa"})
    check_mentions_all(refusal_of({.devices = device}), {device, "tandem_enable_gpu"});
}

TEST_CASE("on_gpu with no GPU throws from submit, names the task and says what to do") {
  for (const char* devices : {"none", "auto"}) {
    CAPTURE(devices);
    tandem::runtime rt({.threads = 2, .devices = devices});
    auto x = rt.alloc<int>(1);
    const auto policy = tandem::on_gpu.named("fir");
    check_mentions_all(message_of([&] { rt.submit(policy, test::increment{}, x); }), {"fir", "no GPU", "anywhere"});
    check_mentions_all(message_of([&] { rt.for_each(policy, 1, [](std::size_t) {}); }), {"fir", "no GPU", "anywhere"});
    CHECK(rt.submit(test::sum{}, x).get() == 0);
    CHECK(test::untaken_errors(rt).empty());
  }
}

TEST_CASE("on_gpu with a view that the device cannot reach throws from submit, and names the argument") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  std::vector<int> ordinary(1);
  const std::string message = message_of([&] { rt.submit(tandem::on_gpu.named("fir"), test::fill{}, 1, ordinary); });
  check_mentions_all(message, {"fir", "argument 2", "alloc", "share"});
  CHECK(rt.submit(test::sum{}, ordinary).get() == 0);
}

TEST_CASE("with no GPU, anywhere runs on the cores and device memory is host memory") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto on_device = rt.alloc<int>(10, tandem::memory::device);
    std::vector<int> result(10);
    rt.submit(tandem::anywhere, test::fill{}, 4, on_device);
    rt.copy(on_device, result).get();
    CHECK(result == std::vector<int>(10, 4));
    CHECK(rt.stats().gpu_tasks == 0);
    CHECK(rt.stats().bytes_copied == 10 * sizeof(int));
    CHECK_THROWS_AS(rt.copy(on_device.slice(0, 9), result), tandem::error);
  });
}
