#include "cli/image/recipe.h"

#include <algorithm>
#include <array>

#include "cli/image/runtime.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/oci/content.h"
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
  std::vector<std::string> names;
  for (const manifest::Target& target : package.manifest().targets) {
    if (target.triple == target::default_target().triple &&
        loader::loadable_file(package.manifest(), target) != nullptr) {
      return;
    }
    names.push_back(target.name);
  }
  fail(
      "{} has no code for {}, the only architecture for which this mlpack has a runtime{}\n"
      "  build it with --target {}, or make the image on a machine that it is for",
      package.origin(), architecture.name, list_line("targets", names), architecture.target);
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

}  // namespace

oci::Image image_of(const PackageFile& package, const Bytes& bytes, const ImageRequest& request) {
  const manifest::Manifest& manifest = package.manifest();
  const Architecture& architecture = choose_architecture(request.architecture);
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
  if (request.public_key != nullptr) {
    model.files.push_back({std::string(kKeyPath), {Bytes(request.public_key)}});
    defaults.Cmd.insert(defaults.Cmd.end(), {"--key", fmt::format("/{}", kKeyPath)});
  }
  // The runtime comes first, so that all images from one mlpack share its layer.
  return {
      request.name, std::string(architecture.name), std::move(defaults), {runtime_layer(), std::move(model)}};
}

}  // namespace mlpk::cli
