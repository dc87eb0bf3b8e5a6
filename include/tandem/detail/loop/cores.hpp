// Runs a loop on the cores, from inside the loop's task.
//
// A Loop has identity(), combine() for the function that takes two results, and run_range(index_range, T& total).
// If it says that it is `commutative`, run_range() also takes an interleaved_fold<T>.
// The scheduler shares out *steps*. A step is one iteration, or in a reduction one block of them.
#pragma once

#include <tandem/detail/core.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

namespace tandem::detail {

struct index_range {
  std::size_t begin, end;
  TANDEM_FN std::size_t size() const { return end - begin; }
};

// The T of a loop that has no result.
struct nothing {};

// A floating-point fold in parts, each of which gets every so many-th term. A compiler may not regroup one sum, but it
// can vectorise these, and with them the loop's body. There are too many for it to unroll them first.
template <class T>
struct interleaved_fold {
  static constexpr std::size_t count = 32;

  // add_term(part, i) adds the term of iteration i to a part. The range is a multiple of `count` long.
  template <class Add>
  void add(index_range range, Add add_term) {
    for (; range.size() >= count; range.begin += count) {
      for (std::size_t k = 0; k < count; ++k) add_term(parts[k], range.begin + k);
    }
  }

  template <std::size_t Half = count / 2, class Combine>
  T total(Combine& combine) {
    for (std::size_t k = 0; k < Half; ++k) parts[k] = combine(T(parts[k]), T(parts[k + Half]));
    if constexpr (Half == 1) {
      return parts[0];
    } else {
      return total<Half / 2>(combine);
    }
  }

  T parts[count];
};

// What the threads of a loop tell each other while they run steps.
struct loop_signals {
  // Whether a thread has found no step to take.
  bool is_starved() const { return starved.load(std::memory_order_relaxed); }
  // Whether a step has failed. Throws if the loop has been cancelled.
  bool must_stop() const;

  task_record& task;
  std::atomic<bool> starved{false}, failed{false};
};

// Runs some steps, and returns the first that it did not run. If `polled`, it stops early when the loop is starved.
struct step_function {
  std::size_t (*call)(void* context, index_range steps, const loop_signals&, bool polled);
  void* context;
};

// Runs every step below `count` once. The steps from `even` on are too small to count when the threads get their
// first shares.
void run_steps(std::size_t count, std::size_t even, step_function);

// Cuts a range into nearly equal shares. Long ones begin at round indices, so that two threads seldom write one cache
// line. All loops of one length are cut alike, so each finds its data in the caches where the last one left it.
class share_layout {
 public:
  share_layout(index_range whole, std::size_t shares)
      : whole_(whole), shares_(shares), each_(whole.size() / shares), over_(whole.size() % shares) {}

  index_range operator[](std::size_t share) const { return {begin_of(share), begin_of(share + 1)}; }
  // No share is longer.
  std::size_t longest() const { return shares_ == 1 ? each_ : each_ + (over_ != 0 ? 1 : 0) + rounding() - 1; }

 private:
  std::size_t rounding() const { return each_ >= 2048 ? 64 : each_ >= 512 ? 16 : 1; }
  std::size_t begin_of(std::size_t share) const {
    const std::size_t exact = whole_.begin + share * each_ + (share < over_ ? share : over_);
    return share == 0 || share == shares_ ? exact : exact & ~(rounding() - 1);
  }

  index_range whole_;
  std::size_t shares_, each_, over_;
};

// Cuts a reduction into blocks, by its length and the number of threads alone, so that its grouping never varies.
// Each thread's share has as many blocks, of which the last may be short or empty. After those come ever smaller ones,
// so that a few costly iterations at the end still spread over the threads.
class block_layout {
 public:
  // With `costly_results` there are only a few blocks for each thread.
  block_layout(std::size_t iterations, bool costly_results);
  // For a given number of threads, which is at most that of the iterations.
  block_layout(std::size_t iterations, bool costly_results, std::size_t threads);

  std::size_t count() const { return even_count_ + tail_levels_ * blocks_in_level; }
  // Without the small ones.
  std::size_t even_count() const { return even_count_; }

