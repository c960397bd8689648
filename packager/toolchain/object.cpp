#include "packager/toolchain/object.h"

#include <llvm/Support/LEB128.h>

#include <algorithm>

#include "packager/toolchain/llvm_object.h"

namespace mlpk::toolchain {
namespace {

using llvm::object::ELFObjectFileBase;
using llvm::object::ELFSectionRef;
using llvm::object::ELFSymbolRef;
using llvm::object::RelocationRef;
using llvm::object::SymbolRef;

// Each function has a section of its own, so sections and their relocations form the call graph.
class CallGraph {
 public:
  explicit CallGraph(std::span<const Bytes> objects) {
    for (const Bytes& object : objects) files_.push_back(open_elf(object, origin_));
    for (const auto& file : files_) add_globals(*file);
    for (const auto& file : files_) add_relocations(*file);
  }

  std::map<std::string, int64_t> bounds() {
    std::map<std::string, int64_t> result;
    for (const auto& [name, node] : globals_) result[name] = depth(*node) + kRedZone;
    return result;
  }

 private:
  // What a recorded frame size leaves out: the return address and realignment, and a leaf's red zone.
  static constexpr int64_t kFrameOverhead = 8 + 64;
  static constexpr int64_t kRedZone = 128;

  struct Node {
    int64_t frame = 0;
    std::vector<Node*> calls;
    std::vector<Node*> references;
    std::optional<int64_t> depth;
  };

  // A function whose address is taken may be called from the deepest of the direct calls.
  static int64_t depth(Node& node) {
    if (node.depth) return *node.depth;
    node.depth = 0;  // ends the cycles that tables of pointers make; generated code has no recursion
    const auto deepest = [](const std::vector<Node*>& nodes) {
      int64_t most = 0;
      for (Node* next : nodes) most = std::max(most, depth(*next));
      return most;
    };
    node.depth = node.frame + deepest(node.calls) + deepest(node.references);
    return *node.depth;
  }

  Node& node_of(const llvm::object::SectionRef& section) {
    return nodes_[{section.getObject(), section.getIndex()}];
  }

  Node* node_of(const SymbolRef& symbol) {
    const auto section = value_of(symbol.getSection(), origin_);
    if (section != symbol.getObject()->section_end()) return &node_of(*section);
    const auto global = globals_.find(value_of(symbol.getName(), origin_).str());
    return global == globals_.end() ? nullptr : global->second;
  }

  void add_globals(const ELFObjectFileBase& file) {
    for (const ELFSymbolRef& symbol : file.symbols()) {
      if (symbol.getBinding() == llvm::ELF::STB_LOCAL) continue;
      if (Node* node = node_of(symbol)) globals_[value_of(symbol.getName(), origin_).str()] = node;
    }
  }

  static bool is_call(const ELFObjectFileBase& file, const RelocationRef& relocation) {
    const uint64_t type = relocation.getType();
    if (file.getEMachine() == llvm::ELF::EM_X86_64) return type == llvm::ELF::R_X86_64_PLT32;
    return file.getEMachine() == llvm::ELF::EM_AARCH64 &&
           (type == llvm::ELF::R_AARCH64_CALL26 || type == llvm::ELF::R_AARCH64_JUMP26);
  }

  void add_relocations(const ELFObjectFileBase& file) {
    for (const ELFSectionRef section : file.sections()) {
      const auto patched = value_of(section.getRelocatedSection(), origin_);
      if (patched == file.section_end()) continue;
      const bool holds_frames = value_of(patched->getName(), origin_) == ".stack_sizes";
      for (const RelocationRef& relocation : section.relocations()) {
        Node* target = node_of(*relocation.getSymbol());
        if (target == nullptr) continue;
        if (holds_frames) {
          // An entry is the function's address and then its frame's size.
          const uint8_t* entry =
              value_of(patched->getContents(), origin_).bytes_begin() + relocation.getOffset();
          target->frame =
              static_cast<int64_t>(llvm::decodeULEB128(entry + file.getBytesInAddress())) + kFrameOverhead;
        } else {
          Node& source = node_of(*patched);
          (is_call(file, relocation) ? source.calls : source.references).push_back(target);
        }
      }
    }
  }

  std::string origin_ = "a compiled object";
  std::vector<std::unique_ptr<ELFObjectFileBase>> files_;
  std::map<std::pair<const void*, uint64_t>, Node> nodes_;  // by object and section
  std::map<std::string, Node*> globals_;
};

ObjectSymbol::Kind kind_of(const ELFSymbolRef& symbol, const std::string& origin) {
  if ((value_of(symbol.getFlags(), origin) & SymbolRef::SF_Undefined) != 0)
    return ObjectSymbol::Kind::Undefined;
  return symbol.getELFType() == llvm::ELF::STT_FUNC ? ObjectSymbol::Kind::Function : ObjectSymbol::Kind::Data;
}

}  // namespace

std::unique_ptr<ELFObjectFileBase> open_elf(const Bytes& object, const std::string& origin) {
  if (!object.text().starts_with("\177ELF")) fail("{} is not an ELF file", origin);
  auto file = value_of(llvm::object::ObjectFile::createELFObjectFile({object.text(), ""}), origin);
  return llvm::cast<ELFObjectFileBase>(std::move(file));
}

ObjectFacts read_object(const Bytes& object, const std::string& origin) {
  const auto file = open_elf(object, origin);
  ObjectFacts facts;
  const bool shared = file->getEType() == llvm::ELF::ET_DYN;
  for (const ELFSymbolRef& symbol : shared ? file->getDynamicSymbolIterators() : file->symbols()) {
    if (symbol.getBinding() == llvm::ELF::STB_LOCAL) continue;
    facts.symbols.push_back({.name = value_of(symbol.getName(), origin).str(),
                             .kind = kind_of(symbol, origin),
                             .hidden = (symbol.getOther() & 3) == llvm::ELF::STV_HIDDEN,
                             .size = static_cast<int64_t>(symbol.getSize())});
  }
  for (const ELFSectionRef section : file->sections()) {
    const uint64_t flags = section.getFlags();
    const auto size = static_cast<int64_t>(section.getSize());
    if ((flags & llvm::ELF::SHF_ALLOC) == 0 || size == 0) continue;
    const llvm::StringRef name = value_of(section.getName(), origin);
    if ((flags & llvm::ELF::SHF_WRITE) != 0 && !name.starts_with(".data.rel.ro")) {
      facts.mutable_sections.push_back(name.str());
    } else {
      ((flags & llvm::ELF::SHF_EXECINSTR) != 0 ? facts.code_bytes : facts.constant_bytes) += size;
    }
  }
  return facts;
}

std::map<std::string, int64_t> stack_bounds(std::span<const Bytes> objects) {
  return CallGraph(objects).bounds();
}

}  // namespace mlpk::toolchain
