// The Clang plug-in that every file with AMD device code is compiled with.
#include "result_slots.hpp"
#include "stack_guards.hpp"
#include "unwinding.hpp"

#include <llvm/Passes/PassBuilder.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

namespace {

void add_to_pipeline(llvm::PassBuilder& pipeline) {
  pipeline.registerPipelineStartEPCallback(
      [](llvm::ModulePassManager& passes, auto...) { passes.addPass(tandem::detail::hsa::result_slots()); });
  // Before LLVM works out which of a kernel's inputs each function needs, since a guard needs more of them.
  pipeline.registerOptimizerEarlyEPCallback(
      [](llvm::ModulePassManager& passes, auto...) { passes.addPass(tandem::detail::hsa::stack_guards()); });
  pipeline.registerOptimizerLastEPCallback(
      [](llvm::ModulePassManager& passes, auto...) { passes.addPass(tandem::detail::hsa::unwinding()); });
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {.APIVersion = LLVM_PLUGIN_API_VERSION,
          .PluginName = "tandem",
          .PluginVersion = LLVM_VERSION_STRING,
          .RegisterPassBuilderCallbacks = &add_to_pipeline};
}
