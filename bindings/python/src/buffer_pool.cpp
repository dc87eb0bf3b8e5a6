#include "buffer_pool.hpp"

#include "view.hpp"

#include <unistd.h>

#include <algorithm>
#include <vector>

namespace tandem::python {
namespace {

// Enough for the temporaries of one step of a program, and little beside what the machine has.
constexpr std::size_t most_spares = 8;
// A chain of calls gets this far ahead of the GPU, which is enough to keep it busy.
constexpr std::size_t most_busy_spares = 3;
// Up to this size the runtime has a pool of its own, so that a new buffer needs only clearing.
constexpr std::size_t most_cheap_bytes = std::size_t{2} << 20;
std::size_t most_spare_bytes() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 16;
  return bytes;
}

// Freeing a GPU's memory can take a lease.
template <class Owner>
void free_without_gil(Owner owner) {
  const without_gil unlocked;
  owner = Owner();
}

}  // namespace

struct buffer_pool::block {
  struct user {
    bool is_settled() const { return detail::is_settled(*task.record(), is_from_outside); }
    bool is_finished() const { return detail::is_finished(*task.record()); }

    detail::handle task;
    bool is_from_outside;
  };

  // An error that has yet to be raised would pass to the next array here.
  bool can_be_reused() {
    std::erase_if(users, std::mem_fn(&user::is_settled));
    return users.empty();
  }
  bool is_like(std::size_t size, memory wanted) const { return storage.size() == size && kind == wanted; }
  std::span<std::byte> bytes() { return kernels::bytes_of(storage); }

  buffer<std::byte> storage;
  memory kind;
  std::weak_ptr<buffer_pool> home;
  std::deque<user> users = {};
  bool was_last_on_host = false;
};

buffer_pool::buffer_pool() = default;
buffer_pool::~buffer_pool() { clear(); }

nb::object buffer_pool::adopt(buffer<std::byte> fresh, memory kind) {
  return lend(std::make_unique<block>(block{std::move(fresh), kind, weak_from_this()}));
}

void buffer_pool::await_spare(std::size_t bytes, memory kind) {
  if (bytes <= most_cheap_bytes) return;
  std::vector<const block*> busy;
  for (const std::unique_ptr<block>& each : spare_) {
    if (!each->is_like(bytes, kind)) continue;
    if (each->can_be_reused()) return;
    if (!std::ranges::all_of(each->users, &block::user::is_finished)) busy.push_back(each.get());
  }
  if (busy.empty() || busy.size() < std::min(most_busy_spares, most_spare_bytes() / bytes)) return;
  const std::deque<block::user> awaited = busy.front()->users;  // other threads may use the pool meanwhile
  wait_interruptibly([&] {
    for (const block::user& each : awaited) detail::await(*each.task.record());
  });
}

nb::object buffer_pool::take(std::size_t bytes, memory kind, bool is_for_host) {
  const auto fits = [&](const std::unique_ptr<block>& each) {
    return each->is_like(bytes, kind) && each->can_be_reused();
  };
  auto found = std::ranges::find_if(
      spare_, [&](const std::unique_ptr<block>& each) { return each->was_last_on_host == is_for_host && fits(each); });
  if (found == spare_.end()) found = std::ranges::find_if(spare_, fits);
  if (found == spare_.end()) return nb::none();
  std::unique_ptr<block> taken = std::move(*found);
  spare_.erase(found);
  spare_bytes_ -= bytes;
  return lend(std::move(taken));
}

nb::object buffer_pool::lend(std::unique_ptr<block> given) {
  const auto give_back = [](void* dropped) noexcept {
    std::unique_ptr<block> own(static_cast<block*>(dropped));
    if (const std::shared_ptr<buffer_pool> home = own->home.lock()) home->keep(own);
    if (own) free_without_gil(std::move(own));
  };
  const nb::capsule owner(given.get(), give_back);
  block& lent = *given.release();
  lent_[std::to_address(lent.bytes().end())] = &lent;
  return bytes_owned_by(owner, lent.bytes());
}

// Leaves the block alone if it cannot be kept.
void buffer_pool::keep(std::unique_ptr<block>& dropped) {
  lent_.erase(std::to_address(dropped->bytes().end()));
  if (is_closed_ || dropped->storage.size() > most_spare_bytes()) return;
  spare_bytes_ += dropped->storage.size();
  spare_.push_back(std::move(dropped));
  while (spare_.size() > most_spares || spare_bytes_ > most_spare_bytes()) {
    const auto cheap = std::ranges::find_if(
        spare_, [](const std::unique_ptr<block>& each) { return each->storage.size() <= most_cheap_bytes; });
    const auto chosen = cheap != spare_.end() ? cheap : spare_.begin();
    std::unique_ptr<block> oldest = std::move(*chosen);
    spare_.erase(chosen);
    spare_bytes_ -= oldest->storage.size();
    free_without_gil(std::move(oldest));
  }
}

buffer_pool::block* buffer_pool::lent_at(const std::byte* address) const {
  const auto next = lent_.upper_bound(address);
  return next == lent_.end() || std::less{}(address, next->second->bytes().data()) ? nullptr : next->second;
}

void buffer_pool::note_use_by_host(const std::byte* address) {
  if (block* const used = lent_at(address)) used->was_last_on_host = true;
}

void buffer_pool::note_use(const std::byte* address, const detail::handle& user) {
  block* const used = lent_at(address);
  if (used == nullptr) return;
  used->was_last_on_host = false;
  std::deque<block::user>& users = used->users;
  while (!users.empty() && users.front().is_settled()) users.pop_front();
  users.push_back({user, !task_body::on_this_thread()});
}

bool buffer_pool::clear() {
  if (spare_.empty()) return false;
  spare_bytes_ = 0;
  free_without_gil(std::exchange(spare_, {}));
  return true;
}

}  // namespace tandem::python
