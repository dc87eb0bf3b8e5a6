// What the program is asked, and what it answers.
#pragma once

#include "spectrogram/filter_bank.hpp"
#include "spectrogram/plot.hpp"

#include <string>
#include <variant>

namespace spectrogram {

struct request {
  std::string input;
  std::string output = "spectrogram.png";
  double sweep_seconds = 0;  // when not 0, there is no input
  bool json = false;
  bool wait_for_gpu = false;
};

// Gives an exit status instead when it has printed the help, or what is wrong with the arguments.
std::variant<request, int> parse_arguments(int count, const char* const* arguments);

void print_report(const request& asked, tandem::runtime& rt, const filter_bank& bank, const plot& drawn,
                  std::size_t frames);

}  // namespace spectrogram
