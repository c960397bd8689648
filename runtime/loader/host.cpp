#include "runtime/loader/host.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/base/suggest.h"
#include "formats/base/triple.h"
#include "runtime/core/src/mlpk_cpu.h"
#include "runtime/loader/failure.h"

namespace mlpk::loader {
namespace {

struct Machine {
  std::string_view target;
  std::string_view triple_start;
  uint16_t elf_machine;
};

#if defined(__x86_64__)
constexpr Machine kHost = {"x86-64", "x86_64-", EM_X86_64};
#elif defined(__aarch64__)
constexpr Machine kHost = {"aarch64", "aarch64-", EM_AARCH64};
#else
#error "the loader runs on x86-64 and AArch64"
#endif

struct Feature {
  std::string_view name;
  uint32_t mask;
};

#define MLPK_FEATURE(constant, name, bit) Feature{name, constant},
constexpr std::array kFeatures = {MLPK_CPU_FEATURES(MLPK_FEATURE)};
#undef MLPK_FEATURE

// The system maps a segment past the file's end, and the process then dies of reading it.
bool has_its_segments(const Bytes& bytes, const Elf64_Ehdr& header) {
  const auto holds = [&](uint64_t offset, uint64_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  if (!holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr))) return false;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    std::memcpy(&segment, bytes.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    if (segment.p_type == PT_LOAD && !holds(segment.p_offset, segment.p_filesz)) return false;
  }
  return true;
}

// A feature that only a newer packager knows passes here. The code's own init checks it.
std::string missing_features(const manifest::Variant& variant) {
  static const uint32_t present = mlpk_cpu_features();
  std::vector<std::string> missing = variant.features;
  std::erase_if(missing, [](const std::string& wanted) {
    const auto* const feature = std::ranges::find(kFeatures, wanted, &Feature::name);
    return feature == kFeatures.end() || (present & feature->mask) != 0;
  });
  return joined(missing);
}

bool is_for_host(const manifest::Target& target) {
  return target.triple.starts_with(kHost.triple_start) && is_linux(target.triple);
}

}  // namespace

const manifest::File* loadable_file(const manifest::Manifest& manifest, const manifest::Target& target) {
  for (const auto& file : manifest.files) {
    if (file.is<manifest::LoadableFile>() && file->target == target.name) return &*file;
  }
  return nullptr;
}

bool has_host_code(const manifest::Manifest& manifest) {
  return std::ranges::any_of(manifest.targets, [&](const manifest::Target& target) {
    return is_for_host(target) && loadable_file(manifest, target) != nullptr;
  });
}

const manifest::Target& host_target(const manifest::Manifest& manifest, std::string_view origin) {
  std::string missing;
  for (const manifest::Target& target : manifest.targets) {
    if (!is_for_host(target) || loadable_file(manifest, target) == nullptr) continue;
    for (const manifest::Variant& variant : target.variants) {
      missing = missing_features(variant);
      if (missing.empty()) return target;
    }
  }
  if (!missing.empty()) {
    refuse(MLPK_ERROR_CPU,
           "{} needs {}, which this CPU lacks\n  build it with --target {}, which runs on any such CPU",
           origin, missing, kHost.target);
  }
  refuse(MLPK_ERROR_CPU, "{} has no code for this machine{}\n  build it with --target {}", origin,
         list_line("targets", names_of(manifest.targets)), kHost.target);
}

bool looks_like_library(const Bytes& bytes) {
  return bytes.text().starts_with(ELFMAG) || bytes.text().starts_with("!<arch>\n");
}

void require_host_library(const Bytes& bytes, const manifest::Descriptor& descriptor,
                          std::string_view origin) {
  Elf64_Ehdr header{};
  if (bytes.text().starts_with(ELFMAG))
    std::memcpy(&header, bytes.data(), std::min(sizeof header, bytes.size()));
  if (header.e_type != ET_DYN) {
    refuse(MLPK_ERROR_PACKAGE,
           "{} can be listed but not run: it is not a shared library\n"
           "  use the package, or the library that `mlpack extract --shared` makes from it",
           origin);
  }
  if (header.e_machine != kHost.elf_machine) {
    refuse(MLPK_ERROR_CPU, "{} is for {}, and this machine is {}", origin, printable(descriptor.target),
           kHost.target);
  }
  if (!has_its_segments(bytes, header))
    refuse(MLPK_ERROR_PACKAGE, "{} is truncated\n  copy or download it again", origin);
}

}  // namespace mlpk::loader
