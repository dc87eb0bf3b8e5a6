// Keeps a graph on the resident workers, for tests that must reach both executors.
#pragma once

#include <tandem/tandem.hpp>

namespace test {

struct idle_team {
  TANDEM_FN void operator()(tandem::team&) const {}
};

// A graph of one long ordered loop runs as a kernel. With these it would be too many launches.
inline void keep_on_workers(tandem::recorder& r) {
  for (int i = 0; i < 24; ++i) r.submit(tandem::on_gpu, idle_team{});
}

}  // namespace test
