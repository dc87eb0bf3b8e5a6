// Says in words which tasks are unfinished, and which wait for which. Any thread may ask, while everything runs.
#pragma once

#include <string>

namespace tandem::detail {

class engine;

std::string stall_report(engine&);

}  // namespace tandem::detail
