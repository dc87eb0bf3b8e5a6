#include "report/terminal.hpp"

#include <fmt/format.h>

namespace tool {
namespace {

// Room for "99,999,999" and "of the run".
constexpr int column_width = 11;

// Control characters, and whatever else a terminal would obey or hide, become escapes such as \x1b.
std::string printable(std::string_view text) {
  const std::string in_quotes = fmt::format("{:?}", text);
  return in_quotes.substr(1, in_quotes.size() - 2);
}

void print_row(const table::row& cells) {
  for (std::size_t column = 0; column + 1 < cells.size(); ++column) fmt::print("{:>{}}", cells[column], column_width);
  fmt::print("  {}\n", printable(cells.back()));
}

}  // namespace

void print(const report& all) {
  for (const std::string& line : all.opening) fmt::print("{}\n", printable(line));
  for (const table& each : all.tables) {
    fmt::print("\n{}\n", each.title);
    if (!each.remark.empty()) print_row({each.remark});
    if (!each.rows.empty()) print_row(each.headings);
    for (const table::row& cells : each.rows) print_row(cells);
  }
}

}  // namespace tool
