#pragma once

#include "workloads/small_gpu_tasks.hpp"

#include <tandem/tandem.hpp>

#include <algorithm>

namespace bench {

// Words into which tasks enter their results, each through a view. With one word, the tasks form a chain.
class ledger {
 public:
  ledger(tandem::runtime& rt, std::size_t words, tandem::memory kind)
      : rt_(&rt), expected_(words), values_(rt.alloc<word>(words * line_words, kind)) {
    if (kind == tandem::memory::device) readable_ = rt.alloc<word>(values_.size());
  }

  tandem::slice<word> word_of(word task) { return values_.slice(place_of(task) * line_words, 1); }

  TANDEM_FN static void enter(word& value, word task, word result) { value = advance(value, task + result); }

  // Since the last check, each of `tasks` tasks must have entered `result_of(task)`, once and in order.
  template <class ResultOf>
  void check(word tasks, ResultOf result_of) {
    for (word task = 0; task < tasks; ++task) enter(expected_[place_of(task)], task, result_of(task));
    if (!readable_.empty()) rt_->copy(values_, readable_).get();
    const word* const found = readable_.empty() ? values_.data() : readable_.data();
    for (std::size_t place = 0; place <= place_of(tasks - 1); ++place) {
      expect(found[place * line_words] == expected_[place], "a task did not run once, in order and correctly");
    }
  }

 private:
  static constexpr std::size_t line_words = 64 / sizeof(word);  // no two words share a cache line

  std::size_t place_of(word task) const { return std::min<std::size_t>(task, expected_.size() - 1); }

  tandem::runtime* rt_;
  std::vector<word> expected_;
  tandem::buffer<word> values_;
  tandem::buffer<word> readable_;
};

}  // namespace bench
