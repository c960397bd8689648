#include "packager/emit/part_files.h"

#include "formats/base/error.h"

namespace mlpk::emit {
namespace {

// Some hundreds of steps.
constexpr size_t kPartFileBytes = 100'000;

}  // namespace

// The symbols are among those kept for kernels, which no function of the user's can have.
PartFiles::PartFiles(std::string prefix, const target::Target& target)
    : prefix_(std::move(prefix)),
      symbol_stem_(fmt::format("{}_k{}_part_", prefix_, target.variants[0].name)) {}

std::string PartFiles::add(const std::string& statements, const KernelNames& kernels) {
  const std::string symbol = symbol_stem_ + std::to_string(count_++);
  const std::string head = fmt::format(
      "MLPK_HIDDEN int {}(const mlpk_frame* frame, mlpk_kernel* const* kernels, int64_t scratch_bytes)",
      symbol);
  declarations_ += head + ";\n";
  if (files_.empty() || files_.back().definitions.size() > kPartFileBytes) files_.emplace_back();
  files_.back().definitions += fmt::format("\n{} {{\n{}  return MLPK_OK;\n}}\n", head, statements);
  files_.back().kernels.insert(kernels.begin(), kernels.end());
  return symbol + "(frame, kernels, scratch_bytes)";
}

std::vector<SourceFile> PartFiles::sources() const {
  std::vector<SourceFile> sources;
  for (const File& file : files_) {
    std::string numbers;
    for (const auto& [number, name] : file.kernels) numbers += fmt::format("  {} = {},\n", name, number);
    sources.push_back(
        {fmt::format("{}_parts_{}_of_bodies.c", prefix_, sources.size()),
         fmt::format("/* Parts of the long functions in {0}_bodies.c.\n   SPDX-License-Identifier: 0BSD */\n"
                     "#include \"mlpk_call.h\"\n#include \"mlpk_integer.h\"\n"
                     "#include \"{0}_places.h\"\n\nenum {{\n{1}}};\n{2}",
                     prefix_, numbers, file.definitions)});
  }
  return sources;
}

}  // namespace mlpk::emit
