// The test double's signals and queues. Each queue has a thread as its packet processor.
#include "packet.hpp"
#include "runtime/sim/workers.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <optional>
#include <utility>
#include <vector>

using namespace hsa_double;
using namespace std::chrono_literals;
namespace detail = tandem::detail;

namespace {

using error_callback = void (*)(hsa_status_t, hsa_queue_t*, void*);
using packet = hsa_kernel_dispatch_packet_t;

std::condition_variable changed;

hsa_signal_value_t& value_of(hsa_signal_t signal) { return *reinterpret_cast<hsa_signal_value_t*>(signal.handle); }

struct dispatch {
  packet launched;
  detail::gpu::lease terms;  // empty for a copy
  std::optional<detail::hsa::row_copy> copy;
  std::string kernargs;
  std::size_t barriers_before;

  bool uses(const void* data, std::size_t bytes) const {
    const std::initializer_list<const void*> used{terms.host,
                                                  terms.notes,
                                                  terms.device,
                                                  terms.launch.control,
                                                  launched.kernarg_address,
                                                  reinterpret_cast<const void*>(launched.kernel_object),
                                                  &value_of(launched.completion_signal)};
    return std::ranges::any_of(
        used, [&](const void* at) { return at >= data && at < static_cast<const char*>(data) + bytes; });
  }
};

// It starts a whole lap behind, and frees a packet only when asked twice, so every producer finds it full.
class queue : public hsa_queue_t {
 public:
  queue(hsa_agent_t agent, std::uint32_t packets, hsa_queue_type32_t producers, error_callback on_error,
        void* error_data)
      : hsa_queue_t{},
        agent_(agent),
        ring_(packets, occupied()),
        write_index_(packets),
        rung_(packets),
        on_error_(on_error),
        error_data_(error_data) {
    base_address = ring_.data();
    size = packets;
    type = producers;
    doorbell_signal.handle = reinterpret_cast<std::uint64_t>(this);
  }

  std::uint64_t reserve(std::uint64_t count) { return std::exchange(write_index_, write_index_ + count); }

  std::uint64_t read_index() {
    if (++looks_ % 2 != 0 || write_index_ - read_index_ <= size) return read_index_;
    packet& freed = ring_[read_index_ % size];
    require(freed.header == occupied().header && freed.kernel_object == occupied().kernel_object, room_rule);
    freed.header = HSA_PACKET_TYPE_INVALID;
    return ++read_index_;
  }

