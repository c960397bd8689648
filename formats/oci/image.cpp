#include "formats/oci/image.h"

#include <map>

#include "formats/base/lists.h"
#include "formats/oci/content.h"

namespace mlpk::oci {
namespace {

constexpr std::string_view kImageLayerType = "application/vnd.oci.image.layer.v1.tar";
constexpr const char* kCreated = "2000-01-01T00:00:00Z";  // the time that archives give their members

// Sorted, each file once, and each folder before what it holds.
std::vector<NewMember> with_folders(const std::vector<NewMember>& files) {
  std::map<std::string, NewMember> by_path;
  for (const NewMember& file : files) {
    by_path.emplace(file.path, file);
    for (size_t end = file.path.find('/'); end != std::string::npos; end = file.path.find('/', end + 1)) {
      const std::string folder = file.path.substr(0, end + 1);
      by_path.emplace(folder, NewMember{folder});
    }
  }
  return mapped<NewMember>(by_path, [](const auto& entry) { return entry.second; });
}

// Adds the blob to the layout, and gives its path there.
std::string store(const Blob& blob, std::vector<NewMember>& layout) {
  std::string path = "blobs/" + blob.descriptor.digest;
  path[path.find(':')] = '/';
  layout.push_back({path, blob.content});
  return path;
}

// containerd finds an image only under the name that Docker's defaults expand it to.
std::string full_name(Reference name) {
  if (name.registry.empty()) name.registry = "docker.io";
  if (name.registry == "docker.io" && name.repository.find('/') == std::string::npos)
    name.repository.insert(0, "library/");
  return name.text();
}

}  // namespace

std::string write_image(const Image& image, OutputFile& file) {
  std::vector<NewMember> layout = {{"oci-layout", {Bytes(R"({"imageLayoutVersion":"1.0.0"})")}}};
  ImageConfiguration configuration = {
      .created = kCreated, .architecture = image.architecture, .os = "linux", .config = image.defaults};
  ImageManifest manifest = {.annotations = image.defaults.Labels};
  SavedImage saved = {.RepoTags = {image.name.text()}};
  for (const Layer& layer : image.layers) {
    const Blob blob = make_blob(kImageLayerType, archive_chunks(with_folders(layer.files)));
    configuration.rootfs.diff_ids.push_back(blob.descriptor.digest);
    configuration.history.push_back({.created = kCreated, .created_by = layer.origin});
    manifest.layers.push_back(blob.descriptor);
    saved.Layers.push_back(store(blob, layout));
  }
  const Blob configuration_blob = json_blob(kImageConfigType, configuration);
  manifest.config = configuration_blob.descriptor;
  saved.Config = store(configuration_blob, layout);

  const Blob manifest_blob = json_blob(kManifestType, manifest);
  store(manifest_blob, layout);
  ContentDescriptor entry = manifest_blob.descriptor;
  entry.platform = {.architecture = configuration.architecture, .os = configuration.os};
  entry.annotations = {{"io.containerd.image.name", full_name(image.name)},
                       {"org.opencontainers.image.ref.name", image.name.text()}};
  layout.push_back({"index.json", json_blob(kIndexType, ImageIndex{.manifests = {entry}}).content});
  layout.push_back({"manifest.json", {Bytes("[" + value::to_json(saved, value::JsonStyle::Compact) + "]")}});

  write_archive(with_folders(layout), file);
  return entry.digest;
}

}  // namespace mlpk::oci
