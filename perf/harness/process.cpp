#include "harness/process.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <system_error>
#include <utility>

namespace bench {
namespace {

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

cpu_set_t affinity_mask() {
  cpu_set_t mask;
  checked(sched_getaffinity(0, sizeof mask, &mask), "sched_getaffinity");
  return mask;
}

[[noreturn]] void live_and_exit(const std::function<void(const channel&)>& body, const channel& parent) {
  try {
    checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    checked(dup2(STDERR_FILENO, STDOUT_FILENO), "dup2");  // a talkative peer must not spoil the JSON
    body(parent);
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem-bench: {}\n", error.what());
    _exit(1);
  }
  _exit(0);
}

}  // namespace

channel::~channel() { close(socket_); }

void channel::send(std::string line) const {
  line += '\n';
  checked(::send(socket_, line.data(), line.size(), MSG_NOSIGNAL), "send");
}

std::optional<std::string> channel::receive() const {
  for (std::string line;;) {
    pollfd readable{socket_, POLLIN, 0};
    if (checked(poll(&readable, 1, patience_seconds_ * 1000), "poll") == 0) {
      throw std::runtime_error(fmt::format("no answer in {} seconds", patience_seconds_));
    }
    char next = 0;
    if (read(socket_, &next, 1) <= 0) return std::nullopt;
    if (next == '\n') return line;
    line += next;
  }
}

child_process::child_process(const std::function<void(const channel&)>& body, int patience_seconds) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  link_ = std::make_unique<channel>(ends[0], patience_seconds);
  const channel far_end(ends[1], unlimited);
  id_ = checked(fork(), "fork");
  if (id_ == 0) {
    link_.reset();
    live_and_exit(body, far_end);
  }
}

child_process::~child_process() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::string child_process::wait() {
  while (link().receive()) {}
  int status = 0;
  checked(waitpid(std::exchange(id_, 0), &status, 0), "waitpid");
  if (WIFSIGNALED(status)) return fmt::format("its process was ended by signal {}", WTERMSIG(status));
  return fmt::format("its process exited with status {}", WEXITSTATUS(status));
}

double in_fresh_process(const std::function<double()>& measure) {
  child_process child([&](const channel& parent) { parent.send(fmt::format("{}", measure())); });
  const std::optional<std::string> value = child.link().receive();
  const std::string ending = child.wait();
  if (!value) throw std::runtime_error(ending);
  return std::stod(*value);
}

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  if (resident_pages == 0) throw std::runtime_error("/proc/self/statm cannot be read");
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

unsigned allowed_cores() {
  const cpu_set_t mask = affinity_mask();
  return static_cast<unsigned>(CPU_COUNT(&mask));
}

void restrict_to_cores(unsigned count) {
  cpu_set_t mask = affinity_mask();
  unsigned seen = 0;
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask) && ++seen > count) CPU_CLR(core, &mask);
  }
  checked(sched_setaffinity(0, sizeof mask, &mask), "sched_setaffinity");
}

}  // namespace bench
