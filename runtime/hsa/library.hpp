// The HSA Runtime, loaded when it is first wanted, so that a program starts on a machine without it.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tandem::detail::hsa {

// clang-format off
#define TANDEM_HSA_FUNCTIONS(X)                                                                                       \
  X(init) X(status_string) X(system_get_info) X(amd_register_system_event_handler)                                    \
  X(iterate_agents) X(agent_get_info) X(agent_iterate_isas) X(isa_get_info_alt)                                       \
  X(amd_agent_iterate_memory_pools) X(amd_memory_pool_get_info) X(amd_memory_pool_allocate) X(amd_memory_pool_free)   \
  X(amd_agents_allow_access) X(amd_memory_lock_to_pool) X(amd_memory_unlock) X(amd_memory_fill) X(memory_copy)        \
  X(code_object_reader_create_from_memory) X(code_object_reader_destroy)                                              \
  X(executable_create_alt) X(executable_load_agent_code_object) X(executable_freeze) X(executable_destroy)            \
  X(executable_get_symbol_by_name) X(executable_symbol_get_info)                                                      \
  X(signal_create) X(signal_destroy) X(signal_store_relaxed) X(signal_store_screlease) X(signal_wait_scacquire)       \
  X(queue_create) X(queue_destroy) X(queue_add_write_index_relaxed) X(queue_load_read_index_scacquire)               \
  X(signal_load_scacquire) X(amd_queue_set_priority)
// clang-format on

// Each member is the function of the same name with hsa_ in front.
struct functions {
#define TANDEM_HSA_MEMBER(name) decltype(&hsa_##name) name;  // NOLINT(bugprone-macro-parentheses)
  TANDEM_HSA_FUNCTIONS(TANDEM_HSA_MEMBER)
#undef TANDEM_HSA_MEMBER
};

// The first call loads and starts the runtime, or throws the reason why it cannot. It then stays until the process
// ends.
const functions& api();

// HSA does not survive fork(). Throws in the child of a process that had started it.
void require_same_process();

std::string describe(hsa_status_t);
// Throws "HSA cannot <doing>: <cause>" unless the status is success.
void check(hsa_status_t, std::string_view doing);

// While one of these lives, a GPU's access to a bad address is recorded instead of aborting the process.
class fault_watch {
 public:
  fault_watch();
  fault_watch(const fault_watch&) = delete;
  fault_watch& operator=(const fault_watch&) = delete;
  ~fault_watch();

  static std::optional<std::string> fault();
};

// Destroys a handle with one of the functions above.
template <class Handle, auto Destroy>
class owned {
 public:
  owned() = default;
  explicit owned(Handle handle) : handle_(handle) {}
  owned(owned&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  owned& operator=(owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~owned() {
    if (handle_) (api().*Destroy)(*handle_);
  }

  Handle get() const { return *handle_; }
  Handle release() { return *std::exchange(handle_, std::nullopt); }

 private:
  std::optional<Handle> handle_;
};

using owned_signal = owned<hsa_signal_t, &functions::signal_destroy>;

inline owned_signal make_signal(hsa_signal_value_t value) {
  hsa_signal_t made{};
  check(api().signal_create(value, 0, nullptr, &made), "create a signal");
  return owned_signal(made);
}

}  // namespace tandem::detail::hsa
