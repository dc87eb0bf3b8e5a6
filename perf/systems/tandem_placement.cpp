#include "systems/tandem_gpu.hpp"
#include "systems/tandem_ledger.hpp"
#include "workloads/placement.hpp"
#include "workloads/placement_work.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace bench::placement {

// Each policy has task types of its own, so that `anywhere` learns nothing from the passes of its rivals.
template <policy>
struct team_task {
  word hashes, seed, link;

  TANDEM_FN void operator()(tandem::team& team, tandem::in<quad> data, tandem::inout<word> value) const {
    const word first = seed;
    word sum = 0;
    if (hashes != 0) {
      sum += team.reduce(hashes, word{0}, std::plus<>{}, [=](std::size_t i) { return hash(first + word(i)); });
    }
    if (!data.empty()) {
      sum += team.reduce(data.size(), word{0}, std::plus<>{}, [=](std::size_t i) { return total(data[i]); });
    }
    team.once([&] { ledger::enter(value[0], link, sum); });
  }
};

template <policy Where>
struct team_iteration {
  word hashes, link;

  TANDEM_FN void operator()(tandem::team& team, std::size_t i, tandem::in<quad> data, tandem::inout<word> value) const {
    team_task<Where>{hashes, word(i), link}(team, data, value);
  }
};

template <policy>
struct branchy_task {
  word steps, seed, link;

  TANDEM_FN void operator()(tandem::inout<word> value) const { ledger::enter(value[0], link, walk(seed, steps)); }
};

inline constexpr word floats_in_block = 256;

// Each round turns x into `top` - x. The task ends by entering its link, so the order of a chain shows.
template <policy>
struct block_task {
  static constexpr word top = 0xffff;
  word rounds, link;
  float minus_one;

  TANDEM_FN static float entered(float x, word link) { return static_cast<float>((5 * word(x) + link) & top); }

  TANDEM_FN void operator()(tandem::team& team, tandem::inout<float> block) const {
    team.for_each(floats_in_block, [&](std::size_t i) {
      float x = block[i];
      for (word round = 0; round < rounds; ++round) x = x * minus_one + float{top};
      block[i] = entered(x, link);
    });
  }
};

template <policy>
struct loop_body {
  word rounds;

  TANDEM_FN word operator()(std::size_t i, tandem::inout<word> counts) const {
    return ++counts[i] + churn(word(i), rounds);
  }
};

namespace {

// Calls submit(tag, policy), whose tag is a constant for choosing the policy's own task type.
template <class Submit>
pass time_pass(tandem::runtime& rt, policy where, std::size_t tasks, Submit submit) {
  const std::uint64_t before = rt.stats().gpu_tasks;
  const double seconds = seconds_of([&] {
    if (where == policy::on_cpu) submit(std::integral_constant<policy, policy::on_cpu>{}, tandem::on_cpu);
    if (where == policy::on_gpu) submit(std::integral_constant<policy, policy::on_gpu>{}, tandem::on_gpu);
    if (where == policy::anywhere) submit(std::integral_constant<policy, policy::anywhere>{}, tandem::anywhere);
    rt.wait();
  });
  return {tasks, seconds, rt.stats().gpu_tasks - before};
}

class trial {
 public:
  trial(const setting& given, recipe shares, double seconds, bool chained)
      : rt_(start_gpu(given)),
        amount_(load_for(given, shares, seconds)),
        chained_(chained),
        results_(std::clamp(static_cast<std::size_t>(distinct_seconds / seconds), std::size_t{2}, given.size(8192, 8))),
        data_(rt_->alloc<quad>(results_.size() * amount_.quads + 1)),
        values_(*rt_, chained ? 1 : most_tasks, tandem::memory::shared) {
    for (std::size_t i = 0; i < data_.size(); ++i) data_[i] = sample_data(i);
    for (word seed = 0; seed < results_.size(); ++seed) results_[seed] = result_of(amount_, seed, data_of(seed));
  }

  point as_point() {
    return {chained_, fills_gpu(), [this](policy where, std::size_t tasks) { return run(where, word(tasks)); }};
  }

