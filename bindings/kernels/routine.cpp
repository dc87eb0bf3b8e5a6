// Gives the scheduler the tables for a routine that detail/kind.hpp makes from a C++ type.
#include "routine.hpp"

#include "numbers.hpp"
#include "payloads.hpp"

#include <algorithm>
#include <bit>

namespace tandem::kernels {
namespace {

std::vector<routine::result_use> results_of(const signature& takes, const usage& use) {
  std::vector<routine::result_use> all;
  for (std::size_t index = 0; index < takes.slots.size(); ++index) {
    if ((use.results >> index & 1U) != 0) all.push_back({index, takes.fixed_slots() + all.size()});
  }
  return all;
}

std::vector<routine::slot_use> slots_for(const signature& takes, const usage& use, const wire::exports& code) {
  // Integers count towards a task's magnitude, and these do not.
  constexpr routine::slot_use opaque{access::none, number_type::float64}, size{access::none, number_type::int64};
  std::vector<routine::slot_use> all;
  for (const signature::slot& each : takes.slots) {
    const bool is_elementwise = (use.elementwise >> all.size() & 1U) != 0,
               is_result = (use.results >> all.size() & 1U) != 0;
    all.push_back(is_result ? opaque : routine::slot_use{is_elementwise ? access::read : each.mode, each.type});
  }
  all.insert(all.end(), takes.extent_names.size(), size);
  all.insert(all.end(), takes.space_slots() + static_cast<std::size_t>(std::popcount(use.results)), opaque);
  if (has_output(use.shape)) all.push_back({access::write, code.result});
  if (combines(use.shape)) all.push_back(opaque);
  if (use.shape == form::along) all.insert(all.end(), {{access::read, code.result}, size, size});
  return all;
}

}  // namespace

routine::routine(const signature& takes, const usage& use, const wire::exports& its_code, bool for_gpu)
    : code(its_code),
      shape(use.shape),
      has_gpu_code(for_gpu),
      slots(slots_for(takes, use, code)),
      results(results_of(takes, use)) {
  const bool is_loop = shape != form::single;
  const bool is_team = is_loop || !takes.team_name.empty();
  grid_ = {.length = &bound_call::length,
           .has_fixed_length = true,
           .takes_team = false,
           .most_chunks = shape == form::reduce ? wire::most_chunks : 0,
           .has_gate = true};
  on_device_ = {.host_entry = code.serve,
                .device_symbol = for_gpu ? code.entry_symbol : nullptr,
                .launch_symbol = for_gpu && is_loop ? code.launch_symbol : nullptr,
                .pack = &bound_call::pack,
                .unpack = has_result() ? &bound_call::unpack : nullptr,
                .grid = is_loop ? &grid_ : nullptr,
                .args_size = sizeof(wire::header) + slots.size() * sizeof(wire::slot),
                .result_size = has_result() ? size_of(widened(code.result)) : 0,
                .alignment = alignof(wire::header),
                .team_memory = is_loop ? detail::memory_to_reduce<wire::result_bits> : detail::gpu::team_bytes,
                .team_size = is_team ? 256U : 0U};
  on_device_.needs_stream = !detail::fits_in_batch(on_device_);
  kind_ = {.size = sizeof(bound_call) + slots.size() * sizeof(wire::slot),
           .alignment = alignof(bound_call),
           .run = is_loop ? &bound_call::run_loop : &bound_call::run_single,
           .declare = &bound_call::declare,
           .destroy_call = nullptr,
           .destroy_result = nullptr,
           .magnitude = &bound_call::magnitude,
           .gpu = &on_device_,
           .spelling = code.spelling,
           .loop = is_loop,
           .starts_on_core = false,
           .counted = true};

  // A recorded call has variables in place of tasks.
  recorded_on_device_ = on_device_;
  recorded_on_device_.unpack = nullptr;
  recorded_kind_ = kind_;
  recorded_kind_.gpu = &recorded_on_device_;
  on_device_.takes_pending_results = !results.empty();
  kind_.destroy_call = results.empty() ? nullptr : &bound_call::drop_producers;
}

result routine::submit(runtime& rt, const call& wanted, std::size_t iterations,
                       std::span<const wire::slot> values) const {
  static const detail::modifiers plain;
  const detail::modifiers& extra = wanted.modifiers != nullptr ? *wanted.modifiers : plain;
  result made;
  if (has_result()) made.type = code.result;

  if (recording* const into = wanted.recorded_in) {
    using detail::recorder_access;
    // Only a graph that is all on the GPU uses its copies of cached memory.
    placement where = wanted.where;
    if (where == placement::anywhere) where = rt.wait_for_devices().empty() ? placement::cpu : placement::gpu;
    made.recording = into->serial;
    if (has_result())
      made.place =
          recorder_access::add_variable(into->collector, sizeof(wire::result_bits), alignof(wire::result_bits));
    const detail::draft fresh = detail::new_task(recorded_kind_);
    ::new (fresh.payload) bound_call(*this, iterations, values, made.place);
    recorder_access::add(into->collector, *fresh.record, where, extra);
    return made;
  }

  const detail::draft fresh = detail::new_task(kind_);
  made.place.shared = (::new (fresh.payload) bound_call(*this, iterations, values, std::nullopt))->result_address();
  detail::submit(core_of(rt), *fresh.record, wanted.where, extra);
  static_cast<task<number>&>(made) = detail::task_access::adopt<task<number>>(detail::handle(fresh.record));
  return made;
}

}  // namespace tandem::kernels
