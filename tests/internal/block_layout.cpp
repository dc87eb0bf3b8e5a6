#include "support/support.hpp"

#include <tandem/detail/loop/cores.hpp>

using tandem::detail::block_layout;
using tandem::detail::index_range;

namespace {

template <class Check>
void for_many_shapes(Check check) {
  for (const std::size_t threads : {1, 2, 3, 16, 61, 256}) {
    CAPTURE(threads);
    for (std::size_t n = threads; n < SIZE_MAX / 2; n += n < 1'000'000 ? n / 9 + 1 : n) check(n, threads);
    for (const std::size_t less : {0, 1, 61, 5000}) check(SIZE_MAX - less, threads);
  }
}

}  // namespace

TEST_CASE("a reduction's blocks hold every iteration once and in order, for any length and number of threads") {
  for_many_shapes([](std::size_t n, std::size_t threads) {
    for (const bool costly_results : {false, true}) {
      const block_layout blocks(n, costly_results, threads);
      block_layout::cursor all(blocks, 0);
      std::size_t next = 0;
      bool is_in_order = true;
      for (std::size_t block = 0; block < blocks.count(); ++block) {
        const index_range each = all.next(), alone = block_layout::cursor(blocks, block).next();
        is_in_order =
            is_in_order && each.begin == next && each.end >= next && alone.begin == next && alone.end == each.end;
        next = each.end;
      }
      CAPTURE(n);
      CHECK((is_in_order && next == n));
    }
  });
}

TEST_CASE("a thread begins a reduction at the same iteration as it does a for_each of that length") {
  for_many_shapes([](std::size_t n, std::size_t threads) {
    const block_layout blocks(n, false, threads);
    const tandem::detail::share_layout of_iterations({0, n}, threads), of_blocks({0, blocks.even_count()}, threads);
    std::size_t alike = 0;
    for (std::size_t k = 0; k < threads; ++k)
      alike += block_layout::cursor(blocks, of_blocks[k].begin).next().begin == of_iterations[k].begin ? 1 : 0;
    CAPTURE(n);
    CHECK(alike == threads);
  });
}
