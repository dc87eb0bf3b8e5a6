#include "circuit/aiger.hpp"

#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <limits>
#include <stdexcept>
#include <system_error>

namespace circuit {
namespace {

using std::to_string;

constexpr std::string_view magic = "aig ";
constexpr std::uint64_t max_variable = std::numeric_limits<std::uint32_t>::max() / 2;

// Inputs take no room in the file, so its size bounds only the ones that something uses.
constexpr std::uint64_t max_unused_inputs = 1 << 20;

[[noreturn]] void reject(const std::string& why) { throw std::runtime_error(why); }

class cursor {
 public:
  explicit cursor(std::string_view bytes) : rest_(bytes) {}

  std::size_t remaining() const { return rest_.size(); }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text, const char* part) {
    if (!skip(text)) reject_here(part);
  }

  std::uint64_t decimal(const char* part) {
    std::uint64_t value = 0;
    const auto [end, failure] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (failure == std::errc::result_out_of_range) reject(std::string("a number in ") + part + " is too large");
    if (failure != std::errc{}) reject_here(part);
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return value;
  }

  // Seven bits a byte, low group first; the top bit says that more follow.
  std::uint64_t varint(const char* part) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 32 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    reject_here(part);
  }

 private:
  [[noreturn]] void reject_here(const char* part) const {
    reject(std::string(rest_.empty() ? "the file is truncated in " : "there is a malformed number in ") + part);
  }

  std::string_view rest_;
};

struct header {
  std::uint64_t variables, inputs, latches, outputs, gates;
};

header read_header(cursor& at) {
  if (at.remaining() == 0) reject("the file is empty");
  if (at.skip("aag ")) reject("this is ASCII AIGER; convert it to the binary form with aigtoaig");
  if (!at.skip("aig")) reject("this is not binary AIGER, which starts with \"aig\"");

  constexpr const char* part = "the header";
  const auto count = [&] {
    at.expect(" ", part);
    return at.decimal(part);
  };
  const header counts{count(), count(), count(), count(), count()};
  if (counts.latches != 0) reject("the circuit has latches; only combinational circuits are supported");
  while (!at.skip("\n")) {
    if (count() != 0) reject("the circuit has properties or constraints; only plain outputs are supported");
  }
  return counts;
}

void check_counts(const header& counts, std::size_t bytes_left) {
  // An output takes at least a digit and a newline, and a gate two varints.
  const std::uint64_t room = bytes_left / 2;
  if (counts.outputs > room || counts.gates > room - counts.outputs) {
    reject("the file is truncated: its header declares " + to_string(counts.outputs) + " outputs and " +
           to_string(counts.gates) + " gates, but only " + to_string(bytes_left) + " bytes follow");
  }
  if (counts.inputs > bytes_left + max_unused_inputs) {
    reject("the header declares " + to_string(counts.inputs) + " inputs, far more than a file of this size can use");
  }
  if (counts.variables != counts.inputs + counts.gates) {
    reject("the header declares " + to_string(counts.variables) + " variables, but its inputs and gates make " +
           to_string(counts.inputs + counts.gates));
  }
  if (counts.variables > max_variable) reject("the circuit has more than " + to_string(max_variable) + " variables");
}

literal read_output(cursor& at, std::size_t index, std::uint64_t last_variable) {
  const std::uint64_t code = at.decimal("the outputs");
  at.expect("\n", "the outputs");
  if (code / 2 > last_variable) {
    reject("output " + to_string(index) + " is literal " + to_string(code) + ", which no input or gate defines");
  }
  return {static_cast<std::uint32_t>(code)};
}

gate read_gate(cursor& at, std::size_t index, std::uint64_t own_code) {
  const std::uint64_t to_left = at.varint("the gates");
  const std::uint64_t to_right = at.varint("the gates");
  if (to_left == 0 || to_left + to_right > own_code) {
    reject("gate " + to_string(index) + " uses a literal that no input or earlier gate defines");
  }
  const auto left = static_cast<std::uint32_t>(own_code - to_left);
  return {{left}, {static_cast<std::uint32_t>(left - to_right)}};
}

// Stops at once in a file of another kind, which may be large or endless.
std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) reject(std::generic_category().message(errno));
  if (std::filesystem::is_directory(path)) reject("it is a directory");
  std::string bytes(magic.size(), '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  if (bytes == magic) bytes.append(std::istreambuf_iterator<char>(file), {});
  return bytes;
}

}  // namespace

netlist parse_aiger(std::string_view bytes) {
  cursor at(bytes);
  const header counts = read_header(at);
  check_counts(counts, at.remaining());

  netlist net;
  net.inputs = counts.inputs;
  net.outputs.reserve(counts.outputs);
  net.gates.reserve(counts.gates);
  for (std::size_t i = 0; i < counts.outputs; ++i) net.outputs.push_back(read_output(at, i, counts.variables));
  for (std::size_t i = 0; i < counts.gates; ++i) net.gates.push_back(read_gate(at, i, 2 * (net.first_gate() + i)));
  return net;
}

netlist read_aiger(const std::string& path) try {
  return parse_aiger(contents_of(path));
} catch (const std::runtime_error& problem) {
  reject("cannot read " + path + ": " + problem.what());
}

}  // namespace circuit
