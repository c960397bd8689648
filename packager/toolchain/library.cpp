#include "packager/toolchain/library.h"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ArchiveWriter.h>

#include "packager/toolchain/data_object.h"
#include "packager/toolchain/llvm_object.h"

namespace mlpk::toolchain {
namespace {

// A member's header has its size as ten decimal digits.
constexpr size_t kHeaderBytes = 60;
constexpr size_t kSizeField = 48;
constexpr size_t kSizeDigits = 10;
constexpr int64_t kMaxDataBytes = 9'999'000'000;
constexpr int64_t kMaxNarrowDataBytes = 2'000'000'000;  // where offsets have 32 bits

// On x86-64, code reaches only 2 GiB, and linkers keep large sections out of its way. A program may hold
// several libraries, so this is well below that.
constexpr int64_t kLargeDataBytes = int64_t{256} << 20;

// Points each symbol and its section at its part of the array that lies at `offset` within the object.
template <class Layout>
void redirect(std::string& object, const DataSymbol& array, size_t offset) {
  const std::string origin = "the weights object";
  const auto file = value_of(llvm::object::ELFObjectFile<Layout>::create({object, ""}), origin);
  const typename Layout::Shdr* previous = nullptr;
  for (const DataSymbol& symbol : defined_symbols(array)) {
    const auto found = llvm::find_if(file.symbols(), [&](const llvm::object::SymbolRef& candidate) {
      return value_of(candidate.getName(), origin) == symbol.name;
    });
    if (found == file.symbols().end()) bug("the weights object does not define {}", symbol.name);
    // Both point into `object`, which is ours to change.
    auto* entry =
        const_cast<typename Layout::Sym*>(value_of(file.getSymbol(found->getRawDataRefImpl()), origin));
    auto* section =
        const_cast<typename Layout::Shdr*>(value_of(file.getELFFile().getSection(entry->st_shndx), origin));
    if (section != std::exchange(previous, section)) section->sh_offset = offset + symbol.offset;
    entry->st_value = offset + symbol.offset - section->sh_offset;
    entry->st_size = symbol.size;
    section->sh_size = entry->st_value + symbol.size;
  }
}

// Clang makes an ELF placeholder, so that it carries the target's flags and attributes.
Bytes make_placeholder(DataSymbol symbol, const std::string& triple, std::span<const std::string> flags) {
  if (format_of(triple) != Format::Elf) {
    symbol.size = 1;
    for (DataSymbol& part : symbol.parts) part.offset = part.size = 0;
    const DataObject object = data_object(triple, symbol, kDataObjectHeadBytes);
    return Bytes(object.before + '\1' + object.after);
  }
  const std::string path = symbol.name + ".c";
  std::string text;
  for (const DataSymbol& one : defined_symbols(symbol)) {
    text += fmt::format(
        "__attribute__((aligned({}), visibility(\"hidden\"){})) const unsigned char {}[1] = {{1}};\n",
        one.alignment, one.section.empty() ? "" : fmt::format(", section(\"{}\")", one.section), one.name);
  }
  return compile_c({{path, Bytes(text)}}, path, triple, flags);
}

DataObject elf_data_object(const Bytes& placeholder, const DataSymbol& symbol, size_t offset) {
  std::string object(placeholder.text());
  object.resize(offset);
  if (object[llvm::ELF::EI_CLASS] == llvm::ELF::ELFCLASS64) {
    redirect<llvm::object::ELF64LE>(object, symbol, offset);
  } else {
    redirect<llvm::object::ELF32LE>(object, symbol, offset);
  }
  return {.before = std::move(object)};
}

}  // namespace

std::string section_for(const std::string& name, int64_t bytes, const std::string& triple,
                        const std::string& chosen) {
  if (format_of(triple) != Format::Elf) return "";
  if (!chosen.empty()) return chosen;
  return triple.starts_with("x86_64") && bytes >= kLargeDataBytes ? ".lrodata." + name : "";
}

std::span<const DataSymbol> defined_symbols(const DataSymbol& symbol) {
  return symbol.parts.empty() ? std::span(&symbol, 1) : std::span(symbol.parts);
}

LibraryHead::LibraryHead(std::vector<Object> objects, DataSymbol symbol, const std::string& triple,
                         std::span<const std::string> flags)
    : symbol_(std::move(symbol)),
      triple_(triple),
      placeholder_{symbol_.name + ".o", make_placeholder(symbol_, triple, flags)} {
  const int64_t most =
      placeholder_.bytes.text().starts_with("\177ELF\2") ? kMaxDataBytes : kMaxNarrowDataBytes;
  if (symbol_.size > most) {
    fail("the weights take {} bytes, but a static library for {} holds at most {}", symbol_.size, triple,
         most);
  }
  objects.push_back(placeholder_);
  std::vector<llvm::NewArchiveMember> members;
  for (const Object& object : objects)
    members.emplace_back(llvm::MemoryBufferRef(object.bytes.text(), object.name));
  const auto kind =
      format_of(triple) == Format::MachO ? llvm::object::Archive::K_DARWIN : llvm::object::Archive::K_GNU;
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, kind,
                                            /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) bug("cannot write a static library: {}", llvm::toString(archive.takeError()));
  head_ = (*archive)->getBuffer().str();
  placeholder_offset_ = head_.rfind(placeholder_.bytes.text());
  // The header ends with these two bytes. In Apple's format the member's name follows it.
  header_offset_ = head_.rfind("`\n", placeholder_offset_ - 2) + 2 - kHeaderBytes;
}

Chunks LibraryHead::with_data(const Chunks& data, size_t offset) const {
  MLPK_ASSERT(offset >= head_.size() && std::cmp_equal(total_size(data), symbol_.size));
  const size_t within = offset - placeholder_offset_;
  DataObject object = format_of(triple_) == Format::Elf ? elf_data_object(placeholder_.bytes, symbol_, within)
                                                        : data_object(triple_, symbol_, within);
  const size_t member_size = offset + symbol_.size + object.after.size() - header_offset_ - kHeaderBytes;
  std::string head = head_.substr(0, placeholder_offset_);
  head.replace(header_offset_ + kSizeField, kSizeDigits, fmt::format("{:<{}}", member_size, kSizeDigits));
  if (member_size % 2 != 0) object.after += '\n';

  Chunks chunks = {Bytes(head + object.before)};
  chunks.insert(chunks.end(), data.begin(), data.end());
  if (!object.after.empty()) chunks.emplace_back(std::move(object.after));
  return chunks;
}

std::vector<Object> read_library(const Bytes& library, const std::string& origin) {
  if (!library.text().starts_with("!<arch>\n")) fail("{} is not a static library", origin);
  const auto archive = value_of(llvm::object::Archive::create({library.text(), ""}), origin);
  std::vector<Object> objects;
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child& child : archive->children(error)) {
    const llvm::StringRef content = value_of(child.getBuffer(), origin);
    const auto offset = static_cast<size_t>(content.data() - library.text().data());
    if (offset > library.size() || content.size() > library.size() - offset) fail("{} is truncated", origin);
    objects.push_back({value_of(child.getName(), origin).str(), library.slice(offset, content.size())});
  }
  if (error) fail("{} is damaged: {}", origin, llvm::toString(std::move(error)));
  return objects;
}

}  // namespace mlpk::toolchain
