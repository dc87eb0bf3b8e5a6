// The subcommands of `tandem`. Each takes the names of the back ends to look at, and returns the exit status.
#pragma once

#include <string>
#include <vector>

namespace tool {

inline constexpr int some_trial_failed = 1;
inline constexpr int bad_usage = 2;
inline constexpr int no_device = 3;

int info(const std::vector<std::string>& backends);
int check(const std::vector<std::string>& backends);

}  // namespace tool
