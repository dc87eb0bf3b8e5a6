// HSA starts once in a process, and a fault or a broken rule is final. So each scenario gets a process of its own.
#pragma once

#include "support/support.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

namespace test {

// Returns all that `scenario` prints, then what it returns or throws, then how its process ended unless that was well.
template <class Scenario>
std::string outcome_of(Scenario scenario) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  std::fflush(nullptr);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    alarm(60);
    try {
      std::fputs(std::string(scenario()).c_str(), stderr);
    } catch (const std::exception& thrown) {
      std::fputs(thrown.what(), stderr);
    }
    std::fflush(nullptr);
    _exit(0);
  }
  close(ends[1]);
  std::string outcome;
  for (char letter = 0; read(ends[0], &letter, 1) == 1;) outcome += letter;
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? outcome : outcome + " (wait status " + std::to_string(status) + ")";
}

// The same with the test double playing a machine with these quirks.
template <class Scenario>
std::string outcome_on(const char* quirks, Scenario scenario) {
  const variable library("TANDEM_HSA_LIBRARY", HSA_DOUBLE_FILE);
  const variable machine("HSA_DOUBLE", quirks);
  return outcome_of(scenario);
}

inline tandem::options on_hsa() { return {.threads = 1, .devices = "hsa"}; }

}  // namespace test
