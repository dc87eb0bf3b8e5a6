// The first device's share of a tree of spawned tasks: one lease after another, with letters exchanged in between.
//
// A subtree crosses the bus as one task, and comes back as one result. So no join counter is shared between the sides.
#include "runtime/lease_terms.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/group_state.hpp"
#include "scheduler/tree_market.hpp"

#include <tandem/gpu/squad.hpp>
#include <tandem/group.hpp>

#include <cstring>

namespace tandem::detail {
namespace {

// The cores wait for their share this long at most, and the two copies and the launch cost a twentieth of it.
constexpr auto trading_lease = 1ms;
// A tree that the cores finish in this time, about that of one empty lease, never meets the device.
constexpr auto head_start_of_cores = 40us;
// Hands answer a request after their current task. It is repeated, ever more slowly, in case they had nothing then.
constexpr auto first_wait_for_offers = 50us, longest_wait_for_offers = 10'000us;

struct tree_step {
  gpu::step header;
  gpu::tree_lease tree;
  void (*run_on_sim)(unsigned kind, brood&);
};

void serve_on_sim(const void* wire) {
  const auto& step = *reinterpret_cast<const tree_step*>(static_cast<const gpu::step*>(wire) - 1);
  gpu::squad(step.tree, step.tree.family).serve(step.run_on_sim);
}

class envoy {
 public:
  envoy(tree_market& market, engine& scheduler, const task_record& root, bool sharing)
      : market_(market), scheduler_(scheduler), root_(root), sharing_(sharing) {}

  std::optional<launcher::failure> work(launcher& device) {
    if (sharing_) market_.take_for_device(mail_, head_start_of_cores, false);
    while (await_work()) {
      if (std::optional<launcher::failure> failed = find_room()) {
        if (!sharing_ || has_used_device_) return failed;
        leave_all_to_cores();
        return std::nullopt;
      }
      if (std::optional<launcher::failure> failed = run_lease(device)) {
        market_.close();
        scheduler_.devices.trees().give_back(std::move(memory_));
        return failed;
      }
    }
    if (memory_) scheduler_.devices.trees().give_back(std::move(memory_));
    return std::nullopt;
  }

  bool has_used_device() const { return has_used_device_; }

 private:
  backend& device() const { return scheduler_.memory->space.device(); }

  bool await_work() {
    const bool has_room = counters_.busy < tree_.squads / 2 && market_.idle_hands() == 0;
    if (sharing_ && counters_.busy != 0 && has_room) market_.request_for_device();
    market_.take_for_device(mail_, {}, sharing_);
    const auto goes_on = [&] { return !market_.is_closed() && !is_cancelled(root_); };
    for (auto patience = first_wait_for_offers; counters_.busy == 0 && mail_.empty() && goes_on();) {
      if (sharing_) market_.request_for_device();
      market_.take_for_device(mail_, patience, sharing_);
      // Its hands may still be queued, with every thread blocked as this one is.
      if (patience == longest_wait_for_offers) scheduler_.threads.ensure_progress();
      patience = std::min(2 * patience, longest_wait_for_offers);
    }
    return goes_on();
  }

  void leave_all_to_cores() {
    while (!market_.is_closed()) {
      market_.offer_to_cores(std::exchange(mail_, {}));
      market_.take_for_device(mail_, longest_wait_for_offers, false);
      scheduler_.threads.ensure_progress();
    }
  }

  std::optional<launcher::failure> find_room() {
    try {
      if (!memory_) {
        memory_ = scheduler_.devices.trees().take(scheduler_.memory->space);
        workers_ = device().workers_at_once(market_.family.kernel != nullptr ? market_.family.kernel() : nullptr);
        tree_ = memory_->begin(market_.family.traits, workers_);
      }
      counters_.cells_made = std::min(counters_.cells_made, tree_.cell_capacity);
      if (counters_.short_of_cells != 0) memory_->grow_cells(tree_);
      if (counters_.short_of_rings != 0) memory_->grow_rings(tree_);
      return std::nullopt;
    } catch (const error& refusal) {
      if (device().fault()) throw;
      return launcher::failure{
          fmt::format("the GPU has no room for its waiting tasks ({}); spawn fewer at a time, or use on_cpu",
                      refusal.what()),
          {}};
    }
  }

