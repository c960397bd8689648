#include "formats/oci/model.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::oci {
namespace {

constexpr std::string_view kArtifactType = "application/vnd.cncf.model.manifest.v1+json";
constexpr std::string_view kConfigType = "application/vnd.cncf.model.config.v1+json";
constexpr std::string_view kLayerType = "application/vnd.cncf.model.weight.v1.raw";
constexpr std::string_view kImageConfigType = "application/vnd.oci.image.config.v1+json";
constexpr const char* kTargets = "mlpack-aot.targets";
constexpr const char* kFilePath = "org.cncf.model.filepath";
constexpr const char* kTitle = "org.opencontainers.image.title";  // oras skips a layer without it

using Annotations = std::map<std::string, std::string>;

Annotations annotations_of(const manifest::Manifest& manifest) {
  Annotations all;
  std::string& targets = all[kTargets];
  for (const manifest::Target& target : manifest.targets)
    targets += (targets.empty() ? "" : ",") + target.name;
  if (manifest.version) all["org.opencontainers.image.version"] = *manifest.version;
  if (manifest.description) all["org.opencontainers.image.description"] = *manifest.description;
  if (manifest.license) all["org.opencontainers.image.licenses"] = *manifest.license;
  return all;
}

std::string name_of(const ContentDescriptor& layer) {
  if (!layer.annotations) return "";
  for (const char* key : {kFilePath, kTitle}) {
    if (const auto found = layer.annotations->find(key); found != layer.annotations->end())
      return found->second;
  }
  return "";
}

ContentDescriptor choose_layer(std::vector<ContentDescriptor> layers, std::string_view file_name,
                               std::string_view origin) {
  if (layers.size() == 1) return layers[0];
  const size_t count = layers.size();
  std::erase_if(layers, [](const auto& layer) { return path_extension(name_of(layer)) != ".mlpk"; });
  if (layers.empty()) fail("{} is not a package: none of its {} layers is a .mlpk file", origin, count);
  if (layers.size() == 1) return layers[0];

  std::vector<std::string> names;
  for (const ContentDescriptor& layer : layers) {
    const std::string path = name_of(layer);
    names.push_back(path.substr(path.rfind('/') + 1));
  }
  if (std::ranges::count(names, file_name) != 1) {
    fail("{} holds {} packages\n  choose one by giving -o a file of its name{}", origin, layers.size(),
         list_line("packages", names));
  }
  return layers[std::ranges::find(names, file_name) - names.begin()];
}

}  // namespace

ModelArtifact model_artifact(const Bytes& package, const manifest::Manifest& manifest) {
  Blob layer = make_blob(kLayerType, {package});
  const std::string file_name = manifest.name + ".mlpk";  // under which other tools save the layer
  layer.descriptor.annotations = {{kFilePath, file_name}, {kTitle, file_name}};

  ModelConfiguration configuration = {
      .descriptor = {.name = manifest.name, .version = manifest.version, .description = manifest.description},
      .config = {.format = "mlpk"},
      .modelfs = {.diffIds = {layer.descriptor.digest}}};
  if (manifest.license) configuration.descriptor.licenses = {*manifest.license};
  const Blob config = json_blob(kConfigType, configuration);

  const ImageManifest document = {.artifactType = std::string(kArtifactType),
                                  .config = config.descriptor,
                                  .layers = {layer.descriptor},
                                  .annotations = annotations_of(manifest)};
  return {layer, config, json_blob(kManifestType, document)};
}

ModelArtifact plain_artifact(const ModelArtifact& model, const manifest::Manifest& manifest) {
  Blob layer = model.layer;
  layer.descriptor.mediaType = "application/vnd.oci.image.layer.v1.tar";  // which a package is
  const Blob config = make_blob(
      kImageConfigType,
      {Bytes(fmt::format(
          R"({{"architecture":"unknown","os":"unknown","rootfs":{{"type":"layers","diff_ids":["{}"]}}}})",
          layer.descriptor.digest))});
  const ImageManifest document = {
      .config = config.descriptor, .layers = {layer.descriptor}, .annotations = annotations_of(manifest)};
  return {layer, config, json_blob(kManifestType, document)};
}

ContentDescriptor package_layer(std::string_view manifest_json, std::string_view file_name,
                                std::string_view origin) {
  const std::string source = fmt::format("the manifest of {}", origin);
  if (value::parse_json(manifest_json, source).find("manifests") != nullptr)
    fail("{} is an index of other manifests, but a package is expected\n  pull one of them by its digest",
         origin);
  const auto manifest = value::from_json<ImageManifest>(manifest_json, source);
  const bool is_plain_artifact = manifest.annotations && manifest.annotations->contains(kTargets);
  if (!is_plain_artifact && (manifest.config.mediaType == kImageConfigType ||
                             manifest.config.mediaType == "application/vnd.docker.container.image.v1+json")) {
    fail("{} is a container image, but a package is expected\n  mlpack pull fetches what mlpack push stored",
         origin);
  }

  const ContentDescriptor layer = choose_layer(manifest.layers, file_name, origin);
  if (!is_digest(layer.digest))
    fail("{} gives its layer the digest {}, but a SHA-256 one is expected", source, quote(layer.digest));
  if (layer.size < 0) fail("{} gives its layer the size {}", source, layer.size);
  return layer;
}

}  // namespace mlpk::oci
