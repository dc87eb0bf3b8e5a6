// A profile as the words and tables that both the terminal and the page show.
#pragma once

#include <tandem/profile.hpp>

#include <string>
#include <vector>

namespace tool {

// Those that took the least time are left out past this.
inline constexpr std::size_t most_types_shown = 100;

struct table {
  using row = std::vector<std::string>;  // with one cell, it spans the table

  std::string title;
  std::string remark;
  row headings;  // the last column holds words, and the others are short
  std::vector<row> rows;
};

struct report {
  explicit report(const tandem::profile&);

  std::vector<std::string> opening;
  std::vector<table> tables;
};

}  // namespace tool
