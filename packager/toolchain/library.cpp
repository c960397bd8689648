#include "packager/toolchain/library.h"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ArchiveWriter.h>

#include "packager/toolchain/compiler.h"
#include "packager/toolchain/llvm_object.h"

namespace mlpk::toolchain {
namespace {

// A member's header ends with its size as ten decimal digits, and two more bytes.
constexpr size_t kSizeDigits = 10;
constexpr size_t kSizeFieldFromEnd = 12;
constexpr int64_t kMaxDataBytes = 9'999'000'000;

// Points the symbol and its section at `size` bytes that lie at `offset` within the object.
template <class Layout>
void redirect(std::string& object, const std::string& symbol, size_t offset, int64_t size) {
  const std::string origin = "the weights object";
  const auto file = value_of(llvm::object::ELFObjectFile<Layout>::create({object, ""}), origin);
  for (const llvm::object::SymbolRef candidate : file.symbols()) {
    if (value_of(candidate.getName(), origin) != symbol) continue;
    const auto* entry = value_of(file.getSymbol(candidate.getRawDataRefImpl()), origin);
    const auto* section = value_of(file.getELFFile().getSection(entry->st_shndx), origin);
    // Both point into `object`, which is ours to change.
    const_cast<typename Layout::Sym*>(entry)->st_size = size;
    const_cast<typename Layout::Shdr*>(section)->sh_size = size;
    const_cast<typename Layout::Shdr*>(section)->sh_offset = offset;
    return;
  }
  bug("the weights object does not define {}", symbol);
}

}  // namespace

Bytes compile_placeholder(const std::string& symbol, int64_t alignment, const std::string& triple) {
  const std::string path = symbol + ".c";
  const std::string text =
      fmt::format("__attribute__((aligned({}), visibility(\"hidden\"))) const unsigned char {}[1] = {{1}};\n",
                  alignment, symbol);
  return compile_c({{path, Bytes(text)}}, path, triple, {});
}

LibraryHead::LibraryHead(std::span<const Object> objects, const std::string& symbol, int64_t data_size)
    : symbol_(symbol), data_size_(data_size) {
  if (data_size > kMaxDataBytes) {
    fail("the weights take {} bytes, but a static library holds at most {}", data_size, kMaxDataBytes);
  }
  std::vector<llvm::NewArchiveMember> members;
  for (const Object& object : objects)
    members.emplace_back(llvm::MemoryBufferRef(object.bytes.text(), object.name));
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) bug("cannot write a static library: {}", llvm::toString(archive.takeError()));
  head_ = (*archive)->getBuffer().str();
  placeholder_offset_ = head_.rfind(objects.back().bytes.text());
}

Chunks LibraryHead::with_data(const Chunks& data, size_t offset) const {
  MLPK_ASSERT(offset >= head_.size() && std::cmp_equal(total_size(data), data_size_));
  std::string object = head_.substr(placeholder_offset_);
  object.resize(offset - placeholder_offset_);
  if (object[llvm::ELF::EI_CLASS] == llvm::ELF::ELFCLASS64) {
    redirect<llvm::object::ELF64LE>(object, symbol_, object.size(), data_size_);
  } else {
    redirect<llvm::object::ELF32LE>(object, symbol_, object.size(), data_size_);
  }

  const size_t member_size = object.size() + data_size_;
  std::string head = head_.substr(0, placeholder_offset_);
  head.replace(head.size() - kSizeFieldFromEnd, kSizeDigits, fmt::format("{:<{}}", member_size, kSizeDigits));

  Chunks chunks = {Bytes(head + object)};
  chunks.insert(chunks.end(), data.begin(), data.end());
  if (member_size % 2 != 0) chunks.emplace_back("\n");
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
