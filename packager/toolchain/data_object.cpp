#include "packager/toolchain/data_object.h"

#include <llvm/BinaryFormat/COFF.h>
#include <llvm/BinaryFormat/MachO.h>
#include <llvm/BinaryFormat/Wasm.h>

#include <bit>

#include "formats/base/error.h"
#include "formats/base/triple.h"

namespace mlpk::toolchain {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class... Parts>
std::string packed(const Parts&... parts) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
  return bytes;
}

std::string padded(std::string bytes, size_t size) {
  MLPK_ASSERT(bytes.size() <= size);
  bytes.resize(size);
  return bytes;
}

uint32_t narrow(size_t number) { return static_cast<uint32_t>(number); }

uint32_t log2_alignment(const DataSymbol& symbol) { return std::countr_zero(narrow(symbol.alignment)); }

// The header, one section, the data, the symbols, and the table that has their names.
DataObject coff_object(const DataSymbol& symbol, size_t offset) {
  using namespace llvm::COFF;
  const uint32_t size = narrow(symbol.size);
  const std::string header = packed(uint16_t{IMAGE_FILE_MACHINE_AMD64}, /*sections*/ uint16_t{1}, /*time*/ 0U,
                                    /*symbol table*/ narrow(offset + size),
                                    /*symbols*/ narrow(defined_symbols(symbol).size()), /*flags*/ 0U);
  const section data = {.Name = ".rdata",
                        .SizeOfRawData = size,
                        .PointerToRawData = size == 0 ? 0 : narrow(offset),
                        .Characteristics = IMAGE_SCN_CNT_INITIALIZED_DATA | IMAGE_SCN_MEM_READ |
                                           IMAGE_SCN_ALIGN_1BYTES * (log2_alignment(symbol) + 1)};
  std::string entries;
  std::string names;
  for (const DataSymbol& one : defined_symbols(symbol)) {
    entries +=
        packed(0U, /*name*/ narrow(4 + names.size()), /*value*/ narrow(one.offset), /*section*/ uint16_t{1},
               /*type*/ uint16_t{0}, uint8_t{IMAGE_SYM_CLASS_EXTERNAL}, /*more entries*/ uint8_t{0});
    names += one.name + '\0';
  }
  return {padded(header + packed(data), offset), entries + packed(narrow(4 + names.size())) + names};
}

// The header and load commands, the data, the symbols, and the table that has their names.
DataObject macho_object(const std::string& triple, const DataSymbol& symbol, size_t offset) {
  using namespace llvm::MachO;
  const bool is_arm = triple.starts_with("arm64");
  const auto size = static_cast<uint64_t>(symbol.size);
  const size_t gap = -(offset + size) % 8;
  const uint32_t table = narrow(offset + size + gap);
  const uint32_t count = narrow(defined_symbols(symbol).size());
  std::string entries;
  std::string names(1, '\0');
  for (const DataSymbol& one : defined_symbols(symbol)) {
    entries += packed(nlist_64{.n_strx = narrow(names.size()),
                               .n_type = uint8_t{N_SECT} | uint8_t{N_EXT} | uint8_t{N_PEXT},
                               .n_sect = 1,
                               .n_value = static_cast<uint64_t>(one.offset)});
    names += "_" + one.name + '\0';
  }
  names.resize((names.size() + 7) / 8 * 8);
  const std::string commands = packed(
      segment_command_64{.cmd = LC_SEGMENT_64,
                         .cmdsize = sizeof(segment_command_64) + sizeof(section_64),
                         .vmsize = size,
                         .fileoff = offset,
                         .filesize = size,
                         .maxprot = VM_PROT_READ,
                         .initprot = VM_PROT_READ,
                         .nsects = 1},
      section_64{.sectname = "__const",
                 .segname = "__TEXT",
                 .size = size,
                 .offset = narrow(offset),
                 .align = log2_alignment(symbol)},
      build_version_command{.cmd = LC_BUILD_VERSION,
                            .cmdsize = sizeof(build_version_command),
                            .platform = is_ios(triple) ? PLATFORM_IOS : PLATFORM_MACOS,
                            .minos = (is_ios(triple) ? 13U : 11U) << 16},
      symtab_command{.cmd = LC_SYMTAB,
                     .cmdsize = sizeof(symtab_command),
                     .symoff = table,
                     .nsyms = count,
                     .stroff = narrow(table + entries.size()),
                     .strsize = narrow(names.size())},
      dysymtab_command{
          .cmd = LC_DYSYMTAB, .cmdsize = sizeof(dysymtab_command), .nextdefsym = count, .iundefsym = count});
  const mach_header_64 header = {
      .magic = MH_MAGIC_64,
      .cputype = is_arm ? uint32_t{CPU_TYPE_ARM64} : uint32_t{CPU_TYPE_X86_64},
      .cpusubtype = is_arm ? uint32_t{CPU_SUBTYPE_ARM64_ALL} : uint32_t{CPU_SUBTYPE_X86_64_ALL},
      .filetype = MH_OBJECT,
      .ncmds = 4,
      .sizeofcmds = narrow(commands.size())};
  return {padded(packed(header) + commands, offset), std::string(gap, '\0') + entries + names};
}

