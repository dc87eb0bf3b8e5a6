// The one record that every task has, wherever it runs.
//
// Invariant: a record is recycled only after it has finished and its last handle and hold are gone, and recycling
// changes its generation. So a (record, generation) pair names one task for ever, and needs no reference count.
// Edges are added under the record's lock, which cannot be had once the task has finished.
#pragma once

#include "runtime/retry_on_oom.hpp"
#include "scheduler/task/failure.hpp"
#include "scheduler/task/successors.hpp"

#include <tandem/detail/core.hpp>

#include <bit>
#include <string>

namespace tandem::detail {

class task_costs;
struct epoch;
struct gpu_links;
struct task_extras;

// Anything that a worker can run: a task, or with a null kind the branch of a join.
struct job {
  const task_kind* kind;
};

// Why a task runs where it does.
enum class reason : std::uint8_t {
  asked_for,
  forced,  // by TANDEM_PLACE
  devices_off,
  no_gpu_backend,
  no_gpu_found,
  device_starting,
  device_failed,
  copy,  // the runtime's own; only a trace says so
  no_device_code,
  unreachable_view,
  unreachable_pointer,
  device_view,
  atomics,  // it changes atomics that belong to this side
  // The cost model's:
  unmeasured,   // this side took it before both had been timed
  trial,        // to time this side, for the first time or again
  too_small,    // handing it to a device costs more than running it
  sooner,       // this side was expected to finish it first
  other_busy,   // the other side runs it faster, but had a queue
  neighbours,   // beside its predecessors, or where its chain runs faster
  cached_data,  // its cached memory was on this side
  split,        // a loop or a tree, shared by the sides' rates
};

// A payload that is not within its record leaves its address there. A borrowed one belongs to a recording, or to
// a split loop.
enum class payload_place : std::uint8_t { within, boxed, borrowed };

// A weak reference to a task: it does not keep the record from being recycled.
struct weak_task {
  std::uint64_t identity = 0;  // the record's `life` without its flags: its generation and its block's number

  task_record& record() const {
    return *static_cast<task_record*>(
        block_pool::numbered(static_cast<std::uint32_t>(identity) >> block_pool::number_shift));
  }

  bool unfinished() const;
  bool operator==(const weak_task&) const = default;
};

// A task's control block. Three of its words are state machines.
//
// `life` holds the generation, the block's number, and these flags. Recycling clears the flags.
//
//   Flag            Means                                    Set by
//   locked          `successors` is in use; cannot finish    any thread, in lock(); unlock() clears it
//   listed          a thread with no handle may lock it      the submitter in list(), or whoever adds an edge
//   has_successors  an edge leaves the task                  whoever adds the edge, on unlocking
//   watched         a thread may be asleep on the word       that thread, in sleep_until_finished()
//   finished        the outcome is final; lock() fails       whoever finishes the task, in close()
//
// `pending` says what the task is waiting for.
//
//   Value        Means                                       Written by
//   linking - n  still gaining edges, n of them satisfied    new_task(); edge_builder::start() takes the bias off
//   n > 0        n unfinished predecessors, of which a       each predecessor's finisher subtracts 1; the dispatcher
//                device that has the task counts as one      or stream executor adds the device's 1
//   claimable    ready, and in a queue of the cores          whoever queues it
//   open_event   an event that nobody has settled            the event's creator
//   0            one thread has it, to run or to finish      whoever claims it or subtracts the last 1
//
// A task that is claimed from its queue while it has no handle stays `claimable`, since nobody can compete for it.
//
// `slot` says how far a device has got with the task.
//
//   Value                 Means                              Written by
//   not_sent              no device has it                   new_task(), or a device that gives it back unrun
//   a ring and a ticket   in that batch, open or sent        the dispatcher, under the gpu_queue's lock
//   with_stream_executor  a native task, bound for a stream  the stream executor
//   ran_on_device         back, having run                   whichever of those two had it
//   failed_on_device      back, without having succeeded     likewise
struct task_record : job {
  // The bits of `life`, which also holds the block's number. A listed task may be locked by a thread that has no
  // handle: one that has a weak_task, or that walks the pool's blocks.
  static constexpr std::uint64_t locked = 1, finished = 2, watched = 4, has_successors = 8, listed = 16, flags = 31;
  static constexpr std::uint64_t one_generation = std::uint64_t{1} << 32;
  // The units of `references`. A hold belongs to the scheduler: to a queue entry, or to whoever runs the task.
  static constexpr std::uint32_t one_hold = 1, one_handle = 4;
  // Values of `pending` besides counts: for an event that nobody has settled, while edges are being added, and while
  // in a queue that anyone may claim it from.
  static constexpr std::uint32_t open_event = 1U << 29, linking = 1U << 30, claimable = 1U << 31;
  // Values of `slot` besides those of dispatcher::slot_for().
  static constexpr std::uint16_t not_sent = 0xffff, ran_on_device = 0xfffe, failed_on_device = 0xfffd,
                                 with_stream_executor = 0xfffc;

