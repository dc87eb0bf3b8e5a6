#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace bench {

enum class venue : std::uint8_t {
  one_and_all_cores,
  all_cores,
  gpu,
  contended_gpu,  // a second process runs the same measurement at the same time
};

struct row {
  std::string_view name;
  std::string_view unit;  // more is better if it ends in "/s", and less otherwise
  venue where;
  std::vector<std::string_view> against = {};  // Tandem's ratio is to the best of these
  std::vector<std::string_view> beside = {};   // shown too

  bool higher_is_better() const { return unit.ends_with("/s"); }
  bool on_gpu() const { return where == venue::gpu || where == venue::contended_gpu; }
  std::vector<std::string_view> systems() const;
};

inline constexpr std::string_view ours = "tandem";

const std::vector<row>& all_rows();

}  // namespace bench
