// Random programs must do what their serial run does, failures included, however the runtime is set up.
// TANDEM_TEST_SEED=17 runs that seed alone, and TANDEM_TEST_SEED=1-5000 all of those.
#include "conformance/serial_oracle.hpp"

#include <list>

using namespace test::programs;

namespace {

struct overwrite : formula {
  TANDEM_FN void operator()(tandem::in<cell> from, tandem::out<cell> to) const {
    if (fails) return tandem::fail("planned");
    const cell input = digest(from);
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = blend(input, 0, i);
  }
};

struct update : formula {
  TANDEM_FN void operator()(tandem::team& team, tandem::in<cell> from, tandem::inout<cell> to) const {
    if (fails) return tandem::fail("planned");
    const cell input = digest(from);
    team.sync();
    team.for_each(to.size(), [&](std::size_t i) { to[i] = blend(input, to[i], i); });
  }
};

struct update_each : formula {
  TANDEM_FN void operator()(std::size_t i, tandem::inout<cell> to) const {
    if (fails) return tandem::fail("planned");
    to[i] = blend(salt, to[i], i);
  }
};

using bank_array = std::array<tandem::buffer<cell>, banks>;
using task_list = std::vector<tandem::task<void>>;

template <class Use>
auto with_policy_for(side where, Use use) {
  return where == side::cpu ? use(tandem::on_cpu) : where == side::gpu ? use(tandem::on_gpu) : use(tandem::anywhere);
}

// One program on its way through Tandem.
class performance {
 public:
  performance(tandem::runtime& rt, bank_array& memory, const program& of) : rt_(rt), memory_(memory), program_(of) {
    for (const instructions& steps : of.graphs) {
      graphs_.push_back(rt.record([&](tandem::recorder& into) {
        for (const instruction& each : steps) record(into, each);
      }));
    }
  }

  // Errors are taken only at the end, so each holds back all that comes after it.
  std::vector<outcome> play() {
    std::vector<outcome> seen(program_.main.size());
    task_list tasks(seen.size());
    for (std::size_t i = 0; i < seen.size(); ++i) {
      if (i == program_.cancel_before) cancelled_.cancel();
      seen[i].error = error_of([&] { tasks[i] = submit(program_.main[i], tasks); });
      seen[i].accepted = !seen[i].error;
    }
    cancelled_.cancel();
    for (std::size_t i = 0; i < seen.size(); ++i) {
      if (seen[i].accepted) seen[i].error = error_of([&] { tasks[i].get(); });
    }
    // Further children of a failed parent may have errors of their own.
    const bool any_failed = std::ranges::any_of(seen, [](const outcome& each) { return each.error.has_value(); });
    while (error_of([&] { lasting_.wait(), rt_.wait(); })) REQUIRE((any_failed || may_fail_unseen));
    return seen;
  }

  template <class Action>
  static std::optional<std::string> error_of(Action action) {
    const std::string message = test::message_of(action);
    return message != "nothing was thrown" ? std::optional(message) : std::nullopt;
  }

  bool may_fail_unseen = false;  // as a copy of cached memory does when the device faults

 private:
  tandem::slice<cell> cells_of(run range) const {
    return memory_[range.offset / bank_cells].slice(range.offset % bank_cells, range.count);
  }

  void record(tandem::recorder& into, const instruction& step) const {
    with_policy_for(step.where, [&](const auto& policy) {
      if (step.does == shape::update)
        return into.submit(policy, update{step.with}, cells_of(step.from), cells_of(step.to));
      into.submit(policy, overwrite{step.with}, cells_of(step.from), cells_of(step.to));
    });
  }

  template <class Policy>
  Policy modified(Policy policy, const instruction& next, const task_list& siblings) const {
    for (const std::size_t i : next.after) policy = policy.after(siblings[i]);
    if (next.urgency != tandem::priority::normal) policy = policy.priority(next.urgency);
    if (next.within == membership::none) return policy;
    return policy.within(next.within == membership::lasting_group ? lasting_ : cancelled_);
  }

  void submit_children(const instruction& parent) const {
    const auto submit_all = [&] {
      task_list children;
      for (const instruction& each : parent.children) children.push_back(submit(each, children));
    };
    parent.manner == parenting::joins ? rt_.join([] {}, submit_all) : submit_all();
    if (parent.manner == parenting::waits) rt_.wait();
  }

