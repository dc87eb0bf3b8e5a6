// Which executor a loop takes, and how many blocks, on a device like an H100.
#include "scheduler/gpu/grid_plan.hpp"

#include "internal/unsubmitted.hpp"
#include "support/support.hpp"

using tandem::detail::grid_plan;
using tandem::detail::task_costs;

namespace {

const tandem::detail::device_description large{.name = "large",
                                               .workers = 264,
                                               .blocks_at_once = 1056,
                                               .most_blocks = 1U << 30,
                                               .team_size = 256,
                                               .most_teams = 4};
constexpr unsigned device = task_costs::side_of(0);

}  // namespace

TEST_CASE("short loops stay on the resident workers, and long ones take a kernel") {
  tandem::runtime rt(test::on_cores(1));
  test::unsubmitted tasks(rt);
  CHECK(grid_plan(tasks.loop(256), large).takes_one_worker());
  CHECK_FALSE(grid_plan(tasks.loop(300'000), large).choose_stream(false));
  CHECK(grid_plan(tasks.loop(300'000), large).choose_stream(true));
  CHECK(grid_plan(tasks.loop(1'000'000), large).choose_stream(false));
  CHECK_FALSE(grid_plan(tasks.reduction(1'000'000), large).choose_stream(false));
  CHECK(grid_plan(tasks.loop(SIZE_MAX), large).in_launch().blocks <= large.most_blocks);
}

TEST_CASE("a grid has at least one share, and never more than there are workers") {
  tandem::runtime rt(test::on_cores(1));
  test::unsubmitted tasks(rt);
  for (std::size_t n = 0; n < 5'000'000; n = n * 3 / 2 + 1) {
    for (const unsigned workers : {1U, 2U, 58U, 240U}) {
      for (auto* const loop : {&tasks.loop(n), &tasks.reduction(n)}) {
        const unsigned shares = grid_plan(*loop, large).shares(workers);
        REQUIRE((shares >= 1 && shares <= workers));
      }
    }
  }
}

TEST_CASE("a short loop is spread over the multiprocessors in a kernel, and on the workers if it was slow") {
  tandem::runtime rt({.threads = 1, .devices = "sim"});
  test::unsubmitted tasks(rt);
  auto& loop = tasks.loop(6400);
  CHECK(grid_plan(loop, large).in_launch().blocks == 100);
  CHECK(grid_plan(tasks.loop(12'800), large).in_launch().blocks == 100);
  CHECK(grid_plan(tasks.loop(25'600), large).in_launch().blocks == 100);
  CHECK(grid_plan(loop, large).shares(240) == 25);
  test::teach(tasks.attach_costs(loop), device, 1e4F);
  CHECK(grid_plan(loop, large).shares(240) == 100);
}

TEST_CASE("a loop that was slow takes a kernel, and returns to the workers when it has become quick") {
  tandem::runtime rt({.threads = 1, .devices = "sim"});
  test::unsubmitted tasks(rt);
  auto& loop = tasks.loop(10'000);
  task_costs& costs = tasks.attach_costs(loop);
  test::teach(costs, device, 1e6F);
  CHECK(grid_plan(loop, large).choose_stream(false));
  test::teach(costs, device, 1e4F, task_costs::streamed);
  CHECK_FALSE(grid_plan(loop, large).choose_stream(false));
}