  // Goes through the blocks in order, which takes far fewer instructions than finding each.
  class cursor {
   public:
    cursor(const block_layout& of, std::size_t block) : of_(of), block_(block) {
      if (block >= of.even_count_) {
        begin_ = of.iterations_ - in_last(of.count() - block);
        return;
      }
      share_end_ = of.end_of_share(block);
      const std::size_t first = of.shares_[block >> of.share_shift_].begin,
                        skipped = of.place_in_share(block) * of.size_;
      begin_ = first < share_end_ && skipped < share_end_ - first ? first + skipped : share_end_;
    }

    index_range next() {
      const std::size_t block = block_++, begin = begin_;
      if (block >= of_.even_count_) return {begin, begin_ = of_.iterations_ - in_last(of_.count() - block - 1)};
      if (of_.place_in_share(block) == 0) share_end_ = of_.end_of_share(block);
      return {begin, begin_ = share_end_ - begin > of_.size_ ? begin + of_.size_ : share_end_};
    }

   private:
    const block_layout& of_;
    std::size_t block_, begin_ = 0, share_end_ = 0;
  };

 private:
  // The tail has this many blocks of 1 iteration, before them as many of 4, and so on.
  static constexpr std::size_t blocks_in_level = 16;

  std::size_t place_in_share(std::size_t block) const { return block & ((std::size_t{1} << share_shift_) - 1); }
  std::size_t end_of_share(std::size_t block) const {
    const std::size_t end = shares_[block >> share_shift_].end;
    return end < tail_begin_ ? end : tail_begin_;
  }

  // The iterations in so many of the last blocks.
  static std::size_t in_last(std::size_t blocks) {
    const std::size_t size = std::size_t{1} << (2 * (blocks / blocks_in_level));
    return (size - 1) / 3 * blocks_in_level + blocks % blocks_in_level * size;
  }

  std::size_t iterations_;
  share_layout shares_;
  unsigned share_shift_;  // a share has 2^share_shift_ blocks
  std::size_t even_count_, size_, tail_begin_, tail_levels_ = 0;
};

template <class Loop, class T>
[[gnu::always_inline]] inline void run_iteration(Loop& loop, std::size_t i, T& total) {
  if (i + 1 <= i) __builtin_unreachable();  // so the range is known to hold one index
  loop.run_range({i, i + 1}, total);
}

template <class Loop>
std::size_t run_iterations(void* context, index_range steps, const loop_signals& asked, bool polled) {
  Loop& loop = *static_cast<Loop*>(context);
  nothing none;
  if (!polled) {
    loop.run_range(steps, none);
    return steps.end;
  }
  std::size_t next = steps.begin;
  do {
    run_iteration(loop, next, none);
  } while (++next != steps.end && !asked.is_starved());
  return next;
}

// Folds each block from the identity, and then the blocks' results in index order.
template <class T, class Loop>
class block_reduction {
 public:
  block_reduction(Loop& loop, std::size_t iterations)
      : loop_(loop), blocks_(iterations, !std::is_trivially_copyable_v<T> || sizeof(T) > 256) {}

  T run() {
    run_steps(blocks_.count(), blocks_.even_count(), {&run_blocks, this});
    prefetch_results<false>({0, blocks_.count()});
    T total = take(0);
    for (std::size_t block = 1; block < blocks_.count(); ++block)
      total = loop_.combine()(std::move(total), take(block));
    return total;
  }

 private:
  using slot = std::conditional_t<std::is_trivial_v<T>, T, std::optional<T>>;
  static constexpr std::size_t slots_in_line = sizeof(slot) < 64 ? 64 / sizeof(slot) : 1;
  // A thread stores so many results together. Its neighbours' prefetchers take the line away between two stores.
  static constexpr std::size_t most_held = slots_in_line > 1 ? 2 * slots_in_line : 1;
  // A long block looks for errors and cancellation after this many iterations.
  static constexpr std::size_t strip = 16384;

  // Other cores have their lines, which so travel together.
  template <bool ToWrite>
  void prefetch_results(index_range blocks) const {
    for (std::size_t block = blocks.begin; block < blocks.end; block += slots_in_line)
      __builtin_prefetch(&results_[block], ToWrite ? 1 : 0);
  }

