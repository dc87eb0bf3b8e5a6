// Promise 3: where an exception goes.
#include "cpu/probes.hpp"
#include "cpu/standard_error.hpp"

#include <algorithm>

using tandem::on_cpu;
using test::messages;
using test::mishap;
using test::mishap_of;
using test::standard_error_of;
using test::untaken_errors;

namespace {

void raise_mishap(const char* what) { throw mishap(what); }

}  // namespace

TEST_CASE("an exception reaches get() with its own type, every time") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto failed = rt.submit(raise_mishap, "mine");
    CHECK(mishap_of(failed) == "mine");
    CHECK(mishap_of(failed) == "mine");
    CHECK_THROWS_AS(rt.submit([]() -> std::string { throw 42; }).get(), int);
    CHECK(untaken_errors(rt).empty());
  });
}

TEST_CASE("an exception that no get() took reaches wait() with its own type, and get() still has it") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto failed = rt.submit(raise_mishap, "mine");
    CHECK_THROWS_AS(rt.wait(), mishap);
    CHECK_NOTHROW(rt.wait());
    CHECK(mishap_of(failed) == "mine");
  });
}

TEST_CASE("each wait() rethrows one untaken error, the earliest submitted first") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    rt.submit(held.policy(), raise_mishap, "first");
    const auto taken = rt.submit(raise_mishap, "taken");
    rt.submit(raise_mishap, "second");
    const auto third = rt.submit(raise_mishap, "third");
    CHECK(mishap_of(taken) == "taken");
    CHECK(test::eventually([&] { return third.done(); }));
    held.release();
    CHECK(untaken_errors(rt) == messages{"first", "second", "third"});
  });
}

TEST_CASE("wait() throws only once the other tasks have finished too") {
  test::with_each_pool([](tandem::runtime& rt) {
    rt.submit(raise_mishap, "early");
    const auto slow = rt.submit(test::dawdle);
    CHECK_THROWS_AS(rt.wait(), mishap);
    CHECK(slow.done());
  });
}

TEST_CASE("thousands of errors are each delivered once, also to several threads that wait") {
  test::with_each_pool([](tandem::runtime& rt) {
    messages expected;
    for (int i = 1000; i < 4000; ++i) {
      rt.submit([](const std::string& what) { throw mishap(what); }, expected.emplace_back(std::to_string(i)));
    }
    std::vector<messages> by_thread(4);
    test::on_threads(by_thread.size(), [&](std::size_t thread) { by_thread[thread] = untaken_errors(rt); });
    messages delivered;
    for (const messages& some : by_thread) delivered.insert(delivered.end(), some.begin(), some.end());
    std::ranges::sort(delivered);
    CHECK(delivered == expected);
  });
}

TEST_CASE("a child's untaken error fails its parent, and so on upwards") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto grandparent = rt.submit([&] {
      rt.submit([&] { rt.submit(raise_mishap, "from below"); });
      return 1;
    });
    CHECK(mishap_of(grandparent) == "from below");
    CHECK(untaken_errors(rt).empty());
  });
}

TEST_CASE("a child's error that its parent took goes no further") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto by_get = [&] { return mishap_of(rt.submit(raise_mishap, "by get")); };
    const auto by_wait = [&] {
      rt.submit(raise_mishap, "first");
      rt.submit(raise_mishap, "second");
      return untaken_errors(rt);
    };
    CHECK(rt.submit(by_get).get() == "by get");
    CHECK(rt.submit(by_wait).get() == messages{"first", "second"});
    CHECK(untaken_errors(rt).empty());
  });
}

TEST_CASE("when several children fail, the earliest fails the parent and the others stay available") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto parent = rt.submit([&] {
      for (const char* what : {"first", "second", "third"}) rt.submit(raise_mishap, what);
    });
    CHECK(mishap_of(parent) == "first");
    CHECK(untaken_errors(rt) == messages{"second", "third"});
  });
}

TEST_CASE("a parent that throws still finishes after its children") {
  test::with_each_pool([](tandem::runtime& rt) {
    bool child_ran = false;
    const auto parent = rt.submit([&] {
      rt.submit([&] { test::dawdle(), child_ran = true; });
      throw mishap("parent");
    });
    CHECK(mishap_of(parent) == "parent");
    CHECK(child_ran);
  });
}

TEST_CASE("wait() inside a task does not take the errors of other scopes") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto failed = rt.submit(raise_mishap, "outside");
    CHECK(test::eventually([&] { return failed.done(); }));
    CHECK(rt.submit([&] { return untaken_errors(rt); }).get().empty());
    CHECK(untaken_errors(rt) == messages{"outside"});
  });
}

TEST_CASE("tandem::fail gives a tandem::error with the task's name and the reason") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto failed = rt.submit(tandem::anywhere.named("solver"), [] { tandem::fail("singular matrix"); });
    const std::string message = test::message_of([&] { failed.get(); });
    CHECK_MENTIONS(message, "solver");
    CHECK_MENTIONS(message, "singular matrix");
  });
  static_assert(std::is_base_of_v<std::runtime_error, tandem::error>);
}

TEST_CASE("the destructor prints each error that nobody took, once, with the task's name") {
  const std::string report = standard_error_of([] {
    tandem::runtime rt(test::on_cores(2));
    mishap_of(rt.submit(raise_mishap, "taken in time"));
    const auto failed = rt.submit(on_cpu.named("reader"), raise_mishap, "100% {gone}");
    rt.submit(on_cpu.after(failed), [] {});
    rt.submit(on_cpu.named("odd one"), [] { throw 42; });
  });
  CHECK_MENTIONS(report, "reader");
  CHECK_MENTIONS(report, "100% {gone}");
  CHECK_MENTIONS(report, "odd one");
  CHECK_MESSAGE(std::ranges::count(report, '\n') == 2, report);
}

TEST_CASE("the destructor prints nothing when every error was taken") {
  const std::string report = standard_error_of([] {
    tandem::runtime rt(test::on_cores(2));
    rt.submit(raise_mishap, "taken");
    untaken_errors(rt);
  });
  CHECK_MESSAGE(report.empty(), report);
}
