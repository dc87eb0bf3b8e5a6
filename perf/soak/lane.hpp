#pragma once

#include "soak/script.hpp"

#include <tandem/tandem.hpp>

namespace soak {

// One submitter, with memory of its own and a plain copy that says what that memory must hold.
class lane {
 public:
  lane(tandem::runtime& rt, profile style, std::uint64_t seed, std::uint64_t number);

  // Runs one random script to its end, and returns its number of tasks. Throws if any cell is wrong.
  std::size_t run_script();

  // Cancels a group while its tasks run. Throws unless each either ran once or was reported as cancelled.
  void cancel_group();

 private:
  void submit(const script& program, const tandem::group& together);
  void check(region which, std::size_t cells);

  tandem::runtime* rt_;
  profile style_;
  std::mt19937_64 random_;
  std::uint64_t scripts_ = 0;
  std::array<tandem::buffer<cell>, regions> memory_;
  tandem::buffer<cell> readable_;  // for a look at device memory
  memory_image expected_;
};

}  // namespace soak
