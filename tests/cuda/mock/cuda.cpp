#include "mock.hpp"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

struct CUctx_st {
  int device;
  std::atomic<bool> exists;
};

namespace {

enum class kind : std::uint8_t { on_device, allocated, registered };
struct block {
  std::size_t bytes;
  kind source;
};

// An allocation starts so far into a page, since no more alignment is promised.
constexpr std::size_t page = 4096, skew = 256;

std::array<CUctx_st, cuda_mock::devices> contexts{{{0, false}, {1, false}}};
unsigned registered_mask = 0;
std::mutex mutex;
std::map<const char*, block> blocks;
thread_local std::vector<CUcontext> context_stack;

int current_device() { return context_stack.empty() ? 0 : context_stack.back()->device; }

cudaError_t use_context() {
  if (context_stack.empty()) context_stack.push_back(contexts.data());
  context_stack.back()->exists = true;
  return cudaSuccess;
}

cudaError_t add(void* data, block added) {
  const std::lock_guard lock(mutex);
  blocks.emplace(static_cast<const char*>(data), added);
  return use_context();
}

cudaError_t allocate(void** data, block wanted) {
  *data = static_cast<char*>(std::aligned_alloc(page, (wanted.bytes / page + 2) * page)) + skew;
  std::memset(*data, 0xa5, wanted.bytes);
  return add(*data, wanted);
}

cudaError_t give_back(void* data, kind source) {
  const std::lock_guard lock(mutex);
  const auto found = blocks.find(static_cast<const char*>(data));
  if (found == blocks.end() || found->second.source != source) return cudaErrorInvalidValue;
  blocks.erase(found);
  if (source != kind::registered) std::free(static_cast<char*>(data) - skew);
  return use_context();
}

template <class Handle>
cudaError_t make(Handle* made) {
  *made = reinterpret_cast<Handle>(&contexts);
  return use_context();
}

}  // namespace

void cuda_mock::reset(unsigned can_use_registered) {
  registered_mask = can_use_registered;
  for (CUctx_st& each : contexts) each.exists = false;
  context_stack.clear();
}

bool cuda_mock::has_context(int device) { return contexts.at(static_cast<std::size_t>(device)).exists; }

bool cuda_mock::reaches(int device, const void* data, std::size_t bytes) {
  const std::lock_guard lock(mutex);
  auto found = blocks.upper_bound(static_cast<const char*>(data));
  if (found == blocks.begin()) return false;
  const auto& [start, around] = *--found;
  return static_cast<const char*>(data) + bytes <= start + around.bytes &&
         (around.source != kind::registered || (registered_mask >> device & 1) != 0);
}

std::size_t cuda_mock::blocks_held() {
  const std::lock_guard lock(mutex);
  return blocks.size();
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &contexts.at(static_cast<std::size_t>(device));
  (*context)->exists = true;
  return CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = context_stack.empty() ? nullptr : context_stack.back();
  return CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = context_stack.back();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

cudaError_t cudaSetDevice(int device) {
  if (!context_stack.empty()) context_stack.pop_back();
  context_stack.push_back(&contexts.at(static_cast<std::size_t>(device)));
  return use_context();
}
cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int* count) {
  *count = cuda_mock::devices;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  *value = which == cudaDevAttrCanUseHostPointerForRegisteredMem ? static_cast<int>(registered_mask >> device & 1)
                                                                 : which != cudaDevAttrPageableMemoryAccess;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::strcpy(properties->name, device == 0 ? "mock 0" : "mock 1");
  properties->multiProcessorCount = 1;
  properties->warpSize = 32;
  return cudaSuccess;
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "an error of the mock"; }

cudaError_t cudaMalloc(void** data, std::size_t bytes) { return allocate(data, {bytes, kind::on_device}); }
cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned) { return allocate(data, {bytes, kind::allocated}); }
cudaError_t cudaHostRegister(void* data, std::size_t bytes, unsigned) { return add(data, {bytes, kind::registered}); }
cudaError_t cudaFree(void* data) { return give_back(data, kind::on_device); }
cudaError_t cudaFreeHost(void* data) { return give_back(data, kind::allocated); }
cudaError_t cudaHostUnregister(void* data) { return give_back(data, kind::registered); }
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* data) {
  if (cuda_mock::reaches(current_device(), data, 1)) {
    found->type = cudaMemoryTypeHost;
    found->devicePointer = const_cast<void*>(data);
  }
  return use_context();
}

// The rest only need a context.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* made, unsigned) { return make(made); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* made, unsigned, int) { return make(made); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* made, unsigned) { return make(made); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return use_context(); }
cudaError_t cudaStreamQuery(cudaStream_t) { return use_context(); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return use_context(); }
cudaError_t cudaDeviceSynchronize() { return use_context(); }
cudaError_t cudaEventElapsedTime(float*, cudaEvent_t, cudaEvent_t) { return use_context(); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return use_context(); }
cudaError_t cudaEventQuery(cudaEvent_t) { return use_context(); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return use_context(); }
cudaError_t cudaDeviceGetLimit(std::size_t*, cudaLimit) { return use_context(); }
cudaError_t cudaDeviceSetLimit(cudaLimit, std::size_t) { return use_context(); }
cudaError_t cudaDeviceGetStreamPriorityRange(int*, int*) { return use_context(); }
cudaError_t cudaMemsetAsync(void*, int, std::size_t, cudaStream_t) { return use_context(); }
cudaError_t cudaMemcpyAsync(void*, const void*, std::size_t, cudaMemcpyKind, cudaStream_t) { return use_context(); }
cudaError_t cudaMemcpy2DAsync(void*, std::size_t, const void*, std::size_t, std::size_t, std::size_t, cudaMemcpyKind,
                              cudaStream_t) {
  return use_context();
}
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, std::size_t, cudaStream_t) { return use_context(); }
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*, void**) { return use_context(); }
cudaError_t cudaGraphCreate(cudaGraph_t*, unsigned) { return use_context(); }
cudaError_t cudaGraphDestroy(cudaGraph_t) { return use_context(); }
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t*, cudaGraph_t, const cudaGraphNode_t*, std::size_t,
                                   const cudaKernelNodeParams*) {
  return use_context();
}
#if CUDART_VERSION >= 13000
cudaError_t cudaGraphAddDependencies(cudaGraph_t, const cudaGraphNode_t*, const cudaGraphNode_t*,
                                     const cudaGraphEdgeData*, std::size_t) {
  return use_context();
}
#else
cudaError_t cudaGraphAddDependencies_v2(cudaGraph_t, const cudaGraphNode_t*, const cudaGraphNode_t*,
                                        const cudaGraphEdgeData*, std::size_t) {
  return use_context();
}
#endif
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t*, cudaGraph_t, unsigned long long) { return use_context(); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return use_context(); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return use_context(); }
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int*, const void*, int, std::size_t) { return use_context(); }
