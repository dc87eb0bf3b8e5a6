// Moves a pipeline's items from station to station. It has no threads or queues: its attendants are ordinary tasks,
// children of the pipeline's own, and each serves whichever station has an item until none has.
//
// Every station takes items in the source's order, so its queue is just the number of the next one.
// Invariant: while an item below `end_` is unfinished, an attendant has been submitted and has not left. One that
// leaves has seen, under the lock, that no station is ready, and that another is at hand or else each station which
// waits for a task has an attendant submitted to follow that task. So the pipeline is over exactly when its children
// are.
#pragma once

#include "scheduler/notes.hpp"
#include "scheduler/scope.hpp"
#include "scheduler/station.hpp"

namespace tandem::detail {

class conveyor {
 public:
  conveyor(engine&, stage_list, std::size_t in_flight, std::string_view name);

  void declare(needs& sink) const { line_.declare(sink); }
  // From the pipeline's task.
  void start();

 private:
  struct attendant;

  // Items that one attendant takes through one station, or else sweeps through them all, one by one in one slot.
  struct piece {
    station* at = nullptr;
    std::uint64_t first = 0;
    std::size_t first_slot = 0, count = 0;
    bool sweeps = false;
    bool timed = false;
    bool is_brief = false;     // its attendant stays at hand
    bool summons = false;      // another attendant, for what else is ready
    bool lends_place = false;  // to a stand-in, since it will probably block
  };

  struct outcome {
    std::size_t passed = 0;
    std::exception_ptr error;
    clock::time_point begun, ended;
  };

  std::size_t after(std::size_t slot_number) const { return slot_number + 1 == slots_.size() ? 0 : slot_number + 1; }

  handle new_attendant(bool* called_by);
  void submit_attendant(bool* called_by, std::span<const handle> earlier = {});
  void attend(bool& called_by);
  outcome serve(const piece&);
  void conclude();

  // These need the lock.
  void account_for(const piece&, outcome&);
  void note_time(const piece&, const outcome&);
  void rest_source();
  void end_at(std::uint64_t item, std::exception_ptr cause);
  bool has_arrived_at(const station&) const;
  bool has_item(station&);
  bool is_ready(station&);
  bool should_stay_at(station&);
  piece take(station&);
  std::size_t items_to_sweep() const;
  bool awaits_task(const station&) const;
  void watch_tasks();
  station* latest_ready();
  bool is_worth_lingering() const;
  bool linger();
  bool is_news();
  station* next_station(station* previous);
  piece next_piece(station* previous);
  void leave();

  engine& scheduler_;
  station_line line_;
  std::vector<slot> slots_;
  child_scope* children_ = nullptr;

  alignas(cache_line) spin_lock lock_;  // guards the rest, and what says so in stations and slots
  bool summoned_ = false;               // an attendant is on its way to what is ready
  bool resting_ = false;                // the source waits for an attendant that has queued behind other work
  bool lingering_ = false;              // an attendant polls for something to be ready
  unsigned attendants_ = 0;
  unsigned at_hand_ = 0;            // those that will look at the stations again within microseconds
  std::uint64_t end_ = UINT64_MAX;  // the first item that is not wanted
  std::exception_ptr error_;        // of that item
  clock::time_point rested_at_;

  alignas(cache_line) loose<bool> has_news_;  // for the lingering attendant
  loose<unsigned> senders_;         // attendants that are making tasks, and so poll the devices at their own pace
  std::vector<weak_task> awaited_;  // by the lingering one
};

}  // namespace tandem::detail
