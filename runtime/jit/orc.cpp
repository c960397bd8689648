#include "runtime/jit/orc.h"

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/MapperJITLinkMemoryManager.h>
#include <llvm/ExecutionEngine/Orc/ObjectFileInterface.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "runtime/loader/host.h"

namespace mlpk::jit {
namespace {

namespace orc = llvm::orc;

// The rules for symbols allow these, and the arithmetic helpers. Were any name allowed, a program that has
// linked another build of the package could fill a gap in this one.
bool comes_from_process(const orc::SymbolStringPtr& symbol) {
  const llvm::StringRef name = *symbol;
  return name == "memcpy" || name == "memmove" || name == "memset" || name == "getauxval" ||
         name.starts_with("__");
}

// Objects refer to each other with 32-bit offsets, so one reservation holds them all. Each has up to three
// segments, and its stubs and tables take less than the relocations that call for them.
size_t room_for(const std::vector<Object>& objects, size_t page) {
  size_t room = page;
  for (const Object& object : objects) room += llvm::alignTo(2 * object.bytes.size(), page) + 4 * page;
  return room;
}

// One package's code. It has an ExecutionSession of its own, since packages reach each other through slots
// and never by symbol: so links share no lock, a failed one leaves nothing behind, and the memory goes with
// the last runner. All the work is done on the calling thread.
class Image {
 public:
  Image(std::string origin, const std::vector<Object>& objects)
      : origin_(std::move(origin)),
        session_(checked(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_, std::make_unique<orc::MapperJITLinkMemoryManager>(
                             room_for(objects, session_.getPageSize()),
                             std::make_unique<orc::InProcessMemoryMapper>(session_.getPageSize()))),
        library_(session_.createBareJITDylib("package")) {
    session_.setErrorReporter([this](llvm::Error error) { record(std::move(error)); });
  }
  ~Image() { llvm::consumeError(session_.endSession()); }
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  // Links nothing yet.
  void define(const std::vector<Object>& objects) {
    std::set<std::string> defined;
    for (const Object& object : objects) {
      auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object.bytes.text(), object.name);
      auto interface = checked(orc::getObjectFileInterface(session_, buffer->getMemBufferRef()));
      for (const auto& [symbol, flags] : interface.SymbolFlags) defined.insert((*symbol).str());
      check(layer_.add(library_, std::move(buffer), std::move(interface)));
    }
    leave_out_weights(defined);
    library_.addGenerator(
        checked(orc::DynamicLibrarySearchGenerator::GetForCurrentProcess('\0', comes_from_process)));
  }

  void* link(const std::string& symbol) {
    const orc::JITDylibSearchOrder order = {{&library_, orc::JITDylibLookupFlags::MatchAllSymbols}};
    return checked(session_.lookup(order, session_.intern(symbol))).getAddress().toPtr<void*>();
  }

 private:
  // The weights stay in the package's mapping. As in code.so, the descriptor takes their place, by which
  // NAME_init knows that it must be given them.
  void leave_out_weights(const std::set<std::string>& defined) {
    orc::SymbolAliasMap aliases;
    for (const std::string& symbol : defined) {
      llvm::StringRef prefix = symbol;
      if (!prefix.consume_back("_descriptor")) continue;
      if (const std::string weights = prefix.str() + "_weights"; !defined.contains(weights))
        aliases[session_.intern(weights)] = {session_.intern(symbol), llvm::JITSymbolFlags()};
    }
    if (!aliases.empty()) check(library_.define(orc::symbolAliases(std::move(aliases))));
  }

  // The first error is the cause. Later ones list the symbols that fell with it.
  void record(llvm::Error error) {
    const std::string text = llvm::toString(std::move(error));
    if (cause_.empty()) cause_ = text;
  }

  void check(llvm::Error error) {
    if (!error) return;
    record(std::move(error));
    fail("cannot link the code of {}: {}\n  `mlpack verify` checks its symbols; build it again", origin_,
         printable(cause_));
  }

  template <class T>
  T checked(llvm::Expected<T> result) {
    check(result.takeError());
    return std::move(*result);
  }

  std::string origin_;
  std::string cause_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& library_;
};

}  // namespace

std::shared_ptr<const loader::Code> link_objects(const loader::OpenPackage& package,
                                                 const manifest::Target& target,
                                                 const std::vector<Object>& objects) {
  const auto image = std::make_shared<Image>(package.origin(), objects);
  image->define(objects);
  const auto query = reinterpret_cast<mlpk_query>(image->link(package.name() + "_query"));
  const auto code = std::make_shared<loader::Code>(package.code_from(query, target));
  code->owner = image;
  return code;
}

std::shared_ptr<const loader::Code> link_package(const loader::OpenPackage& package) {
  const PackageFile* file = package.file();
  if (file == nullptr) return package.code();
  const manifest::Target& target = loader::host_target(file->manifest(), package.origin());
  std::vector<Object> objects;
  for (const auto& member : file->manifest().files) {
    if (member.is<manifest::ObjectFile>() && member->target == target.name)
      objects.push_back({member->path, package.checked_copy(*member)});
  }
  return link_objects(package, target, objects);
}

}  // namespace mlpk::jit
