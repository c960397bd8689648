#include <algorithm>
#include <array>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/image/runtime.h"
#include "cli/keys.h"
#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/oci/content.h"
#include "formats/oci/image.h"
#include "formats/package/package_file.h"
#include "packager/target/target.h"
#include "runtime/loader/host.h"
#include "runtime/serve/model.h"
#include "runtime/serve/server.h"

namespace mlpk::cli {
namespace {

constexpr int kUser = 65532;  // by custom the unprivileged user of images without a distribution
constexpr std::string_view kModelFolder = "models";
constexpr std::string_view kKeyPath = "etc/mlpack/keys.pem";

struct Architecture {
  std::string_view name;
  std::string_view target;
};

// Those that the loader runs on.
constexpr std::array<Architecture, 2> kArchitectures = {{{"amd64", "x86-64"}, {"arm64", "aarch64"}}};

// `wanted` is as OCI or --target spells it, or empty for this machine's.
const Architecture& choose_architecture(std::string_view wanted) {
  const Architecture& host =
      *std::ranges::find(kArchitectures, target::default_target().name, &Architecture::target);
  if (wanted.starts_with("linux/")) wanted.remove_prefix(wanted.find('/') + 1);
  if (wanted.empty() || wanted == host.name || wanted == host.target) return host;
  const bool is_known = std::ranges::any_of(
      kArchitectures, [&](const Architecture& one) { return wanted == one.name || wanted == one.target; });
  fail("there is no runtime for the architecture {}: this mlpack has one for {}\n  {}", quote(wanted),
       host.name,
       is_known ? "run mlpack image on a machine of that architecture" : "images can be for amd64 and arm64");
}

void require_code(const PackageFile& package, const Architecture& architecture) {
  for (const manifest::Target& target : package.manifest().targets) {
    if (target.triple == target::default_target().triple &&
        loader::loadable_file(package.manifest(), target) != nullptr) {
      return;
    }
  }
  fail(
      "{} has no code for {}, the only architecture for which this mlpack has a runtime{}\n"
      "  build it with --target {}, or make the image on a machine that it is for",
      package.origin(), architecture.name, list_line("targets", names_of(package.manifest().targets)),
      architecture.target);
}

oci::Layer runtime_layer() {
  oci::Layer layer = {"mlpack-runtime " MLPK_VERSION, runtime_files()};
  layer.files.push_back(
      {"etc/passwd", {Bytes(fmt::format("mlpack:x:{0}:{0}::/{1}:\n", kUser, kModelFolder))}});
  layer.files.push_back({"etc/group", {Bytes(fmt::format("mlpack:x:{}:\n", kUser))}});
  return layer;
}

std::map<std::string, std::string> labels_of(const manifest::Manifest& manifest, const Bytes& bytes) {
  const std::string standard = "org.opencontainers.image.";
  std::map<std::string, std::string> labels = {{standard + "title", manifest.name},
                                               {"mlpack.package.digest", oci::digest_of({bytes})}};
  if (manifest.version) labels[standard + "version"] = *manifest.version;
  if (manifest.description) labels[standard + "description"] = *manifest.description;
  return labels;
}

// `bytes` are the package's. The server checks it against the keys when it starts.
oci::Image image_of(const PackageFile& package, const Bytes& bytes, const oci::Reference& name,
                    const Architecture& architecture, const TrustedKeys& keys) {
  const manifest::Manifest& manifest = package.manifest();
  require_code(package, architecture);
  serve::require_no_imports(manifest, package.origin());

  const std::string path = fmt::format("{}/{}.mlpk", kModelFolder, manifest.name);
  if (!stays_inside(path))
    fail("{} has the name {}, which is not valid", package.origin(), quote(manifest.name));
  oci::Layer model = {fmt::format("mlpack image {}.mlpk", manifest.name), {{path, {bytes}}}};
  oci::ContainerDefaults defaults = {
      .User = fmt::format("{0}:{0}", kUser),
      .ExposedPorts = {{fmt::format("{}/tcp", serve::ServerOptions().port), {}}},
      .Env = {"PATH=/usr/bin", fmt::format("LD_LIBRARY_PATH=/{}", kLibraryFolder)},
      .Entrypoint = {fmt::format("/{}", kRuntimePath)},
      .Cmd = {"serve", "/" + path, "--host", "::"},
      .WorkingDir = fmt::format("/{}", kModelFolder),
      .Labels = labels_of(manifest, bytes)};
  if (!keys.empty()) {
    model.files.push_back({std::string(kKeyPath), {Bytes(keys.pem())}});
    defaults.Cmd.insert(defaults.Cmd.end(), {"--key", fmt::format("/{}", kKeyPath)});
  }
  // The runtime comes first, so that all images from one mlpack share its layer.
  return {name, std::string(architecture.name), std::move(defaults), {runtime_layer(), std::move(model)}};
}

struct Arguments {
  Value package, tag, output, architecture;
  Values keys;
};

oci::Reference parse_tag(const std::string& text) {
  try {
    oci::Reference name = oci::parse_reference(text);
    if (!name.digest.empty()) fail("an image's digest follows from its content, so it cannot be given");
    name.tag = name.version();
    return name;
  } catch (const Error& error) {
    misuse("-t: {}", error.what());
  }
}

void image(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  const oci::Reference name = parse_tag(required(arguments.tag, "-t TAG"));
  const std::string& output = required(arguments.output, "-o FILE.tar");
  if (is_same_file(path, output))
    fail("{} is the package itself\n  give the image a file of its own", output);

  const TrustedKeys keys(arguments.keys);
  const Bytes bytes = read_file(path);
  const PackageFile package(bytes, path, keys.keys());
  package.check_digests();
  const oci::Image image =
      image_of(package, bytes, name, choose_architecture(arguments.architecture.value_or("")), keys);

  OutputFile file(output);
  const std::string digest = oci::write_image(image, file);
  file.commit();
  if (std::ranges::all_of(package.manifest().targets, [](const auto& one) { return one.name == "native"; }))
    note("the package was built with --target native, so the image runs only on CPUs like that machine's");
  note(fmt::format("wrote {}: {} for linux/{}, {}", output, name.text(), image.architecture, digest));
}

}  // namespace

Command image_command() {
  const auto a = std::make_shared<Arguments>();
  return {
      .name = "image",
      .summary = "Write a container image that serves a package, with no daemon and no base image",
      .usage = "PACKAGE -t TAG -o FILE.tar [OPTIONS]",
      .examples = {"mlpack image digits.mlpk -t localhost/digits:1 -o digits.tar",
                   "podman load -i digits.tar", "podman run --rm -p 127.0.0.1:8000:8000 localhost/digits:1"},
      .flags =
          {
              {"PACKAGE", "", "The package", &a->package},
              {"-t,--tag", "TAG", "The image's name, such as registry.example.com/ml/digits:1", &a->tag},
              {"-o,--output", "FILE.tar", "The image, as a tar of an OCI layout", &a->output},
              {"--arch", "amd64|arm64", "Fail unless the image can be for this (default: this machine's)",
               &a->architecture},
              key_flag(a->keys),
          },
      .run = [a] { image(*a); }};
}

}  // namespace mlpk::cli