  std::optional<launcher::failure> run_lease(launcher& launches) {
    tree_.letters = static_cast<unsigned>(std::min<std::size_t>(mail_.size(), gpu::most_letters));
    for (unsigned slot = 0; slot < tree_.letters; ++slot) write_letter(slot);
    tree_.surplus_wanted = sharing_ ? market_.idle_hands() : 0;
    const bool trades = sharing_ || tree_.family.host_only != 0;
    const std::chrono::microseconds duration = trades ? trading_lease : lease_duration;
    tree_.duration =
        static_cast<gpu::word>(device().description().ticks_per_microsecond * static_cast<double>(duration.count()));

    gpu::tree_counters fresh{};
    fresh.busy = counters_.busy + tree_.letters;
    fresh.cells_made = counters_.cells_made;
    memory_->send_counters(tree_, fresh);

    constexpr std::uint16_t wire_bytes = sizeof(tree_step) - sizeof(gpu::step);
    const tree_step step{{reinterpret_cast<gpu::word>(&serve_on_sim), 1, wire_bytes, sizeof(tree_step), 1, false},
                         tree_,
                         market_.family.run};
    gpu_kind kind{};
    kind.launch_symbol = market_.family.kernel;
    if (auto failed = launches.run(std::as_bytes(std::span(&step, 1)), workers_, kind)) return failed;

    tree_.first = false;
    has_used_device_ = true;
    counters_ = memory_->fetch_counters(tree_);
    counters_.busy -= tree_.letters - counters_.letters_read;
    scheduler_.loops_on_gpu.fetch_add(counters_.tasks_run, relaxed);
    forget_delivered();
    read_letters();
    return std::nullopt;
  }

  void write_letter(unsigned slot) {
    core_cell& from = *mail_[slot];
    auto* const to = reinterpret_cast<gpu::letter*>(memory_->inbox() + std::size_t{slot} * tree_.family.cell_bytes);
    *to = {from.kind(), from.kind() == gpu::finished_kind ? from.device_cell : lend(from)};
    std::memcpy(to + 1, from.body(), market_.body_bytes());
  }

  unsigned lend(core_cell& task) {
    if (free_tickets_.empty()) {
      lent_.push_back(&task);
      return static_cast<unsigned>(lent_.size() - 1);
    }
    const unsigned ticket = free_tickets_.back();
    free_tickets_.pop_back();
    lent_[ticket] = &task;
    return ticket;
  }

  // Squads read letters in order. Those that they left are written again for the next lease.
  void forget_delivered() {
    for (unsigned slot = 0; slot < tree_.letters; ++slot) {
      const gpu::letter& sent = letter_in(tree_.inbox, slot);
      const bool was_read = slot < counters_.letters_read;
      if (sent.kind == gpu::finished_kind && was_read) market_.free_cell(spare_, *mail_[slot]);
      if (sent.kind != gpu::finished_kind && !was_read) free_tickets_.push_back(sent.address);
    }
    mail_.erase(mail_.begin(), mail_.begin() + counters_.letters_read);
  }

  void read_letters() {
    cell_list arrived;
    for (unsigned slot = 0; slot < counters_.letters_sent; ++slot) {
      const gpu::letter& from = letter_in(tree_.outbox, slot);
      core_cell& to = from.kind == gpu::finished_kind ? take_back(from.address) : borrow(from);
      std::memcpy(to.body(), &from + 1, market_.body_bytes());
      if (to.parent == nullptr && to.device_cell == gpu::no_cell) return market_.close();
      arrived.push_back(&to);
    }
    market_.offer_to_cores(arrived);
  }

  core_cell& take_back(unsigned ticket) {
    core_cell& task = *lent_[ticket];
    free_tickets_.push_back(ticket);
    task.state.store(gpu::cell_state::of(gpu::finished_kind, gpu::cell_state::wanted(task.state.load(relaxed))),
                     relaxed);
    return task;
  }

  core_cell& borrow(const gpu::letter& task) {
    return *::new (&market_.new_cell(spare_))
        core_cell{gpu::cell_state::of(task.kind, true), task.address, nullptr, nullptr, nullptr};
  }

  const gpu::letter& letter_in(const unsigned char* box, unsigned slot) const {
    return *reinterpret_cast<const gpu::letter*>(box + std::size_t{slot} * tree_.family.cell_bytes);
  }

  gpu::tree_counters counters_{};
  tree_market& market_;
  engine& scheduler_;
  const task_record& root_;
  std::unique_ptr<tree_memory> memory_;  // from the first lease on
  gpu::tree_lease tree_{};
  cell_list mail_, spare_, lent_;
  std::vector<unsigned> free_tickets_;
  unsigned workers_ = 0;
  const bool sharing_;
  bool has_used_device_ = false;
};

}  // namespace

bool work_as_envoy(tree_market& market, engine& scheduler, const task_record& root, bool sharing) {
  envoy self(market, scheduler, root, sharing);
  const auto failed = scheduler.devices.launch(root, [&](launcher& device) { return self.work(device); });
  if (failed) throw failure_of(root, failed->why);
  if (!market.is_closed()) throw cancelled();
  return self.has_used_device();
}

}  // namespace tandem::detail
