// The stack that compiled functions take, from their frames and the calls between them.
#include <llvm/Support/LEB128.h>

#include <algorithm>

#include "packager/toolchain/llvm_object.h"
#include "packager/toolchain/object.h"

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
    for (const Bytes& object : objects)
      files_.push_back(llvm::cast<ELFObjectFileBase>(
          value_of(llvm::object::ObjectFile::createELFObjectFile({object.text(), ""}), origin_)));
    for (const auto& file : files_) add_globals(*file);
    for (const auto& file : files_) add_relocations(*file);
  }

  std::map<std::string, int64_t> bounds() {
    std::map<std::string, int64_t> result;
    for (const auto& [name, node] : globals_) result[name] = depth(*node) + kLeafBytes;
    return result;
  }

 private:
  // What a recorded frame size leaves out: realignment, and on x86-64 the return address.
  static int64_t overhead(const ELFObjectFileBase& file) {
    return file.getBytesInAddress() == 4 ? 16 : kFrameOverhead;
  }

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
    using namespace llvm::ELF;
    switch (file.getEMachine()) {
      case EM_X86_64: return type == R_X86_64_PLT32;
      case EM_AARCH64: return type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
      case EM_ARM:
        return type == R_ARM_CALL || type == R_ARM_JUMP24 || type == R_ARM_THM_CALL ||
               type == R_ARM_THM_JUMP24 || type == R_ARM_THM_JUMP19;
      case EM_RISCV: return type == R_RISCV_CALL || type == R_RISCV_CALL_PLT;
      default: return false;
    }
  }

  void add_relocations(const ELFObjectFileBase& file) {
    for (const ELFSectionRef section : file.sections()) {
      const auto patched = value_of(section.getRelocatedSection(), origin_);
      if (patched == file.section_end()) continue;
      const bool holds_frames = value_of(patched->getName(), origin_) == ".stack_sizes";
      for (const RelocationRef& relocation : section.relocations()) {
        if (relocation.getSymbol() == file.symbol_end()) continue;
        Node* target = node_of(*relocation.getSymbol());
        if (target == nullptr) continue;
        if (holds_frames) {
          // An entry is the function's address and then its frame's size.
          const uint8_t* entry =
              value_of(patched->getContents(), origin_).bytes_begin() + relocation.getOffset();
          target->frame =
              static_cast<int64_t>(llvm::decodeULEB128(entry + file.getBytesInAddress())) + overhead(file);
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

}  // namespace

std::map<std::string, int64_t> stack_bounds(std::span<const Bytes> objects) {
  return CallGraph(objects).bounds();
}

}  // namespace mlpk::toolchain
