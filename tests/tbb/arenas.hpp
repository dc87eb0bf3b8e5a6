#pragma once

#include "cpu/probes.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <tandem/tbb.hpp>

#include <functional>

namespace test {

inline constexpr auto parallelism = tbb::global_control::max_allowed_parallelism;

inline tandem::options hosted_by(tbb::task_arena& arena) { return tandem::in_task_arena(arena, {.devices = "none"}); }

// Arenas with no worker thread, one, and more than there may be cores, used from outside and from inside.
inline void with_each_arena(const std::function<void(tandem::runtime&)>& test) {
  const tbb::global_control plenty(parallelism, 4);
  for (const auto& [seats, reserved] : {std::pair(1, 0U), {1, 1U}, {2, 2U}, {2, 1U}, {4, 0U}}) {
    CAPTURE(std::to_string(seats) + " seats, " + std::to_string(reserved) + " reserved");
    tbb::task_arena arena(seats, reserved);
    const auto run = [&] {
      tandem::runtime rt(hosted_by(arena));
      test(rt);
    };
    run();
    arena.execute(run);
  }
}

}  // namespace test