  void ring_doorbell(std::uint64_t index) {
    require(index == rung_++ && index < write_index_, "the doorbell rings with the packet's index");
    require(index - read_index_ < size, room_rule);
    const packet launched = std::exchange(ring_[index % size], occupied());
    if (type == HSA_QUEUE_TYPE_MULTI && (launched.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH)
      return add_barrier(std::bit_cast<hsa_barrier_and_packet_t>(launched));
    const bool copies = name_of_kernel(launched.kernel_object) == "tandem_copy_rows.kd";
    const detail::gpu::lease terms = copies ? detail::gpu::lease{} : check_workers(agent_, launched);
    const auto copy = copies ? std::optional(check_row_copy(agent_, launched)) : std::nullopt;
    require(copies || (terms.host != nullptr) == (type == HSA_QUEUE_TYPE_SINGLE),
            "a resident kernel has its queue to itself");
    require(value_of(launched.completion_signal) == 1, "a completion signal is 1 when its dispatch starts");
    const std::size_t kernarg_bytes = kernel_at(launched.kernel_object)->kernarg_bytes;
    running_.push_back({launched,
                        terms,
                        copy,
                        {static_cast<const char*>(launched.kernarg_address), kernarg_bytes},
                        barriers_passed_ + barriers_.size()});
    changed.notify_all();
  }

  bool uses(const void* data, std::size_t bytes) const {
    return !failed_ && std::ranges::any_of(running_, [&](const dispatch& each) { return each.uses(data, bytes); });
  }

  std::uint32_t least(std::uint32_t packet::* size) const {
    std::uint32_t found = UINT32_MAX;
    for (const dispatch& each : running_) found = std::min(found, each.launched.*size);
    return found;
  }

  void stop(std::unique_lock<std::mutex>& lock) {
    require(failed_ || running_.empty(), "the workers stop before their queue is destroyed");
    stopping_ = true;
    changed.notify_all();
    lock.unlock();
    processor_.join();
    lock.lock();
  }

 private:
  static constexpr std::string_view room_rule = "a producer waits for room, which reserving an index does not check";

  static packet occupied() {
    packet pattern;
    std::memset(&pattern, 0x5a, sizeof pattern);
    return pattern;
  }

  // A native task can add only these, since the double has no way to run the application's kernels.
  void add_barrier(const hsa_barrier_and_packet_t& barrier) {
    require((barrier.header & 0xff) == HSA_PACKET_TYPE_BARRIER_AND, "the header is stored before the doorbell rings");
    require(barrier.reserved0 == 0 && barrier.reserved1 == 0 && barrier.reserved2 == 0, "reserved fields are zero");
    barriers_.push_back(barrier);
    changed.notify_all();
  }

  bool can_pass_barrier() const {
    const auto is_met = [](hsa_signal_t each) { return each.handle == 0 || value_of(each) == 0; };
    return !barriers_.empty() && std::ranges::all_of(barriers_.front().dep_signal, is_met);
  }

  void pass_barrier() {
    if (const hsa_signal_t done = barriers_.front().completion_signal; done.handle != 0) --value_of(done);
    barriers_.pop_front();
    ++barriers_passed_;
  }

  bool can_dispatch() const { return !running_.empty() && running_.front().barriers_before == barriers_passed_; }

  void process() {
    std::unique_lock lock = enter();
    while (!stopping_) {
      const std::uint64_t reserved = write_index_;
      if (!changed.wait_for(lock, 3s,
                            [&] { return stopping_ || (!failed_ && (can_dispatch() || can_pass_barrier())); })) {
        require(failed_ || rung_ >= reserved, "the doorbell rings for every packet");
      } else if (!stopping_ && !inject_failure()) {
        can_dispatch() ? run_next(lock) : pass_barrier();
      }
    }
  }

  bool inject_failure() {
    if (has_quirk("queue_error")) on_error_(HSA_STATUS_ERROR_EXCEPTION, this, error_data_);
    if (has_quirk("memory_fault")) require(raise_memory_fault(0xbad000), "a memory fault that no handler takes aborts");
    return failed_ = has_quirk("queue_error") || has_quirk("memory_fault");
  }

  void run_next(std::unique_lock<std::mutex>& lock) {
    const dispatch& next = running_.front();
    lock.unlock();
    if (next.copy) {
      for (std::size_t thread = 0; thread < next.copy->threads; ++thread) next.copy->run(thread);
    } else {
      if (next.terms.workers > groups_) workers_.emplace(groups_ = next.terms.workers, largest_group, troubles_);
      workers_->launch(next.terms);
      workers_->drain();
    }
    // The host has seen the lease end by now. A dispatch ends later, and sometimes much later.
    std::this_thread::sleep_for(next.terms.host != nullptr && next.terms.number % 16 == 1 ? 20ms : 0ms);
    lock.lock();
    require(std::memcmp(next.kernargs.data(), next.launched.kernarg_address, next.kernargs.size()) == 0,
            "kernargs stay untouched until the dispatch completes");
    --value_of(next.launched.completion_signal);
    running_.pop_front();
    changed.notify_all();
  }

  hsa_agent_t agent_;
  std::vector<packet> ring_;
  std::uint64_t write_index_, rung_, read_index_ = 0, looks_ = 0;
  error_callback on_error_;
  void* error_data_;
  std::deque<dispatch> running_;
  std::deque<hsa_barrier_and_packet_t> barriers_;
  bool failed_ = false, stopping_ = false;
  std::size_t barriers_passed_ = 0;
  unsigned groups_ = 0;
  tandem::detail::sim::fault_injection troubles_;
  std::optional<detail::sim::workers> workers_;
  std::thread processor_{&queue::process, this};
};

std::list<queue> queues;

queue& own(const hsa_queue_t* handle) { return *static_cast<queue*>(const_cast<hsa_queue_t*>(handle)); }

std::uint32_t least_of_all(std::uint32_t packet::* size) {
  const auto lock = enter();
  std::uint32_t found = UINT32_MAX;
  for (const queue& each : queues) found = std::min(found, each.least(size));
  return found;
}

}  // namespace

std::uint32_t hsa_double_least_stack() { return least_of_all(&packet::private_segment_size); }
std::uint32_t hsa_double_least_group_memory() { return least_of_all(&packet::group_segment_size); }

bool hsa_double::is_in_use(const void* data, std::size_t bytes) {
  return std::ranges::any_of(queues, [&](const queue& each) { return each.uses(data, bytes); });
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, std::uint32_t size, hsa_queue_type32_t type, error_callback on_error,
                              void* data, std::uint32_t, std::uint32_t, hsa_queue_t** made) {
  const auto lock = enter();
  require(std::has_single_bit(size) && size >= smallest_queue && size <= largest_queue,
          "a queue's size is a power of two within the agent's bounds");
  require(on_error != nullptr, "a queue has an error callback, for the default aborts");
  if (has_quirk("no_queue")) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *made = &queues.emplace_back(agent, size, type, on_error, data);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t* handle) {
  auto lock = enter();
  own(handle).stop(lock);
  queues.remove_if([&](const queue& each) { return &each == handle; });
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t*, hsa_amd_queue_priority_t) { return HSA_STATUS_SUCCESS; }

std::uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t* handle, std::uint64_t count) {
  const auto lock = enter();
  return own(handle).reserve(count);
}

std::uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* handle) {
  const auto lock = enter();
  return own(handle).read_index();
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, std::uint32_t, const hsa_agent_t*, hsa_signal_t* made) {
  const auto lock = enter();
  made->handle = reinterpret_cast<std::uint64_t>(new hsa_signal_value_t(value));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  const auto lock = enter();
  require(!is_in_use(&value_of(signal), 1), "a signal outlives its dispatch");
  delete &value_of(signal);
  return HSA_STATUS_SUCCESS;
}

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  const auto lock = enter();
  require(!is_in_use(&value_of(signal), 1), "a signal is left alone until its dispatch completes");
  value_of(signal) = value;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  const auto lock = enter();
  const auto rung =
      std::ranges::find(queues, signal.handle, [](const queue& each) { return each.doorbell_signal.handle; });
  if (rung != queues.end()) return rung->ring_doorbell(static_cast<std::uint64_t>(value));
  value_of(signal) = value;
  changed.notify_all();
}

hsa_signal_value_t hsa_signal_load_scacquire(hsa_signal_t signal) {
  const auto lock = enter();
  return value_of(signal);
}

// Always gives up after a moment, whatever the condition and the timeout.
hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t, hsa_signal_value_t wanted,
                                             std::uint64_t, hsa_wait_state_t) {
  auto lock = enter();
  if (value_of(signal) != wanted) changed.wait_for(lock, 100us);
  return value_of(signal);
}
