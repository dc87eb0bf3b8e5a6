#include "commands.hpp"
#include "report/page.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace tool {

int report_on(const std::string& trace, const std::optional<std::string>& html) {
  if (std::error_code absent; html && std::filesystem::equivalent(trace, *html, absent)) {
    throw std::runtime_error(fmt::format("the page would overwrite the trace {:?}; give --html another name", trace));
  }
  page drawn;
  std::function<void(const tandem::profile::run&)> draw;
  if (html) draw = [&](const tandem::profile::run& each) { drawn.add(each); };
  const tandem::profile summary = tandem::read_profile(trace, draw);
  const report words(summary);
  print(words);
  if (html) drawn.write(*html, std::filesystem::path(trace).filename(), summary, words);
  return 0;
}

}  // namespace tool