 private:
  // Tasks cycle through this much work on different seeds and data, which no cache or branch predictor of a core holds.
  static constexpr double distinct_seconds = 16e-3;

  // An H100 holds 264 teams or 67,584 lone threads, and a few dozen teams fill its bus.
  std::size_t fills_gpu() const {
    if (amount_.steps != 0) return most_tasks;
    return amount_.hashes != 0 ? 4 * 264 : 64;
  }

  tandem::slice<quad> data_of(word seed) { return data_.slice(std::size_t{seed} * amount_.quads, amount_.quads); }
  word seed_of(word link) const { return (submitted_ + link) % word(results_.size()); }

  template <policy Where, class Policy>
  void submit(const Policy& where, word tasks) {
    for (word link = 0; link < tasks; ++link) {
      const word seed = seed_of(link);
      const tandem::slice<word> value = values_.word_of(link);
      if (amount_.steps != 0) {
        rt_->submit(where, branchy_task<Where>{amount_.steps, seed, link}, value);
      } else {
        rt_->submit(where, team_task<Where>{amount_.hashes, seed, link}, data_of(seed), value);
      }
    }
  }

  pass run(policy where, word tasks) {
    const pass timed =
        time_pass(*rt_, where, tasks, [&](auto tag, const auto& side) { submit<decltype(tag)::value>(side, tasks); });
    values_.check(tasks, [&](word link) { return results_[seed_of(link)]; });
    submitted_ += tasks;
    return timed;
  }

  std::unique_ptr<tandem::runtime> rt_;
  load amount_;
  bool chained_;
  std::vector<word> results_;  // by seed
  tandem::buffer<quad> data_;
  ledger values_;
  word submitted_ = 0;
};

// Loops with tiled arguments, one after another. An iteration is like a task of a `trial`.
class tiled_loops {
 public:
  tiled_loops(const setting& given, recipe shares, double seconds)
      : rt_(start_gpu(given)),
        amount_(load_for(given, shares, seconds)),
        tile_(std::max<std::size_t>(amount_.quads, 1)),
        results_(given.size(2048, 8)),
        expected_(results_.size()),
        data_(rt_->alloc<quad>(results_.size() * tile_)),
        values_(rt_->alloc<word>(results_.size())) {
    for (std::size_t i = 0; i < data_.size(); ++i) data_[i] = sample_data(i);
    for (word i = 0; i < results_.size(); ++i) results_[i] = result_of(amount_, i, data_.slice(i * tile_, tile_));
  }

  point as_point() {
    return {.chained = true,
            .fills_gpu = 0,
            .run = [this](policy where, std::size_t loops) { return run(where, word(loops)); },
            .splits = true};
  }

 private:
  pass run(policy where, word loops) {
    const pass timed = time_pass(*rt_, where, loops, [&](auto tag, const auto& side) {
      for (word link = 0; link < loops; ++link) {
        rt_->for_each(side, results_.size(), team_iteration<decltype(tag)::value>{amount_.hashes, link},
                      tandem::tiled(data_, tile_), tandem::tiled(values_, 1));
      }
    });
    for (std::size_t i = 0; i < results_.size(); ++i) {
      for (word link = 0; link < loops; ++link) ledger::enter(expected_[i], link, results_[i]);
      expect(values_[i] == expected_[i], "an iteration did not run once in each loop, and correctly");
    }
    return timed;
  }

  std::unique_ptr<tandem::runtime> rt_;
  load amount_;
  std::size_t tile_;
  std::vector<word> results_, expected_;
  tandem::buffer<quad> data_;
  tandem::buffer<word> values_;
};

// Each policy has an array of its own, so that it pays for no copies but its own.
template <class T>
class arrays {
 public:
  arrays(const setting& given, std::size_t size, tandem::memory kind) : rt(start_gpu(given)) {
    for (tandem::buffer<T>& each : arrays_) std::ranges::fill(each = rt->alloc<T>(size, kind), T{1});
  }

