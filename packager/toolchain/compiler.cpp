#include "packager/toolchain/compiler.h"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/TargetParser/Triple.h>

#include <mutex>

#include "formats/base/error.h"
#include "formats/base/processors.h"
#include "formats/base/triple.h"
#include "packager/toolchain/descriptor.h"
#include "packager/toolchain/fatal_errors.h"
#include "packager/toolchain/survey.h"

namespace mlpk {
std::string_view clang_header(std::string_view name);
}

namespace mlpk::toolchain {
namespace {

constexpr const char* kSources = "/package/";
constexpr const char* kHeaders = "/clang/";

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    handle_fatal_errors();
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

Format format_of(const std::string& triple) {
  switch (llvm::Triple(llvm::Triple::normalize(triple)).getObjectFormat()) {
    case llvm::Triple::COFF: return Format::Coff;
    case llvm::Triple::MachO: return Format::MachO;
    case llvm::Triple::Wasm: return Format::Wasm;
    default: return Format::Elf;
  }
}

std::vector<std::string> common_flags(const std::string& triple) {
  std::vector<std::string> flags = {"-std=c99",
                                    "-O2",
                                    "-ffreestanding",
                                    "-ffp-contract=off",
                                    "-fno-strict-aliasing",
                                    "-fno-math-errno",
                                    "-fno-stack-protector"};
  const Format format = format_of(triple);
  // MinGW ties a function's unwind data to its section by name alone, which Microsoft's linker does not take.
  if (format != Format::Coff) flags.insert(flags.end(), {"-ffunction-sections", "-fdata-sections"});
  if (is_linux(triple)) flags.emplace_back("-fPIC");
  if (format == Format::Elf && !is_linux(triple)) {
    flags.insert(flags.end(),
                 {"-fomit-frame-pointer", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"});
  } else if (format != Format::Wasm) {
    flags.emplace_back(kUnwindFlag);
  }
  return flags;
}

std::optional<BranchProtection> branch_protection(const std::string& triple) {
  if (!is_linux(triple)) return std::nullopt;
  if (triple.starts_with("x86_64")) return BranchProtection{"-fcf-protection=full", 0xc0000002};
  if (triple.starts_with("aarch64")) return BranchProtection{"-mbranch-protection=standard", 0xc0000000};
  return std::nullopt;
}

// With the common flags and then `flags`. False if the file has errors. Diagnostics go to `messages`.
static bool run_frontend(const FileTree& files, const std::string& path, const std::string& triple,
                         std::span<const std::string> flags, clang::FrontendAction& action,
                         std::unique_ptr<llvm::raw_pwrite_stream> output, std::string& messages) {
  initialize_llvm();
  std::vector<const char*> arguments = {"clang",      "-target",     triple.c_str(), "--no-default-config",
                                        "-nostdinc",  "-isystem",    kHeaders,       "-c",
                                        path.c_str(), "-fno-addrsig"};
  if (format_of(triple) == Format::Elf) arguments.push_back("-fstack-size-section");
  // Without these there would be calls of __aeabi_memcpy, and a global .refptr symbol for each external one.
  if (triple.starts_with("thumb") || triple.starts_with("armv7"))
    arguments.insert(arguments.end(), {"-meabi", "gnu"});
  if (format_of(triple) == Format::Coff) arguments.push_back("-fno-auto-import");
  if (const auto protection = branch_protection(triple)) arguments.push_back(protection->flag);
  const std::vector<std::string> common = common_flags(triple);
  for (const std::string& flag : common) arguments.push_back(flag.c_str());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  llvm::raw_string_ostream message_stream(messages);
  const auto diagnostic_options = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  diagnostic_options->ShowPresumedLoc = 1;  // which #line sets
  clang::TextDiagnosticPrinter printer(message_stream, diagnostic_options.get());

  clang::CreateInvocationOptions options;
  options.VFS = make_file_system(files);
  options.Diags = clang::CompilerInstance::createDiagnostics(diagnostic_options.get(), &printer, false);
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(arguments, options);
  if (!invocation || options.Diags->hasErrorOccurred())
    bug("Clang refuses the flags of {}:\n{}", path, messages);
  invocation->getFrontendOpts().DisableFree = false;
  invocation->getCodeGenOpts().DisableFree = false;

  clang::CompilerInstance compiler;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics(&printer, false);
  compiler.setVerboseOutputStream(message_stream);
  compiler.createFileManager(options.VFS);
  compiler.setOutputStream(std::move(output));
  return compiler.ExecuteAction(action);
}

Bytes compile_c(const FileTree& files, const std::string& path, const std::string& triple,
                std::span<const std::string> flags) {
  std::vector<std::string> quiet(flags.begin(), flags.end());
  quiet.emplace_back("-w");
  llvm::SmallString<0> object;
  std::string messages;
  clang::EmitObjAction action;
  if (!run_frontend(files, path, triple, quiet, action, std::make_unique<llvm::raw_svector_ostream>(object),
                    messages))
    bug("the generated file {} does not compile:\n{}", path, messages);
  return Bytes(object.str().str());
}

static void compile_unit(FileTree files, const std::string& triple, Unit& unit) {
  files[unit.path] = unit.text;
  const Descriptor report;
  std::vector<std::string> flags = unit.flags;
  flags.insert(flags.end(), {"-Xclang", "-stack-usage-file", "-Xclang", report.path()});
  unit.object = compile_c(files, unit.path, triple, flags);

  // Each line is "FILE:FUNCTION\tBYTES\tKIND".
  const Bytes text = read_all(report.number(), "the compiler's report of frames");
  for (const llvm::StringRef line : llvm::split(text.text(), '\n')) {
    const auto [place, rest] = line.split('\t');
    int64_t bytes = 0;
    if (!rest.split('\t').first.getAsInteger(10, bytes)) unit.frames[place.rsplit(':').second.str()] = bytes;
  }
}

void compile_units(const FileTree& files, const std::string& triple, std::vector<Unit>& units, int jobs,
                   const std::function<void(size_t)>& on_start) {
  // With the longest first, the threads finish close together.
  std::multimap<size_t, Unit*, std::greater<>> waiting;
  for (Unit& unit : units) waiting.emplace(unit.text.size(), &unit);
  std::mutex mutex;
  in_parallel(units.size(), jobs, [&](size_t /*position*/) {
    std::unique_lock lock(mutex);
    if (on_start) on_start(units.size() - waiting.size() + 1);
    Unit* unit = waiting.extract(waiting.begin()).mapped();
    lock.unlock();
    compile_unit(files, triple, *unit);
  });
}

static void add_function(const llvm::Function& function, Survey& survey) {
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

std::string objection_to(const std::string& triple, std::span<const std::string> flags) {
  const std::string probe = R"(
#if defined(__arm__) && __ARM_ARCH_PROFILE != 'M'
#error the CPU is not a Cortex-M
#elif defined(__riscv) && __riscv_xlen != MLPK_BITS
#error the ISA has registers of another width
#elif defined(__ARM_PCS_VFP) && !defined(__ARM_FP)
#error the hard float ABI needs a floating-point unit
#elif defined(__riscv) && !defined(__riscv_float_abi_soft) && !defined(__riscv_flen)
#error the hard float ABI needs a floating-point unit
#endif
)";
  std::vector<std::string> all(flags.begin(), flags.end());
  all.emplace_back(triple.starts_with("riscv64") ? "-DMLPK_BITS=64" : "-DMLPK_BITS=32");
  try {
    compile_c({{"probe.c", Bytes(probe)}}, "probe.c", triple, all);
    return {};
  } catch (const InternalError& error) {
    return llvm::StringRef(error.what()).split("error: ").second.split('\n').first.str();
  }
}

std::string llvm_version() { return LLVM_VERSION_STRING; }

}  // namespace mlpk::toolchain
