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
  const TrustedKeys trusted(arguments.keys);
  // Only a copy is sure to be what a signature was checked against. Without one, it need not fit in memory.
  const Bytes bytes = trusted.empty() ? map_file(path) : read_file(path);
  const PackageFile package(bytes, path, trusted.keys());
  package.check_digests();

  std::vector forms = {oci::model_artifact(bytes, package.manifest())};
  forms.push_back(oci::plain_artifact(forms[0], package.manifest()));
  const std::string& wanted = client.reference().digest;
  const std::string usual = forms[0].manifest.descriptor.digest;
  std::erase_if(
      forms, [&](const auto& form) { return !wanted.empty() && wanted != form.manifest.descriptor.digest; });
  if (forms.empty())
    fail("{} gives a manifest of the digest {}, but the reference has another\n  push to a tag", path, usual);

  const int64_t size = forms[0].layer.descriptor.size;
  const bool sent = client.repository().push_blob(forms[0].layer, client.progress("sent", size));
  std::string digest;
  for (const oci::ModelArtifact& form : forms) {
    digest = form.manifest.descriptor.digest;
    client.repository().push_blob(form.config, {});
    if (client.repository().push_manifest(form.manifest, &form != &forms.back())) break;
    client.clear_progress();
    note("the registry takes no ModelPack artifact, so the package gets plain OCI types");
  }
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
