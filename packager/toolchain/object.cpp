#include "packager/toolchain/object.h"

#include <llvm/Object/COFF.h>
#include <llvm/Object/MachO.h>
#include <llvm/Object/Wasm.h>

#include "packager/toolchain/fatal_errors.h"
#include "packager/toolchain/llvm_object.h"

namespace mlpk::toolchain {
namespace {

using llvm::object::ELFObjectFileBase;
using llvm::object::ELFSectionRef;
using llvm::object::ELFSymbolRef;
using llvm::object::SymbolRef;

void add_section(std::string_view name, int64_t size, bool is_mutable, ObjectFacts& facts) {
  if (size == 0) return;
  if (is_mutable) {
    facts.mutable_sections.emplace_back(name);
  } else {
    facts.code_bytes += size;
  }
}

void add_sections(const ELFObjectFileBase& file, const std::string& origin, ObjectFacts& facts) {
  for (const ELFSectionRef section : file.sections()) {
    const uint64_t flags = section.getFlags();
    if ((flags & llvm::ELF::SHF_ALLOC) == 0) continue;
    const llvm::StringRef name = value_of(section.getName(), origin);
    add_section(name, static_cast<int64_t>(section.getSize()),
                (flags & llvm::ELF::SHF_WRITE) != 0 && !name.starts_with(".data.rel.ro"), facts);
  }
}

void add_sections(const llvm::object::COFFObjectFile& file, const std::string& origin, ObjectFacts& facts) {
  for (const llvm::object::SectionRef& section : file.sections()) {
    const uint32_t flags = file.getCOFFSection(section)->Characteristics;
    if ((flags & (llvm::COFF::IMAGE_SCN_MEM_DISCARDABLE | llvm::COFF::IMAGE_SCN_LNK_REMOVE)) != 0) continue;
    const llvm::StringRef name = value_of(section.getName(), origin);
    add_section(name, static_cast<int64_t>(section.getSize()),
                (flags & llvm::COFF::IMAGE_SCN_MEM_WRITE) != 0 || name.starts_with(".CRT$"), facts);
  }
}

void add_sections(const llvm::object::MachOObjectFile& file, const std::string& origin, ObjectFacts& facts) {
  for (const llvm::object::SectionRef& section : file.sections()) {
    const llvm::StringRef name = value_of(section.getName(), origin);
    const llvm::StringRef segment = file.getSectionFinalSegmentName(section.getRawDataRefImpl());
    add_section(name, static_cast<int64_t>(section.getSize()),
                segment.starts_with("__DATA") && name != "__const", facts);
  }
}

void add_sections(const llvm::object::WasmObjectFile& file, ObjectFacts& facts) {
  for (const llvm::wasm::WasmFunction& function : file.functions()) facts.code_bytes += function.Size;
  for (const llvm::object::WasmSegment& segment : file.dataSegments()) {
    const llvm::StringRef name = segment.Data.Name;
    add_section(name, std::ssize(segment.Data.Content), !name.starts_with(".rodata"), facts);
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

}  // namespace mlpk::toolchain
