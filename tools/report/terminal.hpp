#pragma once

#include "report/tables.hpp"

namespace tool {

void print(const report&);

}  // namespace tool
