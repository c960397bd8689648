// LLD takes only paths. Its input is a file with no name and its output is a pipe, both named through /proc.
#include "packager/toolchain/linker.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <future>
#include <mutex>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/spool.h"
#include "packager/toolchain/descriptor.h"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace mlpk::toolchain {
namespace {

void run_lld(const std::vector<std::string>& arguments) {
  static std::mutex mutex;  // LLD keeps its state in globals
  const std::scoped_lock lock(mutex);
  const auto pointers =
      mapped<const char*>(arguments, [&](const std::string& argument) { return argument.c_str(); });

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // A damaged object may make LLD exit or crash. With this it returns instead.
  llvm::CrashRecoveryContext::Enable();
  const lld::Result result =
      lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}});
  llvm::CrashRecoveryContext::Disable();
  if (result.retCode != 0 && messages.empty()) stream << "it stopped at a damaged object";
  if (result.retCode != 0) fail("the linker failed:\n  {}", llvm::StringRef(messages).rtrim().str());
}

using Sink = std::function<void(const Bytes& piece)>;

// Reads to the end even once `sink` has failed, since the writer would otherwise wait for ever.
void drain(int pipe, const Sink& sink) {
  std::exception_ptr failure;
  for (Bytes piece; (piece = read_all(pipe, "the linker's output", /*enough=*/1)).size() > 0;) {
    try {
      if (!failure) sink(piece);
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void run_into(std::vector<std::string> arguments, const Sink& sink) {
  std::array<int, 2> ends = {-1, -1};
  const Descriptor read_end(pipe2(ends.data(), O_CLOEXEC) == 0 ? ends[0] : -1);
  std::future<void> output;
  {
    const Descriptor write_end(ends[1]);
    output = std::async(std::launch::async, [&] { drain(read_end.number(), sink); });
    arguments.insert(arguments.end(), {"-o", write_end.path()});
    run_lld(arguments);
  }
  output.get();
}

void link(const std::string& input, std::span<const std::string> flags, const Sink& sink) {
  std::vector<std::string> arguments = {"ld.lld",        "-shared",        "-Bsymbolic",
                                        "--gc-sections", "--eh-frame-hdr", "-znow",
                                        "-znoexecstack", "--threads=1",    "--whole-archive"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.push_back(input);
  run_into(std::move(arguments), sink);
}

}  // namespace

Bytes link_shared(std::span<const Bytes> objects, std::span<const std::string> flags) {
  // As one file, since a process may have fewer descriptors than a large model has objects.
  std::vector<llvm::NewArchiveMember> members;
  for (const Bytes& object : objects) members.emplace_back(llvm::MemoryBufferRef(object.text(), "object"));
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) bug("cannot gather objects for the linker: {}", llvm::toString(archive.takeError()));
  const Descriptor input({Bytes::borrow((*archive)->getBufferStart(), (*archive)->getBufferSize())});
  std::string output;
  link(input.path(), flags, [&](const Bytes& piece) { output += piece.text(); });
  return Bytes(std::move(output));
}

Bytes link_shared(const Bytes& library, std::span<const std::string> flags, const std::string& destination) {
  Spool input(destination);
  Spool output(destination);
  input.write(library.span());
  link(input.path(), flags, [&](const Bytes& piece) { output.write(piece.span()); });
  return output.bytes();
}

Bytes link_wasm(const Bytes& exports, const Chunks& library, int64_t stack_bytes) {
  constexpr int64_t kPage = 65536;
  const Descriptor first({exports});
  const Descriptor second(library);
  std::string output;
  // The stack lies first, so that an overflow traps.
  run_into(
      {"wasm-ld", "--no-entry", "--strip-all", "--compress-relocations", "--threads=1",
       "--export=__heap_base", "--stack-first",
       fmt::format("-zstack-size={}", round_up(stack_bytes, kPage) + kPage), first.path(), second.path()},
      [&](const Bytes& piece) { output += piece.text(); });
  return Bytes(std::move(output));
}

}  // namespace mlpk::toolchain
