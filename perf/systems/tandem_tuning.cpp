// The tuning row: team tasks in the shape that the runtime finds, against every shape that TANDEM_SHAPE can fix.
// An H100 takes longer over each task than the host takes to submit it, or the shape would not show.
#include "systems/tandem_gpu.hpp"
#include "systems/tandem_ledger.hpp"
#include "workloads/arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>

namespace bench::tuning {

// In each kernel, `sum(n, fn)` adds up fn(i): with a team in the task, and with a plain loop in the check.

// Too few elements for a wide team.
struct short_rows {
  static constexpr const char* name = "short rows";
  static constexpr std::size_t elements = 64, inputs = 8;

  template <class Sum>
  TANDEM_FN static word compute(const four_words* data, Sum sum) {
    return sum(elements, [=](std::size_t i) { return churn(total(data[i]), 12'000); });
  }
};

// Mostly barriers: each reduction needs the one before.
struct reductions {
  static constexpr const char* name = "reductions";
  static constexpr std::size_t elements = 4096, inputs = 8;

  template <class Sum>
  TANDEM_FN static word compute(const four_words* data, Sum sum) {
    word last = 0;
    for (int round = 0; round < 64; ++round)
      last = sum(elements, [=](std::size_t i) { return scramble(data[i].a + last); });
    return last;
  }
};

// The inputs together are five times an H100's cache.
struct streaming {
  static constexpr const char* name = "streaming";
  static constexpr std::size_t elements = 65536, inputs = 256;

  template <class Sum>
  TANDEM_FN static word compute(const four_words* data, Sum sum) {
    return sum(elements, [=](std::size_t i) { return total(data[i]); });
  }
};

struct team_sum {
  tandem::team* team;

  template <class Fn>
  TANDEM_FN word operator()(std::size_t n, Fn fn) const {
    return team->reduce(n, word{0}, std::plus<>{}, fn);
  }
};

struct plain_sum {
  template <class Fn>
  TANDEM_FN word operator()(std::size_t n, Fn fn) const {
    word sum = 0;
    for (std::size_t i = 0; i < n; ++i) sum += fn(i);
    return sum;
  }
};

template <class Kernel>
struct team_task {
  word index;

  TANDEM_FN void operator()(tandem::team& team, tandem::in<four_words> data, tandem::inout<word> value) const {
    const word result = Kernel::compute(data.data(), team_sum{&team});
    team.once([&] { ledger::enter(value[0], index, result); });
  }
};

struct fill {
  TANDEM_FN void operator()(std::size_t i, tandem::out<four_words> data) const { data[i] = sample_data(i); }
};

namespace {

struct kernel {
  std::string name;
  std::size_t elements;
  std::vector<word> results;  // by input
  void (*submit)(tandem::runtime&, word index, tandem::slice<four_words>, tandem::slice<word>);
};

template <class Kernel>
void submit_task(tandem::runtime& rt, word index, tandem::slice<four_words> data, tandem::slice<word> value) {
  rt.submit(tandem::on_gpu, team_task<Kernel>{index}, data, value);
}

template <class Kernel>
kernel describe(const setting& given) {
  std::vector<four_words> data(Kernel::elements);
  std::vector<word> results;
  for (std::size_t input = 0; input < given.size(Kernel::inputs, 2); ++input) {
    for (std::size_t i = 0; i < data.size(); ++i) data[i] = sample_data(input * data.size() + i);
    results.push_back(Kernel::compute(data.data(), plain_sum{}));
  }
  return {Kernel::name, Kernel::elements, std::move(results), submit_task<Kernel>};
}

class trial {
 public:
  trial(const setting& given, const kernel& work, const std::string& shape)
      : rt_(start_with_shape(given, shape)),
        work_(&work),
        tasks_(word(given.size(16384, 8))),
        data_(rt_->alloc<four_words>(work.results.size() * work.elements, tandem::memory::device)),
        values_(*rt_, tasks_, tandem::memory::device) {
    rt_->for_each(tandem::on_gpu, data_.size(), fill{}, data_).get();
  }

  double time_pass() {
    const std::size_t inputs = work_->results.size(), elements = work_->elements;
    let_others_go_idle();
    const double seconds = seconds_each(tasks_, [&] {
      for (word task = 0; task < tasks_; ++task) {
        work_->submit(*rt_, task, data_.slice(task % inputs * elements, elements), values_.word_of(task));
      }
      rt_->wait();
    });
    values_.check(tasks_, [&](word task) { return work_->results[task % inputs]; });
    return seconds * nano;
  }

 private:
  std::unique_ptr<tandem::runtime> rt_;
  const kernel* work_;
  word tasks_;
  tandem::buffer<four_words> data_;
  ledger values_;
};

struct swept_shape {
  std::string name;
  double time;
};

std::vector<swept_shape> sweep(const setting& given, const kernel& work) {
  std::vector<swept_shape> shapes;
  for (const int width : {256, 128, 64, 32}) {
    for (const int rounds : {1, 2, 4, 8}) {
      const std::string name = std::to_string(width) + "x" + std::to_string(rounds);
      trial fixed(given, work, name);
      const samples times = sample(given, [&] { return fixed.time_pass(); }, {.warm_ups = 0, .most = 3});
      shapes.push_back({name, times.least().value});
    }
  }
  return shapes;
}

// The sweep's winner was partly lucky, so it and the runner-up are timed afresh.
figures compare_shapes(const setting& given, const kernel& work) {
  std::vector<swept_shape> shapes = sweep(given, work);
  std::string listed;
  for (const swept_shape& each : shapes) listed += ", " + each.name + " " + std::to_string(std::lround(each.time));
  std::ranges::sort(shapes, {}, &swept_shape::time);

  std::deque<trial> trials;
  std::vector<std::function<double()>> runs;
  for (const std::string& shape : std::initializer_list<std::string>{"", "256x1", shapes[0].name, shapes[1].name}) {
    runs.emplace_back([&each = trials.emplace_back(given, work, shape)] { return each.time_pass(); });
  }
  for (std::size_t pass = 0; pass < given.size(24, 1); ++pass) trials.front().time_pass();
  figures found;
  for (const std::vector<double>& values : take_turns(given, runs, {.least = 7, .most = 21, .seconds = 0.5})) {
    found.push_back(samples(values).median(work.name));
  }

  const bool upset = found[3].value < found[2].value;
  figure tuned = found[0];
  figure best = of_rival("best-shape", found[upset ? 3 : 2]);
  tuned.details["gain_over_256x1"] = found[1].value / tuned.value;
  best.note = "for " + work.name + " is " + shapes[upset ? 1 : 0].name + "; in the sweep" + listed;
  return {tuned, best, of_rival("256x1", found[1])};
}

template <class Kernel>
figures measure(const setting& given) {
  return compare_shapes(given, describe<Kernel>(given));
}

const enrolment rows("tandem", {{"tuning", measure<short_rows>},
                                {"tuning", measure<reductions>},
                                {"tuning", measure<streaming>}});

}  // namespace
}  // namespace bench::tuning
