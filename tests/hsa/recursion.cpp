// Recursion that outgrows a lane's stack. It needs an AMD GPU.
#include "recursion.hpp"

#include "support/support.hpp"

#include <vector>

using tandem::on_gpu;

TANDEM_FN unsigned descend_here(unsigned seed, unsigned depth) {
  return depth == 0 ? seed : mix(descend_elsewhere(seed, depth - 1), seed + depth);
}

namespace {

constexpr unsigned shallow = 10, too_deep = 100'000;
constexpr const char* way_out = "raise options::gpu_stack";

struct directly {
  TANDEM_FN unsigned operator()(unsigned seed, unsigned depth) const {
    return depth == 0 ? seed : mix((*this)(seed, depth - 1), seed + depth);
  }
};

struct across_files {
  TANDEM_FN unsigned operator()(unsigned seed, unsigned depth) const { return descend_here(seed, depth); }
};

struct through_pointer {
  TANDEM_FN static unsigned descend(unsigned seed, unsigned depth) {
    unsigned (*volatile const next)(unsigned, unsigned) = &descend;
    return depth == 0 ? seed : mix(next(seed, depth - 1), seed + depth);
  }
  TANDEM_FN unsigned operator()(unsigned seed, unsigned depth) const { return descend(seed, depth); }
};

// Each frame is larger than the room beyond a stack's limit. Its result is wrong if another lane writes to a frame.
struct with_large_frames {
  TANDEM_FN unsigned operator()(unsigned seed, unsigned depth) const {
    volatile unsigned copies[384];
    for (volatile unsigned& each : copies) each = seed + depth;
    const unsigned below = depth == 0 ? 0 : (*this)(seed, depth - 1);
    unsigned damage = 0;
    for (const volatile unsigned& each : copies) damage |= each ^ (seed + depth);
    return mix(below, seed + depth) + damage;
  }
};

struct as_heavy_task : directly {
  static constexpr bool heavy = true;
};

struct in_last_iteration {
  std::size_t last;
  unsigned depth;
  TANDEM_FN void operator()(std::size_t i, tandem::out<unsigned> results) const {
    results[i] = directly{}(7, i == last ? depth : 1);
  }
};

struct in_one_member {
  TANDEM_FN unsigned operator()(tandem::team& team, unsigned depth) const {
    return team.reduce(100, 0U, std::plus<>{}, [&](std::size_t i) { return i == 33 ? directly{}(7, depth) : 0; });
  }
};

}  // namespace

TEST_CASE_TEMPLATE("a task that recurses too deeply fails and names the option", Task, directly, across_files,
                   through_pointer, as_heavy_task) {
  tandem::runtime rt(test::on_device());
  CHECK_MENTIONS(test::message_of([&] { rt.submit(on_gpu, Task{}, 7U, too_deep).get(); }), way_out);
  CHECK(rt.submit(on_gpu, Task{}, 7U, shallow).get() == scramble(7, shallow));
}

TEST_CASE("a loop or a team fails if one of its threads recurses too deeply") {
  tandem::runtime rt(test::on_device());
  for (const std::size_t n : {std::size_t{100}, test::scaled(2'000'000)}) {
    CAPTURE(n);
    auto spoiled = rt.alloc<unsigned>(n), results = rt.alloc<unsigned>(n);
    const auto failing = rt.for_each(on_gpu, n, in_last_iteration{n - 1, too_deep}, spoiled);
    CHECK_MENTIONS(test::message_of([&] { failing.get(); }), way_out);
    rt.for_each(on_gpu, n, in_last_iteration{n - 1, shallow}, results).get();
    CHECK(results[n - 1] == scramble(7, shallow));
  }
  CHECK_MENTIONS(test::message_of([&] { rt.submit(on_gpu, in_one_member{}, too_deep).get(); }), way_out);
  CHECK(rt.submit(on_gpu, in_one_member{}, shallow).get() == scramble(7, shallow));
}

TEST_CASE("a larger gpu_stack lets the same task finish") {
  const auto descend_with = [](std::size_t gpu_stack) {
    tandem::options chosen = test::on_device();
    chosen.gpu_stack = gpu_stack;
    return tandem::runtime(chosen).submit(on_gpu, directly{}, 7U, 500U).get();
  };
  CHECK_MENTIONS(test::message_of([&] { descend_with(4096); }), way_out);
  CHECK(descend_with(32'768) == scramble(7, 500));
}

TEST_CASE("tasks whose frames fit get the right results beside tasks whose frames do not") {
  tandem::runtime rt(test::on_device());
  const auto depth_of = [](unsigned i) { return i % 16 == 15 ? 4 + i / 16 : i % 2; };
  std::vector<tandem::task<unsigned>> tasks;
  for (unsigned i = 0; i < 160; ++i) tasks.push_back(rt.submit(on_gpu, with_large_frames{}, i, depth_of(i)));
  for (unsigned i = 0; i < tasks.size(); ++i) {
    CAPTURE(i);
    if (depth_of(i) < 2) {
      CHECK(tasks[i].get() == scramble(i, depth_of(i)));
    } else {
      CHECK_MENTIONS(test::message_of([&] { tasks[i].get(); }), way_out);
    }
  }
}