  tandem::buffer<T>& of(policy where) { return arrays_[index(where)]; }

  // `check` is given each policy's array at the end, on the host.
  template <class Check>
  figures compare(const setting& given, const std::string& variant, point work, Check check) {
    work.run = [this, run = work.run](policy where, std::size_t tasks) {
      const std::uint64_t before = rt->stats().bytes_copied;
      const pass timed = run(where, tasks);
      copied_[index(where)] += rt->stats().bytes_copied - before;
      return timed;
    };
    figures found = compare_policies(given, variant, work);
    for (figure& each : found) {
      const policy where = each.rival.empty()                      ? policy::anywhere
                           : each.rival == name_of(policy::on_cpu) ? policy::on_cpu
                                                                   : policy::on_gpu;
      const std::uint64_t before = rt->stats().bytes_copied;
      check(where, std::span<const T>(std::as_const(of(where)).data(), of(where).size()));
      const std::uint64_t bytes = copied_[index(where)] + rt->stats().bytes_copied - before;
      if (bytes != 0) each.details["bytes_copied"] = static_cast<double>(bytes);
    }
    return found;
  }

  static std::size_t index(policy where) { return static_cast<std::size_t>(where); }

  const std::unique_ptr<tandem::runtime> rt;

 private:
  std::array<tandem::buffer<T>, 3> arrays_;
  std::array<std::uint64_t, 3> copied_{};
};

std::string name_of_memory(tandem::memory kind) { return kind == tandem::memory::cached ? "cached" : "shared"; }

// Tasks go to each chain in turn.
figures chains_of_blocks(const setting& given, tandem::memory kind, word chains, word rounds) {
  using oracle = block_task<policy::on_cpu>;
  arrays<float> blocks(given, std::size_t{chains} * floats_in_block, kind);
  std::array<std::vector<float>, 3> expected;
  expected.fill(std::vector<float>(chains, 1));

  const auto run = [&](policy where, std::size_t tasks) {
    for (word link = 0; link < tasks; ++link) {
      float& x = expected[blocks.index(where)][link % chains];
      x = oracle::entered(rounds % 2 != 0 ? float{oracle::top} - x : x, link);
    }
    return time_pass(*blocks.rt, where, tasks, [&](auto tag, const auto& side) {
      for (word link = 0; link < tasks; ++link) {
        blocks.rt->submit(side, block_task<decltype(tag)::value>{rounds, link, -1},
                          blocks.of(where).slice(std::size_t{link % chains} * floats_in_block, floats_in_block));
      }
    });
  };
  const auto check = [&](policy where, std::span<const float> found) {
    for (std::size_t i = 0; i < found.size(); ++i)
      expect(found[i] == expected[blocks.index(where)][i / floats_in_block], "a task did not run once and in order");
  };
  const std::string variant =
      std::to_string(rounds) + "-round tasks, " + name_of_memory(kind) + ", " + std::to_string(chains) + " chains";
  return blocks.compare(given, variant, {chains == 1, std::min(2 * chains, 4U * 264), run, 4096}, check);
}

// The host waits for each loop's sum, as a solver does.
figures awaited_loops(const setting& given, tandem::memory kind, word rounds, word length) {
  arrays<word> counts(given, length, kind);
  std::array<word, 3> expected{1, 1, 1};
  word churned = 0;
  for (word i = 0; i < length; ++i) churned += churn(i, rounds);

  const auto run = [&](policy where, std::size_t loops) {
    return time_pass(*counts.rt, where, loops, [&](auto tag, const auto& side) {
      for (std::size_t loop = 0; loop < loops; ++loop) {
        const loop_body<decltype(tag)::value> body{rounds};
        const word sum = counts.rt->reduce(side, length, word{0}, std::plus<>{}, body, counts.of(where)).get();
        expect(sum == churned + length * ++expected[counts.index(where)], "a loop's sum is wrong");
      }
    });
  };
  const auto check = [&](policy where, std::span<const word> found) {
    expect(std::ranges::all_of(found, [&](word each) { return each == expected[counts.index(where)]; }),
           "an iteration did not run once in each loop");
  };
  const std::string variant = (rounds != 0 ? "compute, " : "bandwidth, ") + name_of_memory(kind) + ", " +
                              std::to_string(length) + " iterations";
  return counts.compare(given, variant, {true, 0, run}, check);
}

void append(figures& to, const figures& more) { to.insert(to.end(), more.begin(), more.end()); }

figures all_chains(const setting& given) {
  if (given.quick) return chains_of_blocks(given, tandem::memory::cached, 16, 1);
  figures found;
  for (const word count : {1U, 16U, 256U, 4096U}) {
    for (const word rounds : {1U, 10U, 100U, 1000U})
      append(found, chains_of_blocks(given, tandem::memory::shared, count, rounds));
    append(found, chains_of_blocks(given, tandem::memory::cached, count, 10));
  }
  return found;
}

figures all_loops(const setting& given) {
  if (given.quick) return awaited_loops(given, tandem::memory::cached, 1, 1000);
  figures found;
  for (const word length : {1000U, 30'000U, 1'000'000U}) {
    for (const tandem::memory kind : {tandem::memory::shared, tandem::memory::cached}) {
      for (const word rounds : {0U, 8U}) append(found, awaited_loops(given, kind, rounds, length));
    }
  }
  return found;
}

struct size {
  const char* name;
  double seconds;  // on one core
};

struct kind {
  const char* name;
  recipe shares;
};

constexpr kind compute{"compute", {.hashing = 1}};
constexpr kind bandwidth{"bandwidth", {.streaming = 1}};
constexpr kind branchy{"branchy", {.walking = 1}};

void add_point(figures& found, const setting& given, kind tasks, size each, bool chained) {
  trial work(given, tasks.shares, each.seconds, chained);
  const std::string variant = std::string(tasks.name) + (chained ? ", chained, " : ", independent, ") + each.name;
  append(found, compare_policies(given, variant, work.as_point()));
}

template <const kind& Kind>
figures all_sizes(const setting& given) {
  constexpr std::array<size, 6> sizes{
      {{"100 ns", 1e-7}, {"1 us", 1e-6}, {"10 us", 1e-5}, {"100 us", 1e-4}, {"1 ms", 1e-3}, {"10 ms", 1e-2}}};
  figures found;
  for (const bool chained : {false, true}) {
    for (const size each : std::span(sizes).first(given.size(sizes.size(), 2)))
      add_point(found, given, Kind, each, chained);
  }
  return found;
}

// The GPU hashes for next to nothing and streams across the bus, so its time follows the share of streaming.
template <class Work, class... More>
figures balanced_point(const setting& given, const std::string& name, size each, More... more) {
  double streaming = 0.35;
  for (int attempts_left = 5;; --attempts_left) {
    Work work(given, {1 - streaming, streaming}, each.seconds, more...);
    gpu_slowness(given, work.as_point());  // the first passes find the caches cold
    const double slowness = gpu_slowness(given, work.as_point());
    if ((slowness > 0.7 && slowness < 1.4) || attempts_left == 0 || given.quick)
      return compare_policies(given, "balanced, " + name + ", " + each.name, work.as_point());
    streaming = std::clamp(streaming / slowness, 0.01, 0.99);
  }
}

figures balanced(const setting& given) {
  figures found;
  for (const size each : {size{"30 us", 3e-5}, size{"100 us", 1e-4}})
    append(found, balanced_point<trial>(given, "independent", each, false));
  for (const size each : {size{"1 us", 1e-6}, size{"10 us", 1e-5}})
    append(found, balanced_point<tiled_loops>(given, "in tiled loops", each));
  return found;
}

// Several entries, so that each stays well within the time-out and a failure loses few points.
const enrolment placement_rows("tandem", {{"placement", all_sizes<compute>},
                                          {"placement", all_sizes<bandwidth>},
                                          {"placement", all_sizes<branchy>},
                                          {"placement", balanced},
                                          {"placement", all_chains},
                                          {"placement", all_loops}});

}  // namespace
}  // namespace bench::placement
