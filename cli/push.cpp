#include "cli/keys.h"
#include "cli/registry.h"
#include "formats/oci/model.h"
#include "formats/package/package_file.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Value package;
  Values keys;
  RegistryArguments registry;
};

void push(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  RegistryClient client(arguments.registry, oci::Access::Push);
  const Bytes bytes = read_file(path);
  const PackageFile package(bytes, path, TrustedKeys(arguments.keys).keys());
  package.check_digests();

  const oci::ModelArtifact artifact = oci::model_artifact(bytes, package.manifest());
  const std::string& digest = artifact.manifest.descriptor.digest;
  if (!client.reference().digest.empty() && client.reference().digest != digest)
    fail("{} gives a manifest of the digest {}, but the reference has another\n  push to a tag", path,
         digest);

  const int64_t size = artifact.layer.descriptor.size;
  const bool sent = client.repository().push_blob(artifact.layer, client.progress("sent", size));
  client.repository().push_blob(artifact.config, {});
  client.repository().push_manifest(artifact.manifest);
  client.clear_progress();
  report("pushed", fmt::format("{} to {} ({}{})", path, client.reference().text(), size_text(size),
                               sent ? "" : ", which the registry had already"));
  print(client.pinned(digest) + "\n");
}

}  // namespace

Command push_command() {
  const auto a = std::make_shared<Arguments>();
  Command command = {
      .name = "push",
      .summary = "Store a package in an OCI registry, and print its reference by digest",
      .usage = "PACKAGE REF [OPTIONS]",
      .examples = {"mlpack push digits.mlpk registry.example/models/digits:1.0",
                   "mlpack push digits.mlpk localhost:5000/digits:1.0 --plain-http"},
      .flags =
          {
              {"PACKAGE", "", "The package", &a->package},
              {"REF", "", "HOST[:PORT]/REPOSITORY[:TAG] (default tag: latest)", &a->registry.reference},
              key_flag(a->keys),
          },
      .run = [a] { push(*a); }};
  return with_registry_flags(std::move(command), a->registry);
}

}  // namespace mlpk::cli
