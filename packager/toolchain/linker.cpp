// LLD takes only paths. Its inputs are memory files and its output is a pipe, all named through /proc.
#include "packager/toolchain/linker.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <future>
#include <mutex>

#include "formats/error.h"
#include "packager/toolchain/descriptor.h"

LLD_HAS_DRIVER(elf)

namespace mlpk::toolchain {
namespace {

void run_lld(const std::vector<std::string>& arguments) {
  static std::mutex mutex;  // LLD keeps its state in globals
  const std::scoped_lock lock(mutex);
  std::vector<const char*> pointers;
  pointers.reserve(arguments.size());
  for (const std::string& argument : arguments) pointers.push_back(argument.c_str());

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // A damaged object may make LLD exit or crash. With this it returns instead.
  llvm::CrashRecoveryContext::Enable();
  const lld::Result result = lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}});
  llvm::CrashRecoveryContext::Disable();
  if (result.retCode != 0 && messages.empty()) stream << "it stopped at a damaged object";
  if (result.retCode != 0) fail("the linker failed:\n  {}", llvm::StringRef(messages).rtrim().str());
}

}  // namespace

Bytes link_shared(std::span<const Bytes> inputs, std::span<const std::string> flags) {
  std::vector<std::string> arguments = {"ld.lld",        "-shared",        "-Bsymbolic",
                                        "--gc-sections", "--eh-frame-hdr", "-znow",
                                        "-znoexecstack", "--threads=1",    "--whole-archive"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());

  std::deque<Descriptor> files;
  for (const Bytes& input : inputs) {
    const Descriptor& file = files.emplace_back(memfd_create("object", MFD_CLOEXEC));
    write_all(file.number(), input.span(), "the linker's input");
    arguments.push_back(file.path());
  }

  std::array<int, 2> ends = {-1, -1};
  const Descriptor read_end(pipe2(ends.data(), O_CLOEXEC) == 0 ? ends[0] : -1);
  std::future<Bytes> output;
  {
    const Descriptor write_end(ends[1]);
    output =
        std::async(std::launch::async, [&] { return read_all(read_end.number(), "the linker's output"); });
    arguments.insert(arguments.end(), {"-o", write_end.path()});
    run_lld(arguments);
  }
  return output.get();
}

}  // namespace mlpk::toolchain
