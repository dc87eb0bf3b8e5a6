#include "scheduler/trace.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <cerrno>
#include <mutex>
#include <system_error>

namespace tandem::detail {
namespace {

constexpr int format_version = 1;
constexpr std::size_t most_events = 2'000'000;  // 128 MB

std::string_view in_words(reason why) {
  switch (why) {
    case reason::asked_for: return "its policy or TANDEM_PLACE asked for this side";
    default: return "the cost model chose it";
    case reason::no_device: return "no device was ready";
    case reason::no_device_code: return "it was compiled without a GPU compiler";
    case reason::unreachable_view: return "it views memory that the device cannot reach";
    case reason::device_view: return "it views device memory";
  }
  return {};
}

// JSON must be UTF-8, so any other byte becomes a replacement character.
std::string valid_utf8(iconv_t checker, std::string text) {
  std::string code_points(4 * text.size(), '\0');
  for (std::size_t checked = 0; checked < text.size();) {
    char* from = text.data() + checked;
    char* to = code_points.data();
    std::size_t left = text.size() - checked;
    std::size_t room = code_points.size();
    iconv(checker, &from, &left, &to, &room);
    if (left == 0) break;
    constexpr std::string_view replacement = "\xef\xbf\xbd";
    checked = text.size() - left + replacement.size();
    text.replace(text.size() - left, 1, replacement);
  }
  return text;
}

std::string json_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
      escaped += fmt::format("\\u{:04x}", static_cast<unsigned>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

double microseconds(clock::duration span) { return std::chrono::duration<double, std::micro>(span).count(); }

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

tracer::tracer(const std::string& path) : path_(path), file_(std::fopen(path.c_str(), "we"), &std::fclose) {
  if (!file_)
    throw error(fmt::format("cannot write the trace \"{}\" (options::trace, TANDEM_TRACE): {}", path, last_error()));
}

tracer::~tracer() {
  try {
    write();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "tandem: cannot write the trace \"%s\": %s\n", path_.c_str(), failure.what());
  }
}

void tracer::add(task_record& task, const execution& ran) noexcept {
  event next{name_of(task).empty() ? "task" : std::string(name_of(task)),
             ran.device == execution::on_core ? "cpu" : "sim",
             ran.lane,
             task.why,
             ran.begun - origin_,
             ran.ended - ran.begun};
  const std::lock_guard guard(lock_);
  if (events_.size() < most_events) {
    events_.push_back(std::move(next));
  } else {
    ++dropped_;
  }
}

void tracer::write() {
  std::FILE* const out = file_.get();
  const std::unique_ptr<void, int (*)(iconv_t)> checker(iconv_open("UCS-4", "UTF-8"), &iconv_close);
  fmt::print(out, R"({{"tandem":{{"format":{},"dropped_events":{}}},"traceEvents":[)", format_version, dropped_);
  const char* separator = "\n";
  for (const event& each : events_) {
    fmt::print(out, R"({}{{"name":"{}","ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)",
               std::exchange(separator, ",\n"), json_text(valid_utf8(checker.get(), each.name)),
               each.device == std::string_view("cpu") ? 1 : 2, each.lane, microseconds(each.begun),
               microseconds(each.lasted));
    fmt::print(out, R"("args":{{"device":"{}","reason":"{}"}}}})", each.device, in_words(each.why));
  }
  fmt::print(out, "\n]}}\n");
  if (std::fflush(out) != 0) throw error(last_error());
}

}  // namespace tandem::detail
