// Where running loops ask for threads. Any number of idle threads see one write here, whereas a deque hands its jobs
// to one thief at a time.
//
// A loop lives on the stack of its *leader*, the thread that runs its task. The others are *visitors*.
//
// A visitor names the slot in worker::visiting, which is a hazard pointer: threads that all counted themselves in and
// out at one word would take turns for microseconds. Only a leader that must sleep counts those that it finds there.
//
// Invariant: a loop is used only by visitors that name its slot. A visitor does that and then reads the slot's pointer.
// The leader clears the pointer and then looks for visitors. Both orders are sequentially consistent.
// Slots last as long as the pool, so a late visitor finds either no loop or the slot's next one.
#pragma once

#include "scheduler/pool/worker.hpp"

#include <tandem/policy.hpp>

#include <array>
#include <span>

namespace tandem::detail {

class open_loop {
 public:
  // Runs some of the loop. `first` is a hint that this thread has not been in it before.
  // Returns the time before which it should not come back.
  virtual clock::time_point visit(worker&, bool first) noexcept = 0;

 protected:
  ~open_loop() = default;
};

class loop_board {
 public:
  // Where a visitor will read. Each is found through the loop, so without these it would wait for one cache miss after
  // another. They are only prefetched, and may be those of an earlier loop.
  struct directions {
    relaxed_atomic<const void*> task, body;
    relaxed_atomic<const void*> shares;  // null, or one for each thread
  };
  static constexpr std::size_t share_bytes = 2 * cache_line;

  struct alignas(2 * cache_line) slot {
    slot() { visits.unfinished.count_down(1); }

    std::atomic<open_loop*> loop{nullptr};
    relaxed_atomic<bool> is_brief;  // as far as earlier loops of its kind say
    directions ahead;
    // The job that the visitors are in, as far as waits are concerned. It is never run.
    branch visits{callback(do_nothing), nullptr};
    priority level = priority::normal;
  };

  // A slot for a loop of `task`. Null if the board is full.
  slot* reserve(job& task, priority);
  // Lets visitors in, and advertises the loop.
  void open(slot&, open_loop&, bool is_brief, const directions&);
  // Lets no more in.
  static void close(slot& of) { of.loop.store(nullptr, seq_cst); }

  static bool has_visitors(const slot&, std::span<worker* const> everyone);
  // Has the latch of `visits` count the present visitors until they leave. The leader must then wait for it.
  static void count_visitors(slot&, std::span<worker* const> everyone);

  // For a closed slot whose visitors have left.
  void release(slot&);

  // An advertised loop counts as a queued job, so call pool::notify_work() after this and after open().
  void advertise(slot& of) { wanted(of.level).fetch_or(bit_of(of), seq_cst); }
  void withdraw(slot& of) {
    if ((wanted(of.level).load(seq_cst) & bit_of(of)) != 0) wanted(of.level).fetch_and(~bit_of(of), seq_cst);
  }

  bool advertises(priority level, std::memory_order order = relaxed) const {
    return static_cast<std::uint32_t>(wanted_[index_of(level)].load(order)) != 0;
  }

  // A job that visits an advertised loop, which the caller must run at once. Null if there is none.
  job* find(worker& self, priority level) { return advertises(level) ? invite(self, level) : nullptr; }

  struct invitation {
    bool is_brief;         // the loop should soon be over
    bool has_missed_some;  // other loops have been opened since the thread's last visit
  };
  // For a job that the caller has just found. Empty unless it is such a visit.
  static std::optional<invitation> invitation_in(const worker& self, const job& found);

 private:
  static constexpr unsigned slot_count = 32;
  static constexpr std::uint64_t one_opening = std::uint64_t{1} << slot_count;

  static std::size_t index_of(priority level) {
    return level == priority::normal ? 0 : level == priority::high ? 1 : 2;
  }
  static void do_nothing() {}
  static void visit_chosen_loop();

  job* invite(worker&, priority);
  std::atomic<std::uint64_t>& wanted(priority level) { return wanted_[index_of(level)]; }
  std::uint64_t bit_of(const slot& of) const { return std::uint64_t{1} << (&of - slots_.data()); }

  // For each priority: a bit for each advertised slot, and above them how many loops have been opened.
  alignas(2 * cache_line) std::array<std::atomic<std::uint64_t>, 3> wanted_{};
  alignas(2 * cache_line) std::atomic<std::uint32_t> in_use_{0};
  std::array<slot, slot_count> slots_;
};

}  // namespace tandem::detail
