#pragma once

#include <tandem/tandem.hpp>

// The sum of the squares below n, computed on the runtime's device if it has one.
std::size_t sum_of_squares(tandem::runtime&, std::size_t n);
