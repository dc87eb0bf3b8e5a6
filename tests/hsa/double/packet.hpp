// What the test double demands of a dispatch.
#pragma once

#include "double.hpp"
#include "runtime/hsa/row_copy.hpp"
#include "runtime/hsa/stack_limit.hpp"

#include <tandem/gpu/group_memory.hpp>
#include <tandem/gpu/symbols_amdgpu.hpp>

#include <climits>

namespace hsa_double {

template <class T>
T read_at(const void* base, std::size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(base) + offset, sizeof value);
  return value;
}

inline bool is_fine_grained(hsa_agent_t agent, const void* data, std::size_t bytes) {
  const pool source = pool_reaching(agent, data, bytes);
  return source == pool::host_fine || source == pool::kernarg;
}

inline void check_header(const hsa_kernel_dispatch_packet_t& packet) {
  const auto field = [&](unsigned at, unsigned width) { return packet.header >> at & ((1U << width) - 1); };
  require(field(HSA_PACKET_HEADER_TYPE, 8) != HSA_PACKET_TYPE_INVALID,
          "the header is stored before the doorbell rings");
  require(field(HSA_PACKET_HEADER_TYPE, 8) == HSA_PACKET_TYPE_KERNEL_DISPATCH,
          "a resident kernel has its queue to itself");
  require(packet.setup == 1, "setup is stored with the header");
  require(field(HSA_PACKET_HEADER_BARRIER, 1) == 1, "a lease waits for the one before it");
  require(field(HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, 2) == HSA_FENCE_SCOPE_SYSTEM &&
              field(HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE, 2) == HSA_FENCE_SCOPE_SYSTEM,
          "a dispatch that uses host memory has fences of system scope");
  require(packet.reserved0 == 0 && packet.reserved2 == 0, "reserved fields are zero");
}

// Returns the dispatch's argument.
template <class Terms>
Terms check_packet(hsa_agent_t agent, const hsa_kernel_dispatch_packet_t& packet) {
  check_header(packet);
  const kernel_descriptor* const kernel = kernel_at(packet.kernel_object);
  require(kernel != nullptr, "a packet names a kernel of a frozen executable");
  require(!kernel->has_dynamic_stack() || packet.private_segment_size > kernel->private_bytes,
          "the host adds a stack to a kernel that makes indirect calls");
  require(packet.private_segment_size >= kernel->private_bytes, "a dispatch has the stack that its kernel records");

  require(pool_reaching(agent, packet.kernarg_address, kernel->kernarg_bytes) == pool::kernarg,
          "kernargs come from the kernarg pool, at the size that the symbol reports, and the GPU may access them");
  if (kernel->has_dynamic_stack()) {
    const std::size_t hidden_at = (sizeof(Terms) + 7) / 8 * 8;
    const auto limit = read_at<std::uint64_t>(packet.kernarg_address, hidden_at + tandem::detail::hsa::stack_limit_at);
    require(limit >= kernel->private_bytes && limit < packet.private_segment_size,
            "a kernel that may recurse is told a limit within its stack");
  }
  require(packet.workgroup_size_x <= largest_group && packet.workgroup_size_y == 1 && packet.workgroup_size_z == 1,
          "a work-group is within the agent's bounds");
  return read_at<Terms>(packet.kernarg_address, 0);
}

inline tandem::detail::hsa::row_copy check_row_copy(hsa_agent_t agent, const hsa_kernel_dispatch_packet_t& packet) {
  const auto terms = check_packet<tandem::detail::hsa::row_copy>(agent, packet);
  require(packet.grid_size_x == terms.threads, "grid sizes count work-items");
  require(read_at<std::uint16_t>(packet.kernarg_address, sizeof terms + 12) == packet.workgroup_size_x,
          "the launcher fills the hidden arguments");
  const std::size_t span = (terms.rows - 1) * terms.pitch + terms.bytes;
  require(pool_reaching(agent, terms.to, span) != pool::none && pool_reaching(agent, terms.from, span) != pool::none,
          "a kernel copies only what the GPU may access");
  return terms;
}

// The terms on which the workers' code does what a task type's own kernel would.
inline tandem::detail::gpu::lease as_lease(hsa_agent_t agent, const hsa_kernel_dispatch_packet_t& packet) {
  namespace ring = tandem::detail::gpu;
  ring::lease terms{};
  terms.launch = check_packet<ring::launch_parameters>(agent, packet).terms;
  terms.workers = terms.launch.blocks;
  terms.launch.entry = reinterpret_cast<ring::word>(task_of_kernel(packet.kernel_object));
  terms.launch.args_bytes = UINT_MAX;
  if (terms.launch.args == nullptr)
    terms.launch.args = &static_cast<const ring::launch_parameters*>(packet.kernarg_address)->args;
  return terms;
}

inline tandem::detail::gpu::lease check_workers(hsa_agent_t agent, const hsa_kernel_dispatch_packet_t& packet) {
  namespace ring = tandem::detail::gpu;
  const bool is_typed = task_of_kernel(packet.kernel_object) != nullptr;
  const auto terms = is_typed ? as_lease(agent, packet) : check_packet<ring::lease>(agent, packet);
  require(packet.grid_size_x == terms.workers * packet.workgroup_size_x && packet.grid_size_y == 1 &&
              packet.grid_size_z == 1,
          "grid sizes count work-items");
  const std::size_t hidden_at = is_typed ? sizeof(ring::launch_parameters) : sizeof terms;
  require(read_at<std::uint32_t>(packet.kernarg_address, hidden_at) == terms.workers &&
              read_at<std::uint16_t>(packet.kernarg_address, hidden_at + 12) == packet.workgroup_size_x,
          "the launcher fills the hidden arguments");

  const std::uint32_t group_bytes = is_typed ? ring::group_bytes_with(terms.launch.team_memory) : ring::group_bytes;
  require(packet.group_segment_size >= group_bytes && packet.group_segment_size <= 65536,
          "the group segment holds a worker's state");
  const bool is_lease = terms.host != nullptr;
  require(is_lease ? is_fine_grained(agent, terms.notes, sizeof *terms.notes * packet.grid_size_x) &&
                         is_fine_grained(agent, terms.host, sizeof *terms.host)
                   : is_fine_grained(agent, terms.launch.news, sizeof *terms.launch.news),
          "rings are in fine-grained memory that the GPU may access");
  const bool is_in_graph = terms.launch.number == 0;
  require(is_lease || is_fine_grained(agent, terms.launch.args, 1) ||
              (is_in_graph && pool_reaching(agent, terms.launch.args, 1) == pool::device),
          "arguments are in fine-grained memory, but for those that a graph has copied to the GPU's own");
  require((is_lease ? pool_reaching(agent, terms.device, sizeof *terms.device)
                    : pool_reaching(agent, terms.launch.control, sizeof *terms.launch.control)) == pool::device,
          "read-modify-writes stay in the GPU's own memory");
  return terms;
}

}  // namespace hsa_double
