// A queue for launches and native tasks. Its marks are barrier packets, which all count one signal down.
#pragma once

#include "runtime/device_stream.hpp"
#include "runtime/hsa/kernels.hpp"
#include "runtime/hsa/queue.hpp"

namespace tandem::detail::hsa {

class stream final : public device_stream {
 public:
  stream(const gpu_agent& gpu, const memory& pools, kernels& code, bool urgent)
      : gpu_(gpu), kernels_(code), queue_(gpu, pools, HSA_QUEUE_TYPE_MULTI) {
    if (urgent)
      check(api().amd_queue_set_priority(queue_.ring().get(), HSA_AMD_QUEUE_PRIORITY_HIGH), "raise a queue's priority");
  }

  void* handle() override { return queue_.ring().get(); }

  void launch(const gpu::lease& terms) override {
    queue_.dispatch(kernels_.workers(), terms.workers, terms.launch.threads, terms);
  }

  void launch(const void* symbol, const gpu::launch_terms& terms, const gpu::launch_args& args) override {
    queue_.dispatch(kernel_for(symbol, terms), terms.blocks, terms.threads, gpu::launch_parameters{0, terms, args});
  }

  // HSA does not tell a kernel's registers, which may allow fewer.
  unsigned blocks_at_once(const void* symbol, const gpu::launch_terms& terms) override {
    return gpu_.groups_at_once(terms.threads, kernel_for(symbol, terms).group_bytes);
  }

  void wait() override {
    queue_.drain();
    queue_.throw_if_failed();
  }

  void throw_if_failed() override { queue_.ring().throw_if_failed(); }

  std::optional<std::string> add_mark() override {
    queue_.ring().add<hsa_barrier_and_packet_t>(HSA_PACKET_TYPE_BARRIER_AND, 0, [&](hsa_barrier_and_packet_t& packet) {
      packet.reserved1 = 0;
      for (hsa_signal_t& awaited : packet.dep_signal) awaited = {};
      packet.reserved2 = 0;
      packet.completion_signal = countdown_.get();
    });
    return std::nullopt;
  }

  bool take_mark() override {
    if (api().signal_load_scacquire(countdown_.get()) < untaken_) {
      --untaken_;
      return true;
    }
    queue_.ring().throw_if_failed();
    return false;
  }

 private:
  kernel kernel_for(const void* symbol, const gpu::launch_terms& terms) {
    return kernels_.for_launch(*static_cast<const gpu::launch_symbols*>(symbol), terms);
  }

  const gpu_agent& gpu_;
  kernels& kernels_;
  hsa_signal_value_t untaken_ = INT64_MAX;
  owned_signal countdown_ = make_signal(untaken_);
  queue queue_;  // last, so that it goes before what its packets point to
};

}  // namespace tandem::detail::hsa
