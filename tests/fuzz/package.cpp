// Packages, libraries' descriptors and registries' manifests, with what `inspect`, `diff` and the loader's
// listing derive from them. No code of a package is run.
//
// The first byte chooses what the input is, and the second what is done with it. Digests, sizes and the tar's
// checksums are made right, so that changes get past them.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "cli/command.h"
#include "cli/diff/report.h"
#include "cli/report/report.h"
#include "formats/base/sha256.h"
#include "formats/oci/model.h"
#include "formats/package/descriptor.h"
#include "formats/package/diff/diff.h"
#include "formats/package/imports.h"
#include "formats/value/json.h"
#include "runtime/loader/package.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/parts.h"

namespace mlpk::fuzz {
namespace {

enum class Form : uint8_t { Manifest, Tar, Descriptors, Library, Registry, Count };
enum class Use : uint8_t { Overview, Function, Lists, Load, Report, Diff, Count };

constexpr size_t kFileBytes = 64;

// ---- Making the files ----

value::Node* member_of(value::Node& node, std::string_view key) {
  return const_cast<value::Node*>(node.find(key));
}

bool is_writable(const std::string& path) {
  return stays_inside(path) && std::ranges::all_of(path, [](unsigned char c) { return c < 0x80; });
}

// A plan has the given text, and every other file is zeros.
Bytes package_of(std::string_view json, std::string_view plan) {
  value::Node manifest = value::parse_json(json, "the input");
  std::vector<NewMember> members = {{std::string(kManifestPath)}, {std::string(kManifestDigestPath)}};
  value::Node none;
  value::Node* files = member_of(manifest, "files");
  for (value::Node& file : (files != nullptr ? *files : none).items) {
    const value::Node* path = file.find("path");
    if (path == nullptr || !is_writable(path->text)) continue;
    const Bytes content = path->text.ends_with(".json") ? Bytes(std::string(plan)) : Bytes::zeros(kFileBytes);
    members.push_back({path->text, {content}});
    file.add("size", {.kind = value::Node::Kind::Int, .integer = std::ssize(content)});
    file.add("sha256", {.kind = value::Node::Kind::String, .text = sha256(content)});
  }
  members[0].content = {Bytes(value::print_json(manifest, value::JsonStyle::Compact))};
  members[1].content = {Bytes(manifest_digest_line(members[0].content[0]))};
  return join(archive_chunks(members));
}

Bytes with_checksums(std::string tar) {
  constexpr size_t kMagic = 257;
  constexpr size_t kChecksum = 148;
  for (size_t at = 0; at + kArchiveBlock <= tar.size(); at += kArchiveBlock) {
    if (tar.compare(at + kMagic, 5, "ustar") != 0) continue;
    tar.replace(at + kChecksum, 8, 8, ' ');
    const auto* header = reinterpret_cast<const uint8_t*>(tar.data() + at);
    tar.replace(at + kChecksum, 7,
                fmt::format("{:06o}{}", std::accumulate(header, header + kArchiveBlock, 0), '\0'));
  }
  return Bytes(std::move(tar));
}

Bytes library_of(std::string_view descriptors) {
  std::string library = "!<arch>\n";
  for (const std::string_view json : split(descriptors, '\0')) {
    library += fmt::format("\x89MLPK-DESCRIPTOR {:08x} {} {}", json.size(),
                           sha256(Bytes::borrow(json.data(), json.size())), json);
  }
  return Bytes(std::move(library));
}

// ---- Using them ----

class WithoutOutput {
 public:
  WithoutOutput() : kept_(dup(STDOUT_FILENO)) {
    static const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
  }
  ~WithoutOutput() {
    dup2(kept_, STDOUT_FILENO);
    close(kept_);
  }
  WithoutOutput(const WithoutOutput&) = delete;
  WithoutOutput& operator=(const WithoutOutput&) = delete;

 private:
  int kept_;
};

void inspect(const Bytes& file, Use use) {
  const cli::Command command = cli::inspect_command();
  for (const cli::Flag& flag : command.flags) {
    if (flag.names == "FILE") *std::get<cli::Value*>(flag.into) = scratch_file("inspected", file);
    if (flag.names == "FUNCTION" && use == Use::Function) *std::get<cli::Value*>(flag.into) = "f";
    if (flag.names == "--symbols" || flag.names == "--files") *std::get<bool*>(flag.into) = use == Use::Lists;
  }
  const WithoutOutput quiet;
  command.run();
}

void load(const Bytes& file) {
  const loader::OpenPackage package(file, "the input", {.flags = MLPK_OPEN_TRUST_WEIGHTS});
  const manifest::Linkage linkage = package.linkage();
  for (const manifest::Import& import : linkage.imports) {
    if (const manifest::Function* callee = manifest::find_callee(linkage, import))
      manifest::signature_difference(import.function, *callee);
  }
  manifest::refuse_recursion(manifest::find_recursion({&linkage, 1}));
  package.listing().find("f");
}

void compare(const PackageFile& before, const PackageFile& after) {
  const diff::PackageDiff result = diff::compare(before, 1, after, 2);
  cli::diff_text(result);
  cli::diff_markdown(result);
}

void use_file(const Bytes& file, Use use) { use == Use::Load ? load(file) : inspect(file, use); }

// A manifest, and after a zero byte a plan or the manifest to compare it with.
void use_manifest(std::string_view input, Use use) {
  const std::vector<std::string_view> parts = split(input, '\0');
  const Bytes bytes = package_of(parts[0], use == Use::Report ? parts.back() : "");
  if (use < Use::Report) return use_file(bytes, use);
  const PackageFile package(bytes, "the input");
  if (use == Use::Diff) return compare(package, PackageFile(package_of(parts.back(), ""), "the other"));
  report::html(package, std::ssize(bytes), {}, std::nullopt);
}

void use_tar(const Bytes& tar) {
  for (const Member& member : read_archive(tar, "the input"))
    MLPK_ASSERT(stays_inside(member.path) && member.offset % kArchiveBlock == 0);
  PackageFile(tar, "the input").check_digests();
}

void read_input(std::string_view input) {
  const auto form = static_cast<Form>(take_choice(input, static_cast<size_t>(Form::Count)));
  const auto use = static_cast<Use>(take_choice(input, static_cast<size_t>(Use::Count)));
  switch (form) {
    case Form::Manifest: return use_manifest(input, use);
    case Form::Tar: return use_tar(with_checksums(std::string(input)));
    case Form::Descriptors: return use_file(library_of(input), use);
    case Form::Library:
      descriptors_json(read_descriptors(Bytes::borrow(input.data(), input.size()), "the input"));
      return;
    default: oci::package_layer(input, "a.mlpk", "the input");
  }
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mlpk::fuzz;  // NOLINT(google-build-using-namespace)
  return may_refuse([&] { read_input(text_of(data, size)); });
}