  std::atomic<std::uint64_t> life;
  std::atomic<std::uint32_t> references;
  std::atomic<std::uint32_t> pending;  // unfinished predecessors, and one more while the device has the task
  epoch* counted_in;
  std::atomic<failure_ref*> outcome;  // null for success; set at most once
  successor_list successors;
  task_extras* extras;  // null for most
  std::uint32_t order;  // within its epoch
  delivery_stamp stamp;
  std::atomic<std::uint16_t> slot;  // see the table above
  std::uint8_t step;                // its place in its batch; written under the gpu_queue's lock
  relaxed_atomic<placement> where;  // `anywhere` until a side is chosen
  relaxed_atomic<reason> why;
  relaxed_atomic<std::uint8_t> device;  // which one, once `where` is `gpu`
  std::uint8_t size_class : 2;
  payload_place storage : 2;
  bool takes_stream : 1;        // on a device, and not the resident workers
  bool uses_device_copies : 1;  // of cached memory
  bool borrows_extras : 1;      // which are then only read, and only until it has finished

  // For a task that a device may run, this follows the record. Then comes the payload.
  struct portable_part {
    std::atomic<gpu_links*> links;
    task_costs* costs;  // null if neither placement nor tuning has a say
  };
  portable_part& portable() { return *reinterpret_cast<portable_part*>(this + 1); }
  gpu_links* links() { return portable().links.load(acquire); }  // pairs with gpu_queue::send_early()
  task_costs* costs() { return kind->gpu != nullptr ? portable().costs : nullptr; }

  static std::size_t payload_offset(const task_kind& of) {
    return sizeof(task_record) + (of.gpu != nullptr ? sizeof(portable_part) : 0);
  }
  void* payload() {
    void* const at = reinterpret_cast<char*>(this) + payload_offset(*kind);
    return storage == payload_place::within ? at : *static_cast<void**>(at);
  }

  unsigned magnitude() { return kind->magnitude != nullptr ? kind->magnitude(payload()) : 0; }

  // A tree starts on a core wherever its tasks run.
  bool is_bound_for_device() const { return where == placement::gpu && !kind->starts_on_core; }
  bool is_placed_by_cost() const { return why >= reason::unmeasured; }
  // What the model chose for a device can still run on the cores if that fails, unless its data was there.
  bool may_fall_back() const { return is_placed_by_cost() && !uses_device_copies; }

  // "task \"name\"", or "an unnamed task".
  std::string label() const;

  weak_task weak() const { return {life.load(relaxed) & ~flags}; }
  bool is_finished() const { return (life.load(acquire) & finished) != 0; }  // pairs with close()

  // Fails if that task has finished. While locked, it cannot.
  bool lock(weak_task expected) {
    std::uint64_t seen = life.load(acquire);
    for (unsigned turn = 0; (seen & (~flags | finished)) == expected.identity; ++turn) {
      if ((seen & locked) == 0 && life.compare_exchange_weak(seen, seen | locked, acquire)) return true;
      back_off(turn);
      seen = life.load(acquire);
    }
    return false;
  }
  bool lock() { return lock(weak()); }
  void unlock(std::uint64_t setting = 0) {
    assert((setting & ~flags) == 0);
    life.store((life.load(relaxed) | setting) & ~locked, release);
  }

  // For a task that no other thread knows yet.
  void list() { unlock(listed); }

  // Marks the task finished and wakes its waiters. Its successors then belong to the caller.
  void close() {
    assert(!is_finished());
    const bool has_no_handle = references.load(acquire) == one_hold;
    std::uint64_t seen = life.load(acquire) & ~locked;
    if (has_no_handle && (seen & listed) == 0) return life.store(seen | finished, relaxed);
    for (unsigned turn = 0; !life.compare_exchange_weak(seen, seen | finished, acq_rel); ++turn) {
      seen &= ~locked;
      back_off(turn);
    }
    if ((seen & watched) != 0) futex_wake(&life);
  }

