#include "source.hpp"

#include "cache.hpp"
#include "reductions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace tandem::kernels {
namespace {

using namespace fmt::literals;

// The user's text starts on a line of its own, and a blank one after it ends any comment or backslash.
constexpr std::string_view contents_pattern = R"(
#line 1 "{helpers_mark}"
{helpers}

#line 1 "{parameters_mark}"
{records} TANDEM_FN inline {returns} tandem_body({parameters}) {{ {shaping}
#line 1 "{body_mark}"
{body}

}}
#line 1 "tandem.call"
struct tandem_call {{
  static constexpr std::size_t slot_count = {slot_count};
  static constexpr bool takes_results = {takes_results};
  forms::loop_space<{rank}> space;
  {members}
  TANDEM_FN explicit tandem_call(const wire::slot* slots, bool in_launch = false)
      : space(slots + {space_at}) {initialisers} {{}}
  TANDEM_FN auto operator()({lead}) const {{ return tandem_body({arguments}); }}
  TANDEM_FN bool reaches(std::size_t end) const {{ return true {reach}; }}
  {combine}
}};
using tandem_form = forms::{form};
)";

constexpr std::string_view combine_pattern = R"(static constexpr bool commutes = {commutes};
  template <class T> TANDEM_FN static T combine(T a, T b) {{ return
#line 1 "{combine_mark}"
{expression}

  ; }})";

#if defined(TANDEM_HSA_COMPILER)
constexpr int for_hsa = 1;
#else
constexpr int for_hsa = 0;
#endif

// Kernels are linked together for a GPU, so each has a namespace and symbols of its own.
constexpr std::string_view file_pattern = R"(#include <tandem/kernels/forms.hpp>
namespace tandem::kernels::prelude::{symbol} {{
{contents}
#line 1 "tandem.exports"
#if defined(__CUDACC__)
extern "C" {{
__device__ detail::gpu::entry_function {symbol}_entry = &forms::serve<tandem_form>;
#if {is_launched}
__global__ void
    {symbol}_launch(const __grid_constant__ detail::gpu::launch_terms terms, const __grid_constant__ detail::gpu::launch_args given) {{
  detail::gpu::prepare_launch(terms);
  const auto& loop = *reinterpret_cast<const wire::header*>(&given);
  detail::gpu::run_launch(terms, true, {may_fold}, [&] {{ tandem_form::serve(loop, true); }});
}}
#endif
}}
#elif defined(__HIP__)
TANDEM_AMDGPU_ENTRY({symbol}, {is_team})
#if {is_launched}
TANDEM_AMDGPU_LAUNCH({symbol}, {may_fold})
#endif
#else
#if {for_hsa}
constexpr detail::gpu::entry_symbols tandem_entry{{"{symbol}_entry", "{symbol}_caller"}};
constexpr detail::gpu::launch_symbols tandem_launch{{"{symbol}_launch", 0}};
#else
constexpr char tandem_entry[] = "{symbol}_entry", tandem_launch[] = "{symbol}_launch";
#endif
extern "C" [[gnu::visibility("default")]] const wire::exports tandem_exports = forms::exports_of<tandem_form>(
    [] {{ return {spelling}; }},
    []() -> const void* {{ return &tandem_entry; }},
    []() -> const void* {{ return &tandem_launch; }});
#endif
}}
)";

std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char each : text) {
    quoted +=
        std::isalnum(each) != 0 && each < 128 ? std::string(1, static_cast<char>(each)) : fmt::format("\\{:03o}", each);
  }
  return quoted + '"';
}

std::string element_type(number_type type, access mode) {
  return fmt::format("{}{}", mode == access::read ? "const " : "", name_of(type));
}

// Qualified, since a parameter may well be called `in` or `view`.
std::string field_type(number_type type, access mode, std::size_t rank) {
  if (mode == access::none) return element_type(type, mode);
  if (rank == 0) return fmt::format("prelude::view<{}>", element_type(type, mode));
  return fmt::format("prelude::shaped_view<{}, {}>", element_type(type, mode), rank);
}

std::string define_record(std::string_view name, const parameter& record, std::size_t rank) {
  std::string members, references, by_index, by_point;
  for (const field& each : record.fields) {
    members += fmt::format("{} {}; ", field_type(each.type, record.mode, rank), each.name);
    references += fmt::format("{}& {}; ", element_type(each.type, record.mode), each.name);
    by_index += fmt::format("{}[tandem_i], ", each.name);
    by_point += fmt::format("{}(tandem_at...), ", each.name);
  }
  if (record.mode != access::none) {
    members += fmt::format(
        "struct tandem_row {{ {}}}; TANDEM_FN tandem_row operator[](std::size_t tandem_i) const {{ return {{{}}}; }} "
        "template <prelude::fractional tandem_index> void operator[](tandem_index) const = delete; "
        "TANDEM_FN tandem_row operator()(auto... tandem_at) const {{ return {{{}}}; }} ",
        references, by_index, by_point);
  }
  return fmt::format("struct {} {{ {}}}; ", name, members);
}

