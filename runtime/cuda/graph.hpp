// Launches that follow each other, as a CUDA graph.
//
// It is built node by node. Capturing a stream would make the application's cudaDeviceSynchronize fail meanwhile.
#pragma once

#include "runtime/cuda/calls.hpp"
#include "runtime/cuda/device_scope.hpp"
#include "runtime/cuda/overlap.hpp"
#include "runtime/device_stream.hpp"

#include <cuda_runtime.h>

#include <span>

namespace tandem::detail::cuda {

class kernel_chain {
 public:
  kernel_chain(int device, kernel_source& kernels, std::span<const planned_launch> launches) : device_(device) {
    cudaGraph_t made = nullptr;
    check(cudaGraphCreate(&made, 0), doing);
    const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> graph(made, &cudaGraphDestroy);
    cudaGraphNode_t last = nullptr;
    kernel_overlap overlap;
    for (planned_launch each : launches) {
      const loaded_kernel kernel = kernels.kernel_for(each.kernel);
      if (kernel.code) code_.push_back(kernel.code);
      const bool starts_early = overlap.add(kernel, each.terms.launch);
      cudaGraphNode_t node = add_node(made, kernel, each);
      if (last != nullptr) link(made, last, node, starts_early);
      last = node;
    }
    check(cudaGraphInstantiateWithFlags(&ready_, made, 0), doing);
  }

  kernel_chain(const kernel_chain&) = delete;
  kernel_chain& operator=(const kernel_chain&) = delete;
  ~kernel_chain() {
    const device_scope scope(device_);
    overlook(cudaGraphExecDestroy(ready_));
  }

  void launch(cudaStream_t queue) const { check(cudaGraphLaunch(ready_, queue), "start a graph"); }

 private:
  static constexpr const char* doing = "build a graph";

  static cudaGraphNode_t add_node(cudaGraph_t graph, const loaded_kernel& kernel, const planned_launch& one) {
    const gpu::launch_terms& terms = one.terms.launch;
    kernel_arguments arguments =
        one.kernel != nullptr ? kernel_arguments{&terms, &one.args} : kernel_arguments{&one.terms};
    cudaKernelNodeParams how{};
    how.func = const_cast<void*>(kernel.function);
    how.gridDim = terms.blocks;
    how.blockDim = terms.threads;
    how.sharedMemBytes = static_cast<unsigned>(shared_bytes_of(one.kernel, terms));
    how.kernelParams = arguments.get();
    cudaGraphNode_t node = nullptr;
    check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &how), doing);
    return node;
  }

  static void link(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to, bool starts_early) {
    cudaGraphEdgeData early{};
    early.from_port = cudaGraphKernelNodePortProgrammatic;
    early.type = cudaGraphDependencyTypeProgrammatic;

#if CUDART_VERSION >= 13000
    check(cudaGraphAddDependencies(graph, &from, &to, starts_early ? &early : nullptr, 1), doing);
#else
    check(cudaGraphAddDependencies_v2(graph, &from, &to, starts_early ? &early : nullptr, 1), doing);
#endif
  }

  const int device_;
  std::vector<std::shared_ptr<const void>> code_;
  cudaGraphExec_t ready_ = nullptr;
};

}  // namespace tandem::detail::cuda
