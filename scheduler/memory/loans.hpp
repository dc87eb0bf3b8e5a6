// Lets the children of a task use the GPU's copies of cached memory.
//
// The coherence state follows the tasks from outside, and takes a task on a core to use the host's bytes. So a scope of
// children *borrows* the device's bytes, and keeps a state of its own for them, with copies that are children too.
// Nothing notices when a task touches its own in, out or inout, so those bytes go back whenever it has waited for their
// writer. The others go back when somebody reaches for them, and all do before the scope ends or is joined from.
//
// Invariant: a byte is held by loans of two scopes only if the later one's tasks follow the task that closes the first.
#pragma once

#include "scheduler/deps/range_map.hpp"
#include "scheduler/memory/cached_buffer.hpp"

#include <list>

namespace tandem::detail {

class child_scope;

// The bytes of cached memory that would have to move for a task to run on each side.
struct cached_bytes {
  std::size_t for_cores, for_device;
};

// Submits a copy among the caller's children, as a writer of the bytes.
void submit_transfer_as_child(scheduler_core&, const std::shared_ptr<device_copy>&, copy_side to, const range_set&);

// The loans of one cache. Call with `mutex` held, unless it says otherwise. A child is one of the calling thread's.
class loan_book {
 public:
  loan_book(scheduler_core& owner, std::mutex& mutex) : owner_(owner), mutex_(mutex) {}

  bool is_empty() const { return loans_.empty(); }
  bool has_lent(const cached_buffer&) const;
  // For a dying buffer.
  void forget(const cached_buffer&) noexcept;

  cached_bytes to_move(cached_buffer&, const viewed_range&, const task_record& parent);
  // Whether a child can use the device's copy, which must have memory that stays.
  bool can_lend(cached_buffer&, const viewed_range&, const task_record& parent);
  // These submit the copies that a child needs first.
  void lend(cached_buffer&, const viewed_range&, const task_record& parent, weak_task child);
  void use_in_place(cached_buffer&, const viewed_range&, const task_record& parent);

  enum class whose : std::uint8_t { all, undeclared, other_scopes };
  // Copies back at once what finished children have written in a view that is about to be used.
  void recall(const cached_buffer&, const viewed_range&, whose);
  // The same for all that the calling task may touch through its views.
  void recall_declared();
  // Submits the children that give back what the calling thread's scope has borrowed.
  void close_own() noexcept;

 private:
  struct loan {
    loan(child_scope& in, cached_buffer& of, bool is_declared) : home(&in), buffer(&of), declared(is_declared) {}

    child_scope* const home;
    cached_buffer* const buffer;
    const bool declared;           // by an ancestor that may write it
    bool closed = false;           // a child will end it
    range_set held;                // all that it has ever used
    range_set valid;               // on the device, once the children so far have run
    range_map<weak_task> writers;  // of what is newer there
  };
  using loan_list = std::list<loan>;

  // How a stretch that the device lacks can get there.
  enum class route : std::uint8_t { none, by_cache, by_loan };
  struct closing;

  // Calls visit(part, declared) for the parts of a view.
  template <class Visit>
  static void split(const viewed_range&, const task_record& parent, Visit);
  loan* find_own(const cached_buffer&, bool declared);
  loan& own(cached_buffer&, bool declared);
  range_set lacking(const cached_buffer&, byte_range, bool declared);
  route route_for(const cached_buffer&, byte_range, bool declared, const task_record& parent);
  static void find_true_writers(loan&, byte_range);
  void write_back(loan&, byte_range, bool forgets);
  void bring_to_host(loan&, byte_range);
  void submit_closing(loan_list::iterator, const range_set& after_users_of) noexcept;

  scheduler_core& owner_;
  std::mutex& mutex_;
  loan_list loans_;
};

}  // namespace tandem::detail
