#include "packager/toolchain/object.h"

#include <llvm/Object/COFF.h>
#include <llvm/Object/MachO.h>
#include <llvm/Object/Wasm.h>
#include <llvm/Support/LEB128.h>

#include <algorithm>

#include "packager/toolchain/fatal_errors.h"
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

void add_section(std::string_view name, int64_t size, bool is_code, bool is_mutable, ObjectFacts& facts) {
  if (size == 0) return;
  if (is_mutable) {
    facts.mutable_sections.emplace_back(name);
  } else {
    (is_code ? facts.code_bytes : facts.constant_bytes) += size;
  }
}

void add_sections(const ELFObjectFileBase& file, const std::string& origin, ObjectFacts& facts) {
  for (const ELFSectionRef section : file.sections()) {
    const uint64_t flags = section.getFlags();
    if ((flags & llvm::ELF::SHF_ALLOC) == 0) continue;
    const llvm::StringRef name = value_of(section.getName(), origin);
    add_section(name, static_cast<int64_t>(section.getSize()), (flags & llvm::ELF::SHF_EXECINSTR) != 0,
                (flags & llvm::ELF::SHF_WRITE) != 0 && !name.starts_with(".data.rel.ro"), facts);
  }
}

void add_sections(const llvm::object::COFFObjectFile& file, const std::string& origin, ObjectFacts& facts) {
  for (const llvm::object::SectionRef& section : file.sections()) {
    const uint32_t flags = file.getCOFFSection(section)->Characteristics;
    if ((flags & (llvm::COFF::IMAGE_SCN_MEM_DISCARDABLE | llvm::COFF::IMAGE_SCN_LNK_REMOVE)) != 0) continue;
    const llvm::StringRef name = value_of(section.getName(), origin);
    add_section(name, static_cast<int64_t>(section.getSize()), section.isText(),
                (flags & llvm::COFF::IMAGE_SCN_MEM_WRITE) != 0 || name.starts_with(".CRT$"), facts);
  }
}

void add_sections(const llvm::object::MachOObjectFile& file, const std::string& origin, ObjectFacts& facts) {
  for (const llvm::object::SectionRef& section : file.sections()) {
    const llvm::StringRef name = value_of(section.getName(), origin);
    const llvm::StringRef segment = file.getSectionFinalSegmentName(section.getRawDataRefImpl());
    add_section(name, static_cast<int64_t>(section.getSize()), section.isText(),
                segment.starts_with("__DATA") && name != "__const", facts);
  }
}

void add_sections(const llvm::object::WasmObjectFile& file, ObjectFacts& facts) {
  for (const llvm::wasm::WasmFunction& function : file.functions()) facts.code_bytes += function.Size;
  for (const llvm::object::WasmSegment& segment : file.dataSegments()) {
    const llvm::StringRef name = segment.Data.Name;
    add_section(name, std::ssize(segment.Data.Content), false, !name.starts_with(".rodata"), facts);
  }
  if (!file.linkingData().InitFunctions.empty()) facts.mutable_sections.emplace_back(".init_array");
}

ObjectFacts read_facts(const Bytes& object, const std::string& origin) {
  const auto file = value_of(llvm::object::ObjectFile::createObjectFile({object.text(), ""}), origin);
  const auto* elf = llvm::dyn_cast<ELFObjectFileBase>(file.get());
  auto symbols = file->symbols();
  if (elf != nullptr && elf->getEType() == llvm::ELF::ET_DYN) symbols = elf->getDynamicSymbolIterators();
  ObjectFacts facts;
  for (const SymbolRef& symbol : symbols) {
    const uint32_t flags = value_of(symbol.getFlags(), origin);
    if ((flags & SymbolRef::SF_Global) == 0) continue;
    llvm::StringRef name = value_of(symbol.getName(), origin);
    if (file->isMachO()) name.consume_front("_");
    ObjectSymbol entry{.name = name.str(), .hidden = (flags & SymbolRef::SF_Hidden) != 0};
    if (elf != nullptr) entry.size = static_cast<int64_t>(ELFSymbolRef(symbol).getSize());
    if ((flags & SymbolRef::SF_Common) != 0) facts.mutable_sections.emplace_back("common");
    if ((flags & SymbolRef::SF_Undefined) == 0) {
      const bool is_code = value_of(symbol.getType(), origin) == SymbolRef::ST_Function;
      entry.kind = is_code ? ObjectSymbol::Kind::Function : ObjectSymbol::Kind::Data;
    }
    facts.symbols.push_back(std::move(entry));
  }
  if (elf != nullptr) {
    add_sections(*elf, origin, facts);
  } else if (const auto* coff = llvm::dyn_cast<llvm::object::COFFObjectFile>(file.get())) {
    add_sections(*coff, origin, facts);
  } else if (const auto* macho = llvm::dyn_cast<llvm::object::MachOObjectFile>(file.get())) {
    add_sections(*macho, origin, facts);
  } else if (const auto* wasm = llvm::dyn_cast<llvm::object::WasmObjectFile>(file.get())) {
    add_sections(*wasm, facts);
  } else {
    fail("{} is not an ELF, COFF, Mach-O or WebAssembly object", origin);
  }
  return facts;
}

}  // namespace

ObjectFacts read_object(const Bytes& object, const std::string& origin) {
  ObjectFacts facts;
  read_untrusted(origin, [&] { facts = read_facts(object, origin); });
  return facts;
}

std::map<std::string, int64_t> stack_bounds(std::span<const Bytes> objects) {
  return CallGraph(objects).bounds();
}

}  // namespace mlpk::toolchain
