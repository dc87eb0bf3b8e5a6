// Binary AIGER for arithmetic on the low and high halves of the input, each `bits` wide.
#pragma once

#include <string>

std::string adder_aiger(unsigned bits);
std::string multiplier_aiger(unsigned bits);
