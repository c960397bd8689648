#include "packager/toolchain/compiler.h"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "formats/error.h"

namespace mlpk {
std::string_view clang_header(std::string_view name);
}

namespace mlpk::toolchain {
namespace {

constexpr const char* kSources = "/package/";
constexpr const char* kHeaders = "/clang/";

// LLVM cannot be unwound through, so its fatal errors end the process with the status of a bug.
void on_fatal_error(void* /*context*/, const char* reason, bool /*crash_report*/) {
  abandon_outputs();
  std::fprintf(stderr, "internal error: LLVM: %s\n", reason);
  std::_Exit(70);
}

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler(on_fatal_error);
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
}

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> make_file_system(const FileTree& files) {
  auto system = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const std::string& path, std::string_view text) {
    system->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text, path));
  };
  for (const auto& [path, content] : files) add(kSources + path, content.text());
  for (const llvm::StringRef name : llvm::split(MLPK_CLANG_HEADERS, ':')) {
    add(kHeaders + name.str(), clang_header(name));
  }
  MLPK_ASSERT(!system->setCurrentWorkingDirectory(kSources));
  return system;
}

}  // namespace

std::span<const std::string> common_flags() {
  static const std::vector<std::string> flags = {
      "-std=c99",        "-O2",   "-ffreestanding",      "-ffp-contract=off", "-fno-strict-aliasing",
      "-fno-math-errno", "-fPIC", "-ffunction-sections", "-fdata-sections",   "-fno-stack-protector"};
  return flags;
}

Bytes compile_c(const FileTree& files, const std::string& path, const std::string& triple,
                std::span<const std::string> flags) {
  initialize_llvm();
  std::vector<const char*> arguments = {"clang",     "-target",  triple.c_str(), "--no-default-config",
                                        "-nostdinc", "-isystem", kHeaders,       "-fstack-size-section",
                                        "-w",        "-c",       path.c_str(),   "-fno-addrsig"};
  for (const std::string& flag : common_flags()) arguments.push_back(flag.c_str());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  std::string messages;
  llvm::raw_string_ostream message_stream(messages);
  const auto diagnostic_options = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  clang::TextDiagnosticPrinter printer(message_stream, diagnostic_options.get());

  clang::CreateInvocationOptions options;
  options.VFS = make_file_system(files);
  options.Diags = clang::CompilerInstance::createDiagnostics(diagnostic_options.get(), &printer, false);
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(arguments, options);
  if (!invocation || options.Diags->hasErrorOccurred())
    bug("Clang refuses the flags of {}:\n{}", path, messages);
  invocation->getFrontendOpts().DisableFree = false;
  invocation->getCodeGenOpts().DisableFree = false;

  llvm::SmallString<0> object;
  clang::CompilerInstance compiler;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics(&printer, false);
  compiler.setVerboseOutputStream(message_stream);
  compiler.createFileManager(options.VFS);
  compiler.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
  clang::EmitObjAction action;
  if (!compiler.ExecuteAction(action)) bug("the generated file {} does not compile:\n{}", path, messages);
  return Bytes(object.str().str());
}

std::string llvm_version() { return LLVM_VERSION_STRING; }

}  // namespace mlpk::toolchain
