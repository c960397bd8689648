#include "formats/oci/model.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <functional>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::oci {
namespace {

constexpr std::string_view kArtifactType = "application/vnd.cncf.model.manifest.v1+json";
constexpr std::string_view kConfigType = "application/vnd.cncf.model.config.v1+json";
constexpr std::string_view kLayerType = "application/vnd.cncf.model.weight.v1.raw";
constexpr const char* kTargets = "mlpack-aot.targets";
constexpr const char* kFilePath = "org.cncf.model.filepath";
constexpr const char* kTitle = "org.opencontainers.image.title";  // oras skips a layer without it

// Against a small layer that would fill the disk.
constexpr int64_t kMostGrowth = 1000;

using Annotations = std::map<std::string, std::string>;

Annotations annotations_of(const manifest::Manifest& manifest) {
  Annotations all = {{kTargets, joined(manifest.targets, ",", &manifest::Target::name)}};
  if (manifest.version) all["org.opencontainers.image.version"] = *manifest.version;
  if (manifest.description) all["org.opencontainers.image.description"] = *manifest.description;
  if (manifest.license) all["org.opencontainers.image.licenses"] = *manifest.license;
  return all;
}

// The last part of its path.
std::string name_of(const ContentDescriptor& layer) {
  if (!layer.annotations) return "";
  for (const char* key : {kFilePath, kTitle}) {
    if (const auto found = layer.annotations->find(key); found != layer.annotations->end())
      return found->second.substr(found->second.rfind('/') + 1);
  }
  return "";
}

size_t choose_package(const std::vector<std::string>& names, std::string_view file_name,
                      std::string_view origin) {
  if (names.size() == 1) return 0;
  if (std::ranges::count(names, file_name) != 1) {
    fail("{} holds {} packages\n  choose one by giving -o a file of its name{}", origin, names.size(),
         list_line("packages", names));
  }
  return std::ranges::find(names, file_name) - names.begin();
}

ContentDescriptor choose_layer(std::vector<ContentDescriptor> layers, std::string_view file_name,
                               std::string_view origin) {
  if (layers.size() == 1) return layers[0];
  const size_t count = layers.size();
  std::erase_if(layers, [](const auto& layer) { return path_extension(name_of(layer)) != ".mlpk"; });
  if (layers.empty()) fail("{} is not a package: none of its {} layers is a .mlpk file", origin, count);
  return layers[choose_package(mapped<std::string>(layers, name_of), file_name, origin)];
}

// Visits the .mlpk files by their last part, until `visit` gives true.
void for_each_package(const Bytes& layer, std::string_view origin,
                      const std::function<bool(const std::string&, archive*)>& visit) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_zstd(reader.get());
  int status = archive_read_open_memory(reader.get(), layer.data(), layer.size());
  int64_t room = kMostGrowth * std::ssize(layer);
  for (archive_entry* entry = nullptr; status == ARCHIVE_OK || status == ARCHIVE_WARN;) {
    status = archive_read_next_header(reader.get(), &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) break;
    if (archive_entry_size(entry) > room)
      fail("the layer of {} unpacks to more than {} times its size", origin, kMostGrowth);
    room -= archive_entry_size(entry);
    const std::string path = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    if (archive_entry_filetype(entry) == AE_IFREG && path_extension(path) == ".mlpk" &&
        visit(path.substr(path.rfind('/') + 1), reader.get()))
      return;
  }
  if (status != ARCHIVE_EOF) fail("the layer of {} is no tar, or is damaged", origin);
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

bool is_tar_layer(const ContentDescriptor& layer) {
  // oras calls any file a tar, so that ending counts only in ModelPack's own types.
  const std::string& type = layer.mediaType;
  return type.ends_with("gzip") || type.ends_with("zstd") ||
         (type.starts_with("application/vnd.cncf.model.") && type.ends_with(".tar"));
}

void unpack_package(const Bytes& layer, std::string_view file_name, std::string_view origin, Spool& into) {
  std::vector<std::string> names;
  for_each_package(layer, origin, [&](const std::string& name, archive*) {
    names.push_back(name);
    return false;
  });
  if (names.empty()) fail("{} is not a package: its layer holds no .mlpk file", origin);
  const std::string& chosen = names[choose_package(names, file_name, origin)];
  for_each_package(layer, origin, [&](const std::string& name, archive* reader) {
    if (name != chosen) return false;
    std::vector<std::byte> buffer(size_t{1} << 16);
    while (const la_ssize_t count = archive_read_data(reader, buffer.data(), buffer.size())) {
      if (count < 0) fail("the layer of {} is damaged", origin);
      into.write(std::span(buffer).first(count));
    }
    return true;
  });
}

}  // namespace mlpk::oci
