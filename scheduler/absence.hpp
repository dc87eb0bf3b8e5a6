// The sleep of a thread in a wait. It lends its place to every hosted pool, since any might have what it awaits.
#pragma once

#include "scheduler/hosting.hpp"

namespace tandem::detail {

class absence {
 public:
  // `awaited` may be null, or on its way out.
  explicit absence(engine* awaited) {
    if (hosting::was_ever_used()) [[unlikely]]
      lend_to_all(awaited);
  }
  absence(const absence&) = delete;
  absence& operator=(const absence&) = delete;
  ~absence();

  // How long the thread may sleep between calls of look_for_stalls().
  clock::duration patience() const { return loans_.empty() ? forever : tuning::hosted_stall; }
  // Gives one more place to a pool that has jobs and finishes none, if the host may be what holds it up.
  void look_for_stalls();

 private:
  struct loan {
    std::shared_ptr<hosting> to;
    std::optional<seating> where;  // unset if pool::block() has made the loan
    std::uint64_t tasks_finished;
    bool stalled = false;
  };

  void lend_to_all(engine* awaited);
  void lend_to(engine&);

  std::vector<loan> loans_;
  clock::time_point next_look_;
};

}  // namespace tandem::detail
