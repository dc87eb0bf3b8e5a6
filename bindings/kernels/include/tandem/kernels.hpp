// Kernels that are compiled while the program runs, for bindings to other languages. See docs/kernels.md.
#pragma once

#include <tandem/kernels/number_type.hpp>
#include <tandem/runtime.hpp>

#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tandem::kernels {

using detail::access;
using detail::placement;

std::size_t size_of(number_type);
std::size_t alignment_of(number_type);
// As a parameter list spells it: "float", "int32_t".
std::string_view name_of(number_type);
// Takes any spelling that a parameter list does, such as "int", "uint8_t" or "float32".
std::optional<number_type> type_named(std::string_view);

// A number of any type, widened. A body that returns nothing gives the first alternative.
using number = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::complex<double>>;

number load(number_type, const void* from);
// Returns false, having done nothing, if an integer type cannot hold exactly that value, or a real type is given a
// complex one.
[[nodiscard]] bool store(const number&, number_type, void* to);

// The product of the extents, unless one is negative, or those that are not 0 multiply to 2^63 or more.
std::optional<std::size_t> count_of(std::span<const std::int64_t> extents);

// Borrowed contiguous elements, in any kind of memory. As with any view, a buffer's memory outlasts its tasks.
struct array {
  number_type type = number_type::float32;
  void* data = nullptr;
  std::size_t size = 0;
  bool writable = true;
  memory kind = memory::shared;                // for a copy of it, should a call need one
  std::span<const std::int64_t> extents = {};  // in C order; if there are none, it has one dimension
};

// The task of a call. A later call can take what it gives as an argument, and then waits for it.
struct result : task<number> {
  std::optional<number_type> type;  // unset if it gives no number
  detail::variable_place place;     // where that number will be, widened
  std::uint64_t recording = 0;      // the serial of the one that has the call, which then is no task
};

using argument = std::variant<number, array, const result*>;

struct field {
  std::string name;  // empty unless it is a record's
  number_type type;
};

//   float a                          a value. In a loop its argument may be an array, and it is then element i
//   in<float> x                      an array; also out and inout
//   {float x, float y} p             a record of values, p.x and p.y. Again each argument may be an array
//   inout<{float x, float y}> ps     records stored by column: ps[i].x, or the column ps.x
//   in<float> u(rows, 3)             an array with a shape: u(r, c). Extents of one name must agree
// A list may begin with `team& name`, or with up to three of `index name`. Those take no argument, and are not among
// the parameters.
struct parameter {
  std::string name;
  access mode = access::none;  // none for a value
  std::vector<field> fields;   // a call has one argument for each; only a record has several

  bool is_record() const { return !fields.front().name.empty(); }
};

// A piece of C++ that a user wrote. Compiler errors are reported at `file` and `line`, where its first line stands.
struct source_text {
  std::string text;
  std::string file = {};
  unsigned line = 1;
};

struct definition {
  std::string parameters;
  source_text body;
  source_text helpers = {};  // functions, types and constants, for the body to use
  std::string returns = {};  // a number type; if empty, what the body's return statements say
  std::string name = {};     // for errors and reports; if empty, the start of the body
};

enum class form : std::uint8_t {
  single,    // the body runs once, on one thread or on a team. The task gives what it returns
  for_each,  // it runs for every `i` below `n`
  map,       // likewise, and what it returns goes to output[i]
  reduce,    // likewise, and the task gives what it returns, widened and combined
  along,     // likewise, but it is combined along one axis, and goes to the output
};

// Collects calls for runtime::replay, in place of submitting them. It is for one thread at a time.
class recording {
 public:
  explicit recording(runtime&);

  // Call it once.
  graph finish() { return detail::recorder_access::finish(collector); }

  const std::uint64_t serial;
  recorder collector;
  std::vector<buffer<std::byte>> temporaries;  // keep them as long as the graph
};

struct call {
  form shape = form::for_each;
  std::size_t n = 0;
  std::span<const argument> arguments = {};  // one for each field of each parameter, in order
  placement where = placement::anywhere;
  const detail::modifiers* modifiers = nullptr;  // modifiers_of(on_cpu.named(...).after(...)), or null
  recording* recorded_in = nullptr;              // there `anywhere` means the GPU, if there is one

  std::span<const std::int64_t> extents = {};  // of the loop, whose product is n; if there are none, it has one
  std::size_t axis = 0;                        // for along

  // Of the type that build() returns. For map it has n elements, and may have another type of no lesser kind. For
  // along it has the loop's extents, less the axis.
  array output = {};
  // For reduce and along: "sum", "product", "min", "max", or an associative expression of `a` and `b` with its
  // identity.
  std::string_view combine = "sum";
  number identity = {};
};

// The text of a kernel is wrong: its parameter list, or something that the compiler refused.
class compile_error : public error {
 public:
  using error::error;
};

// A call's arguments do not suit the parameters. The message names the parameter.
class argument_error : public error {
 public:
  using error::error;
};

// Belongs to no runtime, and may be destroyed while its tasks run. Any thread may call any member.
// It is compiled for each way in which it is called, when first called that way, unless the disk has that already.
class kernel {
 public:
  // Only parses the parameter list.
  explicit kernel(definition);

  const std::string& name() const;
  std::span<const parameter> parameters() const;
  // How many indices its parameter list names.
  std::size_t indices() const;

  // Whether submit() would be quick. If not, an interpreter may want to release its lock around build().
  bool is_built(const call&) const;
  // Compiles and loads what the call needs, and returns the type that the body returns, which for along is widened.
  // It ignores call::output.
  std::optional<number_type> build(runtime&, const call&) const;

  // Checks the arguments, builds if need be, and returns at once. A loop reads a copy of an input that it overwrites.
  result submit(runtime&, const call&) const;

 private:
  class state;
  std::shared_ptr<state> state_;
};

// Unlike buffer::data(), this does not count as a write on the host, after which cached memory would be uploaded.
inline std::span<std::byte> bytes_of(buffer<std::byte>& whole) { return detail::elements_of(whole); }

// Leaves the values of cached memory unspecified, if that spares a copy to the side that will write it. Call it outside
// tasks.
void discard_values(runtime&, std::span<std::byte>, placement writer);

// How many times this process has run a compiler or a linker.
std::uint64_t compilers_started();

}  // namespace tandem::kernels
