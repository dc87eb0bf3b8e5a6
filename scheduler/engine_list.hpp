// The runtimes of the process, for buffers and groups, which may have tasks in any of them.
#pragma once

#include <shared_mutex>
#include <vector>

namespace tandem::detail {

class engine;

struct engine_list {
  std::shared_mutex mutex;
  std::vector<engine*> all;
};

engine_list& engines();
void list_engine(engine&);
void unlist_engine(engine&);

// No engine is destroyed meanwhile.
template <class Visit>
void for_each_engine(Visit visit) {
  const std::shared_lock lock(engines().mutex);
  for (engine* const each : engines().all) visit(*each);
}

}  // namespace tandem::detail
