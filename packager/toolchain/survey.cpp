#include "packager/toolchain/survey.h"

#include <clang/CodeGen/CodeGenAction.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/raw_ostream.h>

#include "formats/base/error.h"
#include "packager/toolchain/frontend.h"

namespace mlpk::toolchain {
namespace {

void add_function(const llvm::Function& function, Survey& survey) {
  const std::string name = function.getName().str();
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        slot != nullptr && !slot->isStaticAlloca())
      survey.unbounded.insert(name);
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && call->getCalledFunction() != nullptr)
      survey.calls[name].insert(call->getCalledFunction()->getName().str());
  }
}

}  // namespace

Survey survey_c(const FileTree& files, const std::string& path, const std::string& triple,
                std::span<const std::string> flags) {
  Survey survey;
  clang::EmitLLVMOnlyAction action;
  survey.compiles = run_frontend(files, path, triple, flags, action, nullptr, survey.messages);
  if (!survey.compiles) return survey;

  const std::unique_ptr<llvm::Module> module = action.takeModule();
  MLPK_ASSERT(module != nullptr);
  for (const llvm::GlobalValue& global : module->global_values()) {
    const std::string name = global.getName().str();
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&global);
    if (name.starts_with("llvm.")) continue;
    if (global.isDeclaration()) {
      if (!global.use_empty()) survey.needed.insert(name);
    } else if (!global.hasLocalLinkage()) {
      survey.defined.insert(name);
    }
    if (variable != nullptr && !variable->isDeclaration() && !variable->isConstant())
      survey.variables.insert(name);
  }
  for (const llvm::Function& function : *module) add_function(function, survey);
  return survey;
}

}  // namespace mlpk::toolchain
