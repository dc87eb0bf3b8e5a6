#include "scheduler/gpu/inbox_list.hpp"

#include <tandem/detail/actor/mailbox.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

namespace tandem::detail {

namespace {

struct inbox_list {
  std::mutex mutex;
  std::unordered_set<std::uintptr_t> addresses;
};

// Never destroyed, since an actor may be static.
inbox_list& all_inboxes() {
  static auto* const list = new inbox_list;
  return *list;
}

}  // namespace

void list_inbox(const void* header) {
  const std::lock_guard lock(all_inboxes().mutex);
  all_inboxes().addresses.insert(reinterpret_cast<std::uintptr_t>(header));
}

void unlist_inbox(const void* header) noexcept {
  const std::lock_guard lock(all_inboxes().mutex);
  all_inboxes().addresses.erase(reinterpret_cast<std::uintptr_t>(header));
}

bool refers_to_an_actor(task_record& task, const packing& how) {
  const std::lock_guard lock(all_inboxes().mutex);
  if (all_inboxes().addresses.empty()) return false;
  const gpu_kind& kind = *task.kind->gpu;
  std::vector<std::uintptr_t> words((kind.args_size + kind.alignment) / sizeof(std::uintptr_t) + 1);
  void* args = words.data();
  std::size_t room = words.size() * sizeof(std::uintptr_t);
  kind.pack(task.payload(), std::align(kind.alignment, kind.args_size, args, room), nullptr, how);
  return std::ranges::any_of(words, [](std::uintptr_t each) { return all_inboxes().addresses.contains(each); });
}

}  // namespace tandem::detail
