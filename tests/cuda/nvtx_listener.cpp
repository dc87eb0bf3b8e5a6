// Attaches to NVTX as a profiler does, and prints the ranges.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

namespace {

int push(nvtxDomainHandle_t, const nvtxEventAttributes_t* range) {
  return std::printf("push %s\n", range->message.ascii);
}
int pop(nvtxDomainHandle_t) { return std::puts("pop"); }
nvtxRangeId_t start(nvtxDomainHandle_t, const nvtxEventAttributes_t* range) {
  std::printf("start %s\n", range->message.ascii);
  return 7;
}
void end(nvtxDomainHandle_t, nvtxRangeId_t started) { std::printf("end %d\n", static_cast<int>(started)); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
  NvtxFunctionTable calls = nullptr;
  unsigned count = 0;
  static_cast<const NvtxExportTableCallbacks*>(table_of(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &calls, &count);
  *calls[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(&push);
  *calls[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(&pop);
  *calls[NVTX_CBID_CORE2_DomainRangeStartEx] = reinterpret_cast<NvtxFunctionPointer>(&start);
  *calls[NVTX_CBID_CORE2_DomainRangeEnd] = reinterpret_cast<NvtxFunctionPointer>(&end);
  return 1;
}