// Always five bytes, so that no length depends on a value.
std::string leb(size_t number) {
  std::string bytes;
  for (int shift = 0; shift < 35; shift += 7) {
    bytes += static_cast<char>((number >> shift & 0x7f) | (shift < 28 ? 0x80 : 0));
  }
  return bytes;
}

std::string sized(const std::string& bytes) { return leb(bytes.size()) + bytes; }
std::string tagged(uint8_t tag, const std::string& bytes) { return packed(tag) + sized(bytes); }

// A custom section as padding, the data section with one segment, and the "linking" section that names it.
DataObject wasm_object(const DataSymbol& symbol, size_t offset) {
  using namespace llvm::wasm;
  const auto size = static_cast<size_t>(symbol.size);
  const std::string header = packed(WasmMagic, WasmVersion);
  const std::string segment = leb(1) + leb(0) +
                              packed(uint8_t{WASM_OPCODE_I32_CONST}, uint8_t{0}, uint8_t{WASM_OPCODE_END}) +
                              leb(size);
  const std::string data = packed(uint8_t{WASM_SEC_DATA}) + leb(segment.size() + size) + segment;
  const size_t room = offset - header.size() - tagged(WASM_SEC_CUSTOM, "").size() - data.size();

  std::string symbols = leb(defined_symbols(symbol).size());
  for (const DataSymbol& one : defined_symbols(symbol)) {
    symbols += packed(uint8_t{WASM_SYMBOL_TYPE_DATA}) + leb(WASM_SYMBOL_VISIBILITY_HIDDEN) + sized(one.name) +
               /*segment*/ leb(0) + leb(one.offset) + leb(one.size);
  }
  const std::string segments =
      leb(1) + sized(".rodata." + symbol.name) + leb(log2_alignment(symbol)) + leb(0);
  // The linker leaves a section of this name out of its output.
  return {
      header + tagged(WASM_SEC_CUSTOM, padded(sized(".llvmcmd"), room)) + data,
      tagged(WASM_SEC_CUSTOM, sized("linking") + leb(WasmMetadataVersion) +
                                  tagged(WASM_SYMBOL_TABLE, symbols) + tagged(WASM_SEGMENT_INFO, segments))};
}

}  // namespace

DataObject data_object(const std::string& triple, const DataSymbol& symbol, size_t offset) {
  const Format format = format_of(triple);
  MLPK_ASSERT(format != Format::Elf && offset >= kDataObjectHeadBytes);
  if (format == Format::Coff) return coff_object(symbol, offset);
  return format == Format::MachO ? macho_object(triple, symbol, offset) : wasm_object(symbol, offset);
}

}  // namespace mlpk::toolchain
