#include "scheduler/trace/trace_contents.hpp"

#include <algorithm>

namespace tandem::detail {
namespace {

// Part of the file format: the reader knows a reason by its words.
std::string_view in_words(reason why) {
  switch (why) {
    case reason::asked_for: return "its policy asked for this side";
    case reason::forced: return "TANDEM_PLACE asked for this side";
    case reason::devices_off: return "devices are set to none (options::devices, TANDEM_DEVICES)";
    case reason::no_gpu_backend: return "the program was built without GPU support";
    case reason::no_gpu_found: return "no usable GPU was found; tandem info says why";
    case reason::device_starting: return "the GPU was still starting";
    case reason::device_failed: return "the device had failed";
    case reason::copy: return "it is a copy, and goes where its memory needs";
    case reason::no_device_code: return "it was compiled without a GPU compiler";
    case reason::unreachable_view: return "it views memory that the device cannot reach";
    case reason::unreachable_pointer: return "it holds a pointer to memory that the device cannot reach";
    case reason::atomics: return "the atomics that it changes belong to this side";
    case reason::device_view: return "it views device memory";
    case reason::unmeasured: return "its type had not been timed on both sides yet";
    case reason::trial: return "it was a trial, to time this side";
    case reason::too_small: return "it is too small to be worth handing to a device";
    case reason::sooner: return "this side was expected to finish it sooner";
    case reason::other_busy: return "the other side is faster, but was busy";
    case reason::neighbours: return "the tasks that it follows ran on this side";
    case reason::cached_data: return "its cached memory was on this side";
    case reason::split: return "it was split by the sides' measured rates";
  }
  return {};
}

}  // namespace

std::vector<std::string> reasons_in_words() {
  std::vector<std::string> all;
  for (std::string_view next; !(next = in_words(static_cast<reason>(all.size()))).empty();) all.emplace_back(next);
  return all;
}

bool is_label_of_copy(std::string_view name, std::string_view type) {
  return (name == "copy" && type.ends_with("::copying")) ||
         (name.starts_with("cache to ") && type.ends_with("::transferring"));
}

void traffic::operator+=(const traffic& more) {
  for (const auto& [key, count] : traffic_counts) this->*count += more.*count;
}

void trace_contents::renumber() {
  // Of two that begin together the longer comes first, since it encloses the other.
  std::ranges::sort(events, {}, [](const trace_event& each) { return std::tuple(each.begun, -each.ended, each.id); });

  using renumbering = std::pair<std::uint64_t, std::uint64_t>;
  std::vector<renumbering> numbers;
  numbers.reserve(events.size());
  for (trace_event& each : events) {
    const std::uint64_t number = numbers.size() + 1;
    numbers.emplace_back(std::exchange(each.id, number), number);
  }
  // A loop has an event on each side, and is over when the later one is.
  std::ranges::sort(numbers, [&](const renumbering& a, const renumbering& b) {
    return a.first != b.first ? a.first < b.first : numbered(a.second).ended > numbered(b.second).ended;
  });

  const auto number_of = [&](std::uint64_t id) -> std::uint64_t {
    if (id == 0) return 0;
    const auto found = std::ranges::lower_bound(numbers, id, {}, &renumbering::first);
    return found != numbers.end() && found->first == id ? found->second : 0;
  };
  for (trace_event& each : events) {
    each.parent = number_of(each.parent);
    each.waited_for = number_of(each.waited_for);
  }
  std::ranges::sort(spans, {}, [](const trace_span& each) { return std::tuple(each.begun, -each.ended, each.lane); });
  for (trace_span& each : spans) each.task = number_of(each.task);
}

const trace_event& trace_contents::last_to_end() const {
  return *std::ranges::max_element(events, {}, &trace_event::ended);
}

std::string_view trace_contents::kind_of_side(unsigned side) const {
  if (side == 0) return "cpu";
  return side <= devices.size() && devices[side - 1] == "sim" ? "sim" : "gpu";
}

}  // namespace tandem::detail
