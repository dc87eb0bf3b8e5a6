// A pass that fails a task whose recursion would overflow its lane's stack, which the hardware does not notice.
//
// A function's prologue already stores into its frame, so the test must come before that. The body of each function
// that may recurse moves into a new function, and a guard with a frame of a few bytes takes its place:
//
//   if (top of the stack + the body's local variables > limit) return tandem_fail_lane(...);
//   return body(arguments...);
//
// The pass runs after inlining, so recursion that has become a loop gets no guard. Spilled registers are not known yet:
// runtime/hsa/kernels.cpp keeps room for them beyond the limit.
#pragma once

#include "../stack_limit.hpp"
#include "unwinding.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/StackLifetime.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <vector>

namespace tandem::detail::hsa {

using function_list = llvm::SetVector<llvm::Function*>;

struct callees {
  function_list in_file;
  bool has_unknown = false;  // there is a call through a pointer, or into another file
};

inline void add_callees(llvm::Function& caller, callees& found) {
  for (llvm::Instruction& each : llvm::instructions(caller)) {
    const auto* const call = llvm::dyn_cast<llvm::CallInst>(&each);
    if (call == nullptr || call->isInlineAsm()) continue;
    llvm::Function* const callee = call->getCalledFunction();
    if (callee != nullptr && (callee->isIntrinsic() || callee->getName().starts_with("tandem_fail_"))) continue;
    if (callee == nullptr || callee->isDeclaration() || callee->isInterposable()) {
      found.has_unknown = true;
    } else {
      found.in_file.insert(callee);
    }
  }
}

inline callees reached_from(llvm::Function& caller) {
  callees found;
  add_callees(caller, found);
  for (std::size_t next = 0; next < found.in_file.size(); ++next) add_callees(*found.in_file[next], found);
  return found;
}

// No task calls a kernel or a task type's entry.
inline bool unknown_code_may_call(const llvm::Function& function) {
  if (function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL) return false;
  if (function.getName().starts_with("_ZN6tandem6detail12device_entryI")) return false;
  return !function.hasLocalLinkage() || function.hasAddressTaken();
}

// Every cycle of calls in the program has such a function, whichever files it runs through.
inline bool may_recurse(llvm::Function& function) {
  const callees reached = reached_from(function);
  return reached.in_file.contains(&function) || (reached.has_unknown && unknown_code_may_call(function));
}

// Variables that are never alive together share a slot, largest first, as in LLVM's StackColoring.
inline std::uint64_t bytes_of_locals(const llvm::Function& function) {
  const auto bytes_of = [&](const llvm::AllocaInst* variable) {
    return variable->getAllocationSize(function.getParent()->getDataLayout())->getFixedValue();
  };
  std::vector<const llvm::AllocaInst*> variables;
  for (const llvm::Instruction& each : function.getEntryBlock()) {
    const auto* const variable = llvm::dyn_cast<llvm::AllocaInst>(&each);
    if (variable != nullptr && variable->isStaticAlloca()) variables.push_back(variable);
  }
  std::ranges::sort(variables, std::ranges::greater(), bytes_of);
  llvm::StackLifetime lifetimes(function, variables, llvm::StackLifetime::LivenessType::May);
  lifetimes.run();

  std::uint64_t bytes = 0;
  std::vector<llvm::StackLifetime::LiveRange> slots;
  for (const llvm::AllocaInst* const variable : variables) {
    const llvm::StackLifetime::LiveRange& life = lifetimes.getLiveRange(variable);
    const auto vacant = std::ranges::find_if(slots, [&](const auto& slot) { return !slot.overlaps(life); });
    if (vacant != slots.end()) {
      vacant->join(life);
    } else {
      slots.push_back(life);
      bytes += bytes_of(variable) + variable->getAlign().value();
    }
  }
  return bytes;
}

using byte_counts = llvm::DenseMap<const llvm::Function*, std::uint64_t>;

// The local variables of a function and of its deepest chain of calls that meets no guard.
inline std::uint64_t bytes_until_next_guard(llvm::Function& function, const function_list& guarded,
                                            byte_counts& known) {
  if (const auto found = known.find(&function); found != known.end()) return found->second;
  callees direct;
  add_callees(function, direct);
  std::uint64_t deepest = 0;
  for (llvm::Function* const callee : direct.in_file) {
    if (!guarded.contains(callee)) deepest = std::max(deepest, bytes_until_next_guard(*callee, guarded, known));
  }
  return known[&function] = bytes_of_locals(function) + deepest;
}

// The optimiser may have found that a function only computes its result. It may now fail, which is an effect.
template <class CallOrFunction>
void allow_effects(CallOrFunction& subject) {
  for (const auto promise :
       {llvm::Attribute::Memory, llvm::Attribute::WillReturn, llvm::Attribute::NoSync, llvm::Attribute::Speculatable})
    subject.removeFnAttr(promise);
  subject.setConvergent();
  withdraw_promises(subject);
}

inline void allow_effects_in_callers(function_list affected) {
  for (std::size_t next = 0; next < affected.size(); ++next) {
    allow_effects(*affected[next]);
    for (llvm::User* const user : affected[next]->users()) {
      auto* const call = llvm::dyn_cast<llvm::CallInst>(user);
      if (call == nullptr) continue;
      allow_effects(*call);
      affected.insert(call->getFunction());
    }
  }
}

// Leaves `function` with only a call to what was its body.
inline void move_body_out(llvm::Function& function) {
  llvm::Function* const body = llvm::Function::Create(function.getFunctionType(), function.getLinkage(),
                                                      function.getName() + ".body", function.getParent());
  body->copyAttributesFrom(&function);
  body->setLinkage(llvm::GlobalValue::InternalLinkage);
  body->setSubprogram(function.getSubprogram());
  function.setSubprogram(nullptr);
  body->splice(body->begin(), &function);
  std::vector<llvm::Value*> arguments;
  for (llvm::Argument& each : function.args()) {
    each.replaceAllUsesWith(body->getArg(each.getArgNo()));
    arguments.push_back(&each);
  }

  llvm::IRBuilder<> code(llvm::BasicBlock::Create(function.getContext(), "", &function));
  llvm::CallInst* const call = code.CreateCall(body, arguments);
  call->setCallingConv(body->getCallingConv());
  call->setAttributes(body->getAttributes().removeFnAttributes(function.getContext()));
  call->setTailCall(!call->hasByValArgument());
  code.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
  function.addFnAttr(guard_mark);
}

// The top of the stack is the address of a variable. llvm.stacksave would not do: LLVM 19 and 22 divide it by the wave
// size even on the GPUs whose stack pointer counts one lane's bytes, such as gfx942 and gfx1100.
inline llvm::Value* lacks_room(llvm::IRBuilder<>& code, std::uint64_t bytes) {
  llvm::Type* const word = code.getInt32Ty();
  llvm::Value* const top = code.CreatePtrToInt(code.CreateAlloca(word), word);
  llvm::Value* const end = code.CreateAdd(top, code.getInt32(static_cast<std::uint32_t>(bytes)));
  llvm::Value* const hidden = code.CreateIntrinsic(code.getPtrTy(4), llvm::Intrinsic::amdgcn_implicitarg_ptr, {});
  llvm::Value* const limit = code.CreateLoad(word, code.CreateConstGEP1_64(code.getInt8Ty(), hidden, stack_limit_at));
  return code.CreateICmpUGT(end, code.CreateSub(limit, code.getInt32(1)));  // nothing exceeds a limit of 0
}

inline void fail_without_room(llvm::Function& function, std::uint64_t bytes) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  llvm::BasicBlock* const enough = entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca(), "enough");
  llvm::BasicBlock* const full = llvm::BasicBlock::Create(function.getContext(), "full", &function);
  entry.back().eraseFromParent();
  llvm::IRBuilder<> code(&entry);
  code.CreateCondBr(lacks_room(code, bytes), full, enough);

  code.SetInsertPoint(full);
  llvm::Value* const why = code.CreateGlobalString(
      "its calls nest too deeply for the stack of a GPU thread; raise options::gpu_stack or recurse less", "", 4);
  const llvm::FunctionCallee fail =
      function.getParent()->getOrInsertFunction("tandem_fail_lane", code.getVoidTy(), code.getPtrTy());
  llvm::CallInst* const call = code.CreateCall(fail, code.CreateAddrSpaceCast(why, code.getPtrTy()));
  call->setConvergent();
  call->setTailCall();
  llvm::Type* const result = function.getReturnType();
  code.CreateRet(result->isVoidTy() ? nullptr : llvm::PoisonValue::get(result));
}

struct stack_guards : llvm::PassInfoMixin<stack_guards> {
  static llvm::PreservedAnalyses run(llvm::Module& file, llvm::ModuleAnalysisManager& /*unused*/) {
    if (!llvm::Triple(file.getTargetTriple()).isAMDGCN()) return llvm::PreservedAnalyses::all();
    function_list guarded;
    for (llvm::Function& each : file) {
      if (!each.isDeclaration() && may_recurse(each)) guarded.insert(&each);
    }
    byte_counts needs;
    for (llvm::Function* const each : guarded) bytes_until_next_guard(*each, guarded, needs);
    allow_effects_in_callers(guarded);
    for (llvm::Function* const each : guarded) {
      // Inlined, a guard's variable would lie anywhere in its caller's frame, and a body's frame would be the guard's.
      each->removeFnAttr(llvm::Attribute::AlwaysInline);
      each->addFnAttr(llvm::Attribute::NoInline);
      if (!each->isVarArg()) move_body_out(*each);  // variable arguments cannot be passed on
      fail_without_room(*each, needs[each]);
    }
    return guarded.empty() ? llvm::PreservedAnalyses::all() : llvm::PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming)
};

}  // namespace tandem::detail::hsa