using declared_shape = std::vector<signature::extent>;

// The extents that a loop most likely has: the leading ones of the first array that names enough. It may be empty.
declared_shape likely_shape(const signature& takes) {
  const std::size_t rank = std::max<std::size_t>(takes.index_names.size(), 1);
  for (const signature::slot& each : takes.slots) {
    if (each.shape.size() >= rank && each.shape.front().is_named) return {each.shape.data(), each.shape.data() + rank};
  }
  return {};
}

// Collects the pieces of contents_pattern.
class call_writer {
 public:
  call_writer(const definition& kernel, const signature& takes, const usage& use)
      : kernel_(kernel), takes_(takes), use_(use), likely_shape_(likely_shape(takes)) {
    if (use.shape != form::single) {
      add_indices();
    } else if (!takes.team_name.empty()) {
      lead_ = "tandem::team& " + takes.team_name;
      parameters_ = {lead_};
      arguments_ = {takes.team_name};
    }
    add_extents();
    for (const parameter& each : takes.parameters) add(each);
  }

  std::string contents() const {
    return fmt::format(contents_pattern, "helpers_mark"_a = helpers_mark, "helpers"_a = kernel_.helpers.text,
                       "parameters_mark"_a = parameters_mark, "records"_a = records_,
                       "returns"_a = kernel_.returns.empty() ? "auto" : name_of(require_type(kernel_.returns)),
                       "parameters"_a = fmt::join(parameters_, ", "), "shaping"_a = shaping_, "body_mark"_a = body_mark,
                       "body"_a = kernel_.body.text, "slot_count"_a = takes_.fixed_slots() + results_added_,
                       "rank"_a = std::max<std::size_t>(takes_.index_names.size(), 1),
                       "space_at"_a = takes_.fixed_slots() - takes_.space_slots(), "members"_a = members_,
                       "initialisers"_a = initialisers_, "lead"_a = lead_, "arguments"_a = fmt::join(arguments_, ", "),
                       "reach"_a = reach_, "takes_results"_a = results_added_ != 0, "combine"_a = combine(),
                       "form"_a = form_type());
  }

 private:
  std::string extents_in(const declared_shape& shape, std::string_view prefix = {}) const {
    std::string all;
    for (const auto [is_named, value] : shape)
      all += (is_named ? std::string(prefix) + takes_.extent_names[value] : std::to_string(value)) + ", ";
    return "{{" + all + "}}";
  }

  void add_constant(std::string_view name, std::string value) {
    parameters_.push_back(fmt::format("const std::int64_t {}", name));
    arguments_.push_back(std::move(value));
  }

  void add_member(std::string_view type, std::string_view name, std::string_view value) {
    members_ += fmt::format("{} {}; ", type, name);
    initialisers_ += fmt::format(", {}({})", name, value);
  }

  void add_indices() {
    lead_ = "std::size_t i, forms::point at, bool in_all";
    parameters_ = {"const forms::point tandem_at", "const bool tandem_in_all"};
    arguments_ = {"at", "in_all"};
    if (std::ranges::count(takes_.index_names, "i") == 0) add_constant("i", "static_cast<std::int64_t>(i)");
    for (std::size_t axis = 0; const std::string& name : takes_.index_names)
      add_constant(name, fmt::format("at.along[{}]", axis++));
    if (!likely_shape_.empty())
      reach_ += fmt::format("&& space.is_within({}, end) ", extents_in(likely_shape_, "tandem_extent_"));
  }

  void add_extents() {
    for (std::size_t place = 0; place < takes_.extent_names.size(); ++place) {
      const std::string member = "tandem_extent_" + takes_.extent_names[place];
      add_member("std::int64_t", member, fmt::format("slots[{}].bits", takes_.slots.size() + place));
      add_constant(takes_.extent_names[place], member);
    }
  }

  void add(const parameter& next) {
    const std::size_t rank = takes_.slots[slots_added_].shape.size();
    std::string type = field_type(next.fields.front().type, next.mode, rank);
    if (next.is_record()) {
      type = fmt::format("tandem_record_{}", slots_added_);
      records_ += define_record(type, next, rank);
    }
    std::vector<std::string> values;
    for (std::size_t left = next.fields.size(); left != 0; --left) {
      const std::size_t index = slots_added_++;
      values.push_back(next.mode == access::none ? add_value(index) : add_view(index, next.name));
    }
    const std::string value = next.is_record() ? fmt::format("{{{}}}", fmt::join(values, ", ")) : values.front();
    const std::string declared = "const " + type + " " + next.name;  // to assign to it would change only a copy
    if (rank != 0) {
      shaping_ += fmt::format("{} = {}; ", declared, value);
      return;
    }
    parameters_.push_back(declared);
    arguments_.push_back(value);
  }

