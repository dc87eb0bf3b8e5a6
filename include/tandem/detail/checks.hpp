// What TANDEM_CHECK=1 needs in the program's own code. See docs/debugging.md.
//
// Compile with TANDEM_ACCESS_CHECKS=0 to leave the tests of element accesses out, or =1 to have them on a GPU too.
#pragma once

#include <tandem/error.hpp>

#include <cstddef>
#include <cstdint>

namespace tandem::detail {

#if defined(TANDEM_ACCESS_CHECKS)
inline constexpr bool cores_test_accesses = TANDEM_ACCESS_CHECKS != 0;
inline constexpr bool devices_test_accesses = TANDEM_ACCESS_CHECKS != 0;
#else
inline constexpr bool cores_test_accesses = true;
inline constexpr bool devices_test_accesses = false;
#endif

#if defined(__CUDACC_RTC__)
inline constexpr bool checking = false;
#else
// Set by a runtime's constructor under another name. As a constant, one test of it settles all later ones.
extern const bool checking __asm__("tandem_checking");
#endif

// Whether this is device memory, and the caller is not meant for a GPU. It is pure, and the next two do not return,
// so that what a loop loads stays in registers. Given a pointer, they would be thought to read uninitialised memory.
[[gnu::pure, gnu::cold]] bool is_off_limits(std::uintptr_t address) noexcept;
[[noreturn, gnu::cold]] void refuse_element(std::uintptr_t address, std::size_t index, std::size_t size);
[[noreturn, gnu::cold]] void refuse_cell(std::uintptr_t address, std::size_t row, std::size_t column, std::size_t rows,
                                         std::size_t columns);

[[gnu::always_inline]] TANDEM_FN constexpr void check_element([[maybe_unused]] const volatile void* data,
                                                              std::size_t index, std::size_t size) {
#if TANDEM_DEVICE_PASS
  if (devices_test_accesses && index >= size) fail("an index is past the end of a view");
#else
  if (!cores_test_accesses || __builtin_is_constant_evaluated() || !checking) return;
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  if (is_off_limits(address) || index >= size) refuse_element(address, index, size);
#endif
}

[[gnu::always_inline]] TANDEM_FN constexpr void check_cell([[maybe_unused]] const volatile void* data, std::size_t row,
                                                           std::size_t column, std::size_t rows, std::size_t columns) {
#if TANDEM_DEVICE_PASS
  if (devices_test_accesses && (row >= rows || column >= columns)) fail("a row or column is outside a 2-D view");
#else
  if (!cores_test_accesses || __builtin_is_constant_evaluated() || !checking) return;
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  if (is_off_limits(address) || row >= rows || column >= columns) refuse_cell(address, row, column, rows, columns);
#endif
}

// For code that is about to iterate.
[[gnu::always_inline]] TANDEM_FN constexpr void check_elements(const volatile void* data, std::size_t size) {
  if (size != 0) check_element(data, 0, size);
}

template <class Run>
[[gnu::flatten]] decltype(auto) run_flat_unchecked(Run& run) {
  if (checking) __builtin_unreachable();
  return run();
}

// Returns run(), and gives the compiler a copy of it from which the tests fall away, so that its loops vectorise.
// `Flat` inlines everything into that copy, which suits a kernel but could make other code slow to compile.
template <bool Flat, class Run>
[[gnu::always_inline]] inline decltype(auto) run_unchecked_if_allowed(Run run) {
  if (!cores_test_accesses || checking) return run();
  if constexpr (Flat) {
    return run_flat_unchecked(run);
  } else {
    return run();
  }
}

// Fails a portable task if the calls made while this lives take more stack than a GPU thread has.
class stack_watch {
 public:
  // `set_aside` is what those calls keep on the stack here, but elsewhere on a GPU.
  explicit stack_watch(std::size_t set_aside = 0) {
    if (checking) paint(set_aside);
  }
  stack_watch(const stack_watch&) = delete;
  stack_watch& operator=(const stack_watch&) = delete;
  ~stack_watch() noexcept(false) {
    if (band_ != nullptr) inspect();
  }

 private:
  [[gnu::noinline]] void paint(std::size_t set_aside);
  [[gnu::noinline]] void inspect() const;

  const unsigned char* band_ = nullptr;
  const stack_watch* outer_ = nullptr;
  int exceptions_ = 0;
};

// Calls part(context), which is what the members of a team share out. Fails a portable task if that changes a local
// variable of its body, of which each member has its own.
void run_shared_part(void (*part)(void*), void* context, void* scratch, std::size_t scratch_bytes);

}  // namespace tandem::detail
