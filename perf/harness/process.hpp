// Measurements run in child processes: no pool spins during another's turn, and a crash or hang loses one figure.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace bench {

inline constexpr int unlimited = -1;

// One end of a socket that carries lines of text.
class channel {
 public:
  channel(int socket, int patience_seconds) : socket_(socket), patience_seconds_(patience_seconds) {}
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;
  ~channel();

  void send(std::string line) const;

  // Returns nothing once the other end has gone, and throws if it says nothing for too long.
  std::optional<std::string> receive() const;

 private:
  int socket_;
  int patience_seconds_;
};

// Forks, so the caller must have no other threads and must not have started CUDA.
class child_process {
 public:
  explicit child_process(const std::function<void(const channel& parent)>& body, int patience_seconds = unlimited);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  // Kills the child unless it has been waited for.
  ~child_process();

  const channel& link() const { return *link_; }

  // Lets the child end, and says how it did.
  std::string wait();

 private:
  pid_t id_ = 0;
  std::unique_ptr<channel> link_;
};

// For what happens only once in a process's life.
double in_fresh_process(const std::function<double()>& measure);

double resident_bytes();

unsigned allowed_cores();
void restrict_to_cores(unsigned count);

}  // namespace bench
