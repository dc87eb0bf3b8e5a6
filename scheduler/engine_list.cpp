#include "scheduler/engine_list.hpp"

#include <mutex>

namespace tandem::detail {

// Not destroyed at exit, because a static buffer may die last.
engine_list& engines() {
  static auto* const list = new engine_list;
  return *list;
}

void list_engine(engine& added) {
  const std::lock_guard lock(engines().mutex);
  engines().all.push_back(&added);
}

void unlist_engine(engine& removed) {
  const std::lock_guard lock(engines().mutex);
  std::erase(engines().all, &removed);
}

}  // namespace tandem::detail