  tandem::task<void> submit(const instruction& next, const task_list& siblings) const {
    if (next.does == shape::replay) return rt_.replay(graphs_[next.graph]);
    const tandem::slice<cell> from = cells_of(next.from), to = cells_of(next.to);
    if (next.does == shape::parent) {
      const auto parent = [this, &next](tandem::in<cell>, tandem::inout<cell>) { submit_children(next); };
      return rt_.submit(modified(tandem::on_cpu, next, siblings), parent, from, to);
    }
    return with_policy_for(next.where, [&](const auto& plain) {
      const auto policy = modified(plain, next, siblings);
      if (next.does == shape::loop) return rt_.for_each(policy, to.size(), update_each{next.with}, to);
      if (next.does == shape::update) return rt_.submit(policy, update{next.with}, from, to);
      return rt_.submit(policy, overwrite{next.with}, from, to);
    });
  }

  tandem::runtime& rt_;
  bank_array& memory_;
  const program& program_;
  std::vector<tandem::graph> graphs_;
  tandem::group lasting_, cancelled_;
};

// Every error is taken at the end of a program, so the next one starts clean on the same memory.
void check_program(tandem::runtime& rt, bank_array& memory, const program& next, hazards around) {
  std::vector<cell> start;
  for (const tandem::buffer<cell>& bank : memory) start.insert(start.end(), bank.begin(), bank.end());
  performance played(rt, memory, next);
  played.may_fail_unseen = around.device_faults && around.device_holds_data;
  serial_oracle oracle(next, start, around);
  oracle.judge(played.play());
  for (std::size_t bank = 0; bank < banks; ++bank) {
    const bool lost = performance::error_of([&] { rt.wait(memory[bank]); }).has_value();
    REQUIRE((!lost || played.may_fail_unseen));
    if (!lost) oracle.check_bank(bank, memory[bank].data());
  }
}

void check_seed(unsigned seed) {
  INFO("run this again with TANDEM_TEST_SEED=", seed);
  generator random(seed, test::device() != "none");
  const bool on_sim = test::device() == "sim";
  const hazards around{.device_faults = random.once_in(4) && on_sim, .device_holds_data = random.once_in(2)};
  std::list<test::variable> set;
  if (random.once_in(2)) set.emplace_back("TANDEM_SHAPE", std::array{"256x2", "128x1", "32x4"}[random.below(3)]);
  if (random.once_in(3)) set.emplace_back("TANDEM_SIM_DELAYS", std::to_string(seed).c_str());
  if (around.device_faults) set.emplace_back("TANDEM_SIM_FAULT_AFTER", std::to_string(random.below(40)).c_str());

  tandem::options chosen = test::on_device(std::array{1U, 2U, 8U}[seed % 3]);
  chosen.gpus = random.once_in(3) ? 3 : 1;
  chosen.cache_bytes = random.below(banks) * bank_cells * sizeof(cell);
  tandem::runtime rt(chosen);
  bank_array memory;
  for (tandem::buffer<cell>& bank : memory) {
    const bool cached = around.device_holds_data && !random.once_in(4);
    bank = rt.alloc<cell>(bank_cells, cached ? tandem::memory::cached : tandem::memory::shared);
  }
  for (unsigned round = 0; round < (around.device_faults ? 1 : 3); ++round) {
    CAPTURE(round);
    check_program(rt, memory, random.next_program(120), around);
  }
}

std::pair<unsigned, unsigned> first_and_last_seed() {
  if (const char* const asked = std::getenv("TANDEM_TEST_SEED")) {
    char* rest = nullptr;
    const auto first = static_cast<unsigned>(std::strtoul(asked, &rest, 10));
    return {first, *rest == '-' ? static_cast<unsigned>(std::stoul(rest + 1)) : first};
  }
  const std::string device = test::device();
  const std::size_t count = device == "none" ? 200 : test::scaled(device == "sim" ? 500 : 60);
  const unsigned first = 1000 * test::usual_threads();  // so that each run of the suite in CI tries others
  return {first, first + static_cast<unsigned>(test::sanitized ? count / 3 : count)};
}

}  // namespace

TEST_CASE("random programs equal their serial run" * doctest::test_suite("random")) {
  const auto [first, last] = first_and_last_seed();
  for (unsigned seed = first; seed <= last; ++seed) check_seed(seed);
}
