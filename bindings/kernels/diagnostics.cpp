// The half of source.hpp that turns a compiler's output into a message for the author of the kernel.
#include "source.hpp"

#include <fmt/format.h>

#include <charconv>
#include <sstream>

namespace tandem::kernels {
namespace {

constexpr std::size_t most_complaints = 8;

// By words in a compiler's output.
constexpr std::pair<std::string_view, std::string_view> advice[]{

    {"read-only parameter",
     "A parameter cannot be assigned to. To write an array, declare out<T> y and assign to y[i]."},
    {"comma-subscript]", "For several indices, declare a shape, as in in<float> u(rows, columns), and write u(r, c)."},
    {"[with Indices = ", "u(r, c) takes an integer for each extent that u declares, as in in<float> u(rows, columns)."},
    {"[with Index = ", "An index must be an integer: cast it, as in x[long(k)]."}};

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream all{std::string(text)};
  for (std::string line; std::getline(all, line);) lines.push_back(line);
  return lines;
}

std::string_view without_leading(std::string_view text, std::string_view any_of) {
  return text.substr(std::min(text.find_first_not_of(any_of), text.size()));
}

// Takes out the namespace that the generated source gives to the user's own names.
std::string without_scopes(std::string text) {
  constexpr std::string_view outer = "tandem::kernels::prelude::", inner = "kernel_",
                             types = "tandem::kernels::numbers::";
  for (std::size_t at = 0; (at = text.find(types, at)) != std::string::npos;) text.erase(at, types.size());
  for (std::size_t at = 0; (at = text.find(outer, at)) != std::string::npos;) {
    text.erase(at, outer.size());
    const std::size_t end = text.find_first_not_of("0123456789abcdef", at + inner.size());
    if (text.compare(at, inner.size(), inner) == 0 && end != std::string::npos && text.compare(end, 2, "::") == 0) {
      text.erase(at, end + 2 - at);
    }
  }
  return text;
}

// A part of the definition, as a compiler may name it.
struct part {
  std::string_view mark;
  source_text written;
  std::string_view title;

  // g++ and Clang write "mark:3:14: text", and NVRTC "mark(3): text".
  std::optional<std::string> restate(std::string_view complaint) const {
    if (!complaint.starts_with(mark) || complaint.size() == mark.size()) return std::nullopt;
    complaint.remove_prefix(mark.size() + 1);
    std::size_t line = 0;
    std::from_chars(complaint.data(), complaint.data() + complaint.size(), line);
    if (line == 0) return std::nullopt;

    // What is left open at the end is noticed only after it.
    std::vector<std::string> lines = lines_of(written.text);
    while (!lines.empty() && without_leading(lines.back(), " \t\r").empty()) lines.pop_back();
    line = std::clamp<std::size_t>(lines.size(), 1, line);
    return fmt::format("{}:{}: {}\n    {}", written.file.empty() ? title : written.file, written.line + line - 1,
                       without_leading(complaint, "0123456789:) "),
                       lines.empty() ? "" : without_leading(lines[line - 1], " \t"));
  }
};

}  // namespace

std::string explain(std::string_view compiler_output, const definition& kernel, const usage& use) {
  const part parts[]{{body_mark, kernel.body, "body"},
                     {helpers_mark, kernel.helpers, "helpers"},
                     {parameters_mark, {kernel.parameters}, "parameters"},
                     {combine_mark, {std::string(use.combine)}, "combine"}};
  std::vector<std::string> complaints;
  bool has_users_error = false;  // after one, those in the generated code only follow from it
  for (const std::string& line : lines_of(without_scopes(std::string(compiler_output)))) {
    if (complaints.size() == most_complaints) break;
    const std::size_t error_at = line.find("error: ");
    if (error_at == std::string::npos && line.find("required from here") == std::string::npos) continue;
    std::optional<std::string> restated;
    for (const part& each : parts) restated = restated ? restated : each.restate(line);
    if (restated) {
      complaints.push_back(*restated);
      has_users_error = has_users_error || error_at != std::string::npos;
    } else if (error_at != std::string::npos && !has_users_error) {
      complaints.push_back(line.substr(error_at));
    }
  }
  if (complaints.empty()) complaints.emplace_back(compiler_output);
  for (const auto& [symptom, remedy] : advice) {
    if (compiler_output.find(symptom) != std::string_view::npos) complaints.emplace_back(remedy);
  }
  return fmt::format("kernel \"{}\" does not compile:\n{}", kernel.name, fmt::join(complaints, "\n"));
}

}  // namespace tandem::kernels