  void sleep_until_finished(clock::duration limit) {
    static_assert(std::endian::native == std::endian::little, "the futex is the low half of `life`");
    if (!lock()) return;
    const std::uint64_t expected = (life.load(relaxed) | watched) & ~locked;
    unlock(watched);
    futex_wait(&life, static_cast<std::uint32_t>(expected), limit);
  }

  // For whoever took the task from a queue. Loses to a waiter that claimed it first, and then drops the queue's hold.
  bool claim_from_queue() {
    // Only the holder of a handle can compete. Pairs with drop().
    if (references.load(acquire) < one_handle && pending.load(relaxed) == claimable) return true;
    if (claim()) return true;
    drop(one_hold);
    return false;
  }

  // For a waiter that has a handle.
  bool claim_in_place() {
    if (pending.load(relaxed) != claimable || !claim()) return false;
    references.fetch_add(one_hold, relaxed);
    return true;
  }

  // For an executor that sends the task ahead of its predecessors. Fails if it has become ready meanwhile.
  bool add_device_share() {
    std::uint32_t seen = pending.load(relaxed);
    do {
      if (seen == 0 || seen == claimable) return false;
    } while (!pending.compare_exchange_weak(seen, seen + 1, acq_rel));
    return true;
  }

  // The first cause stays.
  void fail_with(failure_ref cause) noexcept;
  void fail_with(const std::exception_ptr& cause) noexcept;
  // For a submission that ran out of memory with some of its edges made: it keeps them, but is skipped in silence.
  void withdraw() noexcept;
  bool is_withdrawn() const;
  bool has_failed() const { return outcome.load(acquire) != nullptr; }

  void drop(std::uint32_t unit) noexcept {
    assert(unit == one_hold || unit == one_handle);
    assert(references.load(relaxed) >= unit);
    if (references.load(acquire) == unit || references.fetch_sub(unit, acq_rel) == unit) recycle();
  }

  // Whether finishing and recycling it would have nothing to destroy.
  bool owns_nothing() {
    return kind->destroy_call == nullptr && kind->destroy_result == nullptr && storage == payload_place::within &&
           extras == nullptr && !has_failed() && (kind->gpu == nullptr || links() == nullptr);
  }

  // Finishes and recycles in one step a task that owns nothing and has no handles, unless it has successors.
  bool recycle_if_unfollowed() {
    assert(owns_nothing());
    std::uint64_t seen = life.load(acquire);
    if ((seen & (locked | has_successors)) != 0) return false;
    const std::uint64_t next = (seen & ~flags) + one_generation;
    if ((seen & listed) == 0) {
      life.store(next, release);
    } else if (!life.compare_exchange_strong(seen, next, acq_rel)) {
      return false;
    }
    block_pool::give(this, size_class);
    return true;
  }

  void recycle() noexcept;

 private:
  bool claim() {
    std::uint32_t expected = claimable;
    return pending.compare_exchange_strong(expected, 0, acquire, relaxed);  // pairs with the release in enqueue()
  }
};

// Three views and the record then fill two cache lines.
static_assert(sizeof(task_record) == 80);

inline bool weak_task::unfinished() const {
  return identity != 0 && (record().life.load(acquire) & (~task_record::flags | task_record::finished)) == identity;
}

// A task that runs the same payload as `original`, which must outlive it.
task_record& new_instance_of(task_record& original);

// Puts a T in a record's block, leaving alone the part that stale weak references may read.
template <class T>
struct beside_record {
  static void* operator new(std::size_t) {
    return static_cast<char*>(block_pool::take(size_class())) + sizeof(task_record);
  }
  static void operator delete(void* object) {
    block_pool::give(static_cast<char*>(object) - sizeof(task_record), size_class());
  }

 private:
  friend T;
  beside_record() = default;

  static constexpr unsigned size_class() {
    static_assert(sizeof(task_record) + sizeof(T) <= block_pool::bytes_in(block_pool::classes - 1));
    return (sizeof(task_record) + sizeof(T) - 1) / cache_line;
  }
};

// The error for tandem::fail(why) in a task, the same on every processor.
error failure_of(const task_record&, std::string_view why);

}  // namespace tandem::detail