  // A block always takes the same calls, since a compiler may round differently in a vector loop and its remainder.
  static std::size_t run_blocks(void* context, index_range steps, const loop_signals& asked, bool polled) {
    const block_reduction& self = *static_cast<block_reduction*>(context);
    std::size_t next = steps.begin, stored = next;
    self.prefetch_results<true>(steps);
    block_layout::cursor blocks(self.blocks_, next);
    slot held[most_held];
    for (bool goes_on = true; goes_on;) {
      T total = self.loop_.identity();
      for (index_range left = blocks.next();; left.begin += strip) {
        const bool is_last = left.size() <= strip;
        self.fold({left.begin, is_last ? left.end : left.begin + strip}, total);
        if (is_last) break;
        if (asked.must_stop()) return steps.end;
      }
      held[next++ - stored] = std::move(total);
      goes_on = next != steps.end && !(polled && asked.is_starved());
      if (goes_on && next - stored != most_held) continue;
      for (slot* each = held; stored != next; ++each) self.results_[stored++] = std::move(*each);
    }
    return next;
  }

  void fold(index_range range, T& total) const {
    if constexpr (std::is_floating_point_v<T> && !requires { requires Loop::divides_to_find_indices; }) {
      if constexpr (requires { requires Loop::commutative; }) {
        // The rest is folded plainly. Adding it to some of the parts would stall the vector loads that follow.
        if (const std::size_t rows = range.size() / interleaved_fold<T>::count; rows != 0 && !checking) {
          const std::size_t end = range.begin + rows * interleaved_fold<T>::count;
          fold_interleaved({range.begin, end}, total);
          range.begin = end;
        }
      } else if (!checking) {
        return fold_in_chains(range, total);
      }
    }
    loop_.run_range(range, total);
  }

  [[gnu::flatten]] void fold_interleaved(index_range range, T& total) const {
    if (checking) __builtin_unreachable();
    interleaved_fold<T> folded;
    for (T& each : folded.parts) each = loop_.identity();
    loop_.run_range(range, folded);
    total = loop_.combine()(T(total), folded.total(loop_.combine()));
  }

  // A compiler may not regroup floating-point operations, so in one chain each would wait for the last. Short chains
  // overlap, and keep the order of the operands and of the accesses, which a core prefetches. Unless flattened, a large
  // body would be a call for each index.
  [[gnu::flatten]] void fold_in_chains(index_range range, T& total) const {
    if (checking) __builtin_unreachable();  // lets the tests of element accesses fall away
    constexpr std::size_t chain = 4;
    Loop& loop = loop_;
    const T identity = loop.identity();
    T sum = total;
    std::size_t i = range.begin;
    for (; range.end - i >= chain; i += chain) {
      T part = identity;
      for (std::size_t k = 0; k < chain; ++k) run_iteration(loop, i + k, part);
      sum = loop.combine()(sum, part);
    }
    for (; i < range.end; ++i) run_iteration(loop, i, sum);
    total = sum;
  }

  T&& take(std::size_t block) {
    if constexpr (std::is_trivial_v<T>) {
      return std::move(results_[block]);
    } else {
      return std::move(*results_[block]);  // NOLINT(bugprone-unchecked-optional-access): every block has run
    }
  }

  Loop& loop_;
  const block_layout blocks_;
  // They start at a cache line if they can, so that each thread writes lines of its own.
  const std::unique_ptr<slot[]> storage_{new slot[blocks_.count() + slots_in_line - 1]};
  slot* const results_ =
      storage_.get() + -reinterpret_cast<std::uintptr_t>(storage_.get()) / sizeof(slot) % slots_in_line;
};

template <class T, class Loop>
T run_on_cores(Loop& loop, std::size_t iterations) {
  if (iterations == 0) return loop.identity();
  if constexpr (std::is_same_v<T, nothing>) {
    run_steps(iterations, iterations, {&run_iterations<Loop>, const_cast<std::remove_const_t<Loop>*>(&loop)});
    return {};
  } else {
    return block_reduction<T, Loop>(loop, iterations).run();
  }
}

}  // namespace tandem::detail
