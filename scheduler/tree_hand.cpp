// One core's share of a tree of spawned tasks. It goes depth first, from a list and not on the stack.
#include "scheduler/group_state.hpp"
#include "scheduler/tree_market.hpp"

#include <tandem/group.hpp>

namespace tandem::detail {
namespace {

using gpu::cell_state;

class hand : brood {
 public:
  explicit hand(tree_market& market) : market_(market) {
    add_on_host = [](brood& self, birth child) { return static_cast<hand&>(self).add(child); };
    take_result_on_host = [](brood& self) { return static_cast<hand&>(self).take_result(); };
  }

  void work(const task_record& root) {
    tally& tasks_run = this_worker->tasks_run;
    const bool cancellable = can_be_cancelled(root);
    while (!market_.is_closed() && (!ready_.empty() || market_.take_for_hand(ready_))) {
      if (cancellable && is_cancelled(root)) throw cancelled();
      if (ready_.size() > 1 && market_.has_demand(answered_)) market_.meet_demand(ready_, answered_);
      own_ = ready_.back();
      ready_.pop_back();
      body = own_->body();
      children = 0;
      continuation = gpu::finished_kind;
      last_child_ = nullptr;
      if (const unsigned kind = own_->kind(); kind != gpu::finished_kind) {
        market_.family.run(kind, *this);
        tasks_run.add();
      }
      settle();
    }
  }

 private:
  void* add(birth child) {
    core_cell& made = market_.new_cell(spare_);
    made.state.store(cell_state::of(child.kind, child.wanted), relaxed);
    made.parent = own_;
    made.last_child = nullptr;
    made.earlier_sibling = last_child_;
    if (child.wanted) last_child_ = &made;
    ready_.push_back(&made);
    return made.body();
  }

  // Freeing a cell may give it to another hand, so each waits until the next call.
  const void* take_result() {
    if (taken_ != nullptr) market_.free_cell(spare_, *taken_);
    taken_ = own_->last_child;
    if (taken_ == nullptr) return nullptr;
    own_->last_child = taken_->earlier_sibling;
    return taken_->body();
  }

  void settle() {
    while (take_result() != nullptr) {}
    const bool wanted = cell_state::wanted(own_->state.load(relaxed));
    own_->state.store(cell_state::of(continuation, wanted, children), relaxed);
    own_->last_child = last_child_;
    if (children != 0) return;
    if (continuation != gpu::finished_kind) return ready_.push_back(own_);

    core_cell* const parent = own_->parent;
    if (parent == nullptr) return own_->device_cell == gpu::no_cell ? market_.close() : market_.offer_to_device(*own_);
    if (!wanted) market_.free_cell(spare_, *own_);
    // Passes this task's writes to whichever sibling is the last to do the same.
    if (cell_state::children(parent->state.fetch_sub(1, acq_rel)) == 1) ready_.push_back(parent);
  }

  tree_market& market_;
  cell_list ready_, spare_;
  core_cell* own_ = nullptr;
  core_cell* last_child_ = nullptr;
  core_cell* taken_ = nullptr;
  unsigned answered_ = 0;
};

}  // namespace

void work_as_hand(tree_market& market, const task_record& root) { hand(market).work(root); }

}  // namespace tandem::detail
