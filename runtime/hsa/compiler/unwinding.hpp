// A pass that lets tandem::fail end one lane of an AMD GPU from any depth of calls.
//
// The lanes of a wave share a program counter, so a lane can only leave a task by returning through every frame. After
// each call that may fail, this adds `if (tandem_lane_has_failed()) return;`. It runs once a file has been optimised,
// so a call that was inlined costs nothing.
#pragma once

#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>

#include <vector>

namespace tandem::detail::hsa {

// The attribute of a guard from stack_guards.hpp. It returns straight after either of its calls, and so needs no test.
inline constexpr const char* guard_mark = "tandem-stack-guard";

using function_set = llvm::SmallPtrSet<const llvm::Function*, 32>;

// Whatever this file cannot see into may fail.
inline bool may_fail(const llvm::CallInst& call, const function_set& failing) {
  const llvm::Function* const callee = call.getCalledFunction();
  if (callee == nullptr) return !call.isInlineAsm();
  if (callee->isIntrinsic()) return false;
  if (callee->getName() == "tandem_fail_lane") return true;
  return callee->isDeclaration() || callee->isInterposable() || failing.contains(callee);
}

inline std::vector<llvm::CallInst*> calls_that_may_fail(llvm::Function& caller, const function_set& failing) {
  std::vector<llvm::CallInst*> calls;
  for (llvm::Instruction& each : llvm::instructions(caller)) {
    auto* const call = llvm::dyn_cast<llvm::CallInst>(&each);
    if (call != nullptr && may_fail(*call, failing)) calls.push_back(call);
  }
  return calls;
}

// A kernel here is the application's own, and runs no task.
inline function_set functions_that_may_fail(llvm::Module& file) {
  function_set failing;
  for (bool grew = true; grew;) {
    grew = false;
    for (llvm::Function& each : file) {
      if (failing.contains(&each) || each.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL) continue;
      if (!calls_that_may_fail(each, failing).empty()) grew = failing.insert(&each).second;
    }
  }
  return failing;
}

// It may now return, and with no result. The link would otherwise optimise on what was promised.
template <class CallOrFunction>
void withdraw_promises(CallOrFunction& subject) {
  subject.removeFnAttr(llvm::Attribute::NoReturn);
  subject.removeRetAttrs(llvm::AttributeFuncs::getUBImplyingAttributes());
}

inline void return_on_failure(llvm::Function& caller, const std::vector<llvm::CallInst*>& calls) {
  llvm::IRBuilder<> code(llvm::BasicBlock::Create(caller.getContext(), "failed", &caller));
  llvm::BasicBlock* const failed = code.GetInsertBlock();
  llvm::Type* const result = caller.getReturnType();
  code.CreateRet(result->isVoidTy() ? nullptr : llvm::PoisonValue::get(result));
  withdraw_promises(caller);

  const llvm::FunctionCallee has_failed =
      caller.getParent()->getOrInsertFunction("tandem_lane_has_failed", code.getInt1Ty());
  for (llvm::CallInst* const call : calls) {
    withdraw_promises(*call);
    if (call->isMustTailCall() || caller.hasFnAttribute(guard_mark)) continue;
    llvm::BasicBlock* const before = call->getParent();
    llvm::BasicBlock* const after = before->splitBasicBlock(std::next(call->getIterator()));
    before->back().eraseFromParent();
    code.SetInsertPoint(before);
    code.SetCurrentDebugLocation(call->getDebugLoc());
    code.CreateCondBr(code.CreateCall(has_failed), failed, after);
  }
}

struct unwinding : llvm::PassInfoMixin<unwinding> {
  static llvm::PreservedAnalyses run(llvm::Module& file, llvm::ModuleAnalysisManager& /*unused*/) {
    const function_set failing = functions_that_may_fail(file);
    for (llvm::Function& each : file) {
      if (failing.contains(&each)) {
        return_on_failure(each, calls_that_may_fail(each, failing));
      } else if (each.isDeclaration() && !each.isIntrinsic()) {
        withdraw_promises(each);
      }
    }
    return llvm::PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming)
};

}  // namespace tandem::detail::hsa