  std::string refusal(std::string_view complaint) const {
    return fmt::format("{{{}, in_launch}}", literal(fmt::format("{} in kernel \"{}\"", complaint, kernel_.name)));
  }

  // These two return the expression by which the body gets the slot.
  std::string add_value(std::size_t index) {
    const signature::slot& slot = takes_.slots[index];
    const bool is_elementwise = (use_.elementwise >> index & 1U) != 0;
    const std::string member = fmt::format("tandem_{}", index);
    const std::string type = element_type(slot.type, slot.mode) + (is_elementwise ? "*" : "");
    if ((use_.results >> index & 1U) != 0) {
      add_member(type, member,
                 fmt::format("forms::result_in<{}>(slots[{}], slots[{}], {})", type, index,
                             takes_.fixed_slots() + results_added_++,
                             refusal(fmt::format("a task's result does not fit \"{}\"", slot.name))));
    } else {
      add_member(type, member, fmt::format("forms::value_in<{}>(slots[{}])", type, index));
    }
    return member + (is_elementwise ? "[i]" : "");
  }

  std::string add_view(std::size_t index, std::string_view parameter_name) {
    const signature::slot& slot = takes_.slots[index];
    const std::string member = fmt::format("tandem_{}", index);
    add_member(
        field_type(slot.type, slot.mode, 0), member,
        fmt::format("forms::value_in<{}*>(slots[{}]), slots[{}].size, {}", element_type(slot.type, slot.mode), index,
                    slot.first_of_record, refusal(fmt::format("an index is outside \"{}\"", parameter_name))));
    const bool has_likely_shape =
        !likely_shape_.empty() && std::ranges::mismatch(likely_shape_, slot.shape).in1 == likely_shape_.end();
    const bool is_vouched = use_.shape != form::single && (slot.shape.empty() || has_likely_shape);
    if (is_vouched) reach_ += fmt::format("&& end <= static_cast<std::size_t>({}.size()) ", member);
    std::string flat = member + (is_vouched ? ".vouching_for(i, in_all)" : "");
    if (slot.shape.empty()) return flat;

    // It gets its shape inside the body's function, since only there does NVRTC see that the extents are the constants.
    parameters_.push_back(fmt::format("const {} {}", field_type(slot.type, slot.mode, 0), member));
    arguments_.push_back(flat);
    return fmt::format("{{{}, {}{}}}", member, extents_in(slot.shape),
                       is_vouched ? fmt::format(", tandem_at, tandem_in_all ? {}U : 0U", likely_shape_.size()) : "");
  }

  std::string combine() const {
    if (!combines(use_.shape)) return {};
    const named_reduction* const known = reduction_named(use_.combine);
    return fmt::format(combine_pattern, "commutes"_a = known != nullptr, "combine_mark"_a = combine_mark,
                       "expression"_a = known != nullptr ? known->expression : use_.combine);
  }

  std::string form_type() const {
    switch (use_.shape) {
      case form::for_each: return "for_each<tandem_call>";
      case form::map:
        return use_.stored_as ? fmt::format("map<tandem_call, {}>", name_of(*use_.stored_as)) : "map<tandem_call>";
      case form::reduce: return "reduce<tandem_call>";
      case form::along: return "along<tandem_call>";
      default: return takes_.team_name.empty() ? "single<tandem_call>" : "single<tandem_call, tandem::team>";
    }
  }

  const definition& kernel_;
  const signature& takes_;
  const usage& use_;
  const declared_shape likely_shape_;
  std::size_t slots_added_ = 0, results_added_ = 0;
  std::string lead_, records_, members_, initialisers_, reach_, shaping_;
  std::vector<std::string> parameters_, arguments_;
};

}  // namespace

source write_source(const definition& kernel, const signature& takes, const usage& use) {
  const std::string contents = call_writer(kernel, takes, use).contents();
  const std::string symbol = "kernel_" + digest_of(kernel.name + contents);
  const int is_launched = use.shape != form::single ? 1 : 0;
  return {symbol, fmt::format(file_pattern, "symbol"_a = symbol, "contents"_a = contents, "is_launched"_a = is_launched,
                              "is_team"_a = is_launched != 0 || !takes.team_name.empty(), "for_hsa"_a = for_hsa,
                              "may_fold"_a = use.shape == form::reduce,
                              "spelling"_a = literal("[Callable = " + kernel.name + "]"))};
}

}  // namespace tandem::kernels
