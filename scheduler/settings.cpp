#include "scheduler/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

namespace tandem::detail {
namespace {

constexpr unsigned most_threads = 4096;

// An empty variable counts as unset.
std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

void require_one_of(std::string_view name, std::string_view value, std::initializer_list<std::string_view> choices) {
  if (std::ranges::find(choices, value) != choices.end()) return;
  throw error(fmt::format("{} is \"{}\"; the choices are {}", name, value, fmt::join(choices, ", ")));
}

unsigned parse_threads(std::string_view name, std::string_view text) {
  unsigned threads = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), threads);
  if (status == std::errc{} && end == text.data() + text.size() && threads <= most_threads) return threads;
  throw error(fmt::format("{} is \"{}\"; it must be a number from 1 to {}, or 0 for every CPU that the process may use",
                          name, text, most_threads));
}

}  // namespace

settings::settings(options given) : options(std::move(given)) {
  if (const std::string_view text = variable("TANDEM_THREADS"); threads == 0 && !text.empty()) {
    threads = parse_threads("TANDEM_THREADS", text);
  }
  parse_threads("options::threads", std::to_string(threads));

  const bool from_environment = devices == "auto" && !variable("TANDEM_DEVICES").empty();
  if (from_environment) devices = variable("TANDEM_DEVICES");
  require_one_of(from_environment ? "TANDEM_DEVICES" : "options::devices", devices,
                 {"auto", "none", "cuda", "hsa", "sim"});

  if (trace.empty()) trace = variable("TANDEM_TRACE");

  if (const std::string_view side = variable("TANDEM_PLACE"); !side.empty()) {
    require_one_of("TANDEM_PLACE", side, {"cpu", "gpu"});
    forced_side = side == "cpu" ? placement::cpu : placement::gpu;
  }
}

}  // namespace tandem::detail
