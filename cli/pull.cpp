#include "cli/keys.h"
#include "cli/registry.h"
#include "formats/oci/model.h"
#include "formats/package/package_file.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Value output;
  Values keys;
  bool missing_ok = false;
  RegistryArguments registry;
};

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

void pull(const Arguments& arguments) {
  RegistryClient client(arguments.registry, oci::Access::Pull);
  const TrustedKeys keys(arguments.keys);
  const std::string origin = client.reference().text();
  // No name that the registry gives becomes a path.
  const std::string path = arguments.output.value_or(last_part(client.reference().repository) + ".mlpk");
  OutputFile file(path);

  const std::optional<std::string> manifest = client.repository().pull_manifest(arguments.missing_ok);
  if (!manifest && arguments.missing_ok)
    return note(fmt::format("{} does not exist, so nothing was pulled", origin));
  if (!manifest) {
    fail(
        "{} does not exist: the registry has no {} in the repository {}\n  check both names, or push it "
        "first",
        origin, client.reference().version(), client.reference().repository);
  }
  const oci::ContentDescriptor layer = oci::package_layer(*manifest, last_part(path), origin);
  Spool spool(path);
  client.repository().pull_blob(layer, spool, client.progress("received", layer.size));
  std::optional<Spool> unpacked;
  if (oci::is_tar_layer(layer))
    oci::unpack_package(spool.bytes(), last_part(path), origin, unpacked.emplace(path));
  Spool& package = unpacked ? *unpacked : spool;
  PackageFile(package.bytes(), origin, keys.keys()).check_digests();
  package.move_to(file);
  file.commit();
  client.clear_progress();
  report("pulled", fmt::format("{} from {} ({})", path, client.pinned(oci::digest_of({Bytes(*manifest)})),
                               size_text(layer.size)));
}

}  // namespace

Command pull_command() {
  const auto a = std::make_shared<Arguments>();
  Command command = {
      .name = "pull",
      .summary = "Fetch a package from an OCI registry, and check it before it appears",
      .usage = "REF [-o FILE] [OPTIONS]",
      .examples = {"mlpack pull registry.example/models/digits:1.0 -o digits.mlpk --key key.pub.pem",
                   "mlpack pull localhost:5000/digits:1.0 --plain-http"},
      .flags =
          {
              {"REF", "", "HOST[:PORT]/REPOSITORY[:TAG][@DIGEST] (default tag: latest)",
               &a->registry.reference},
              {"-o,--output", "FILE", "The package (default: the repository's last part, with .mlpk)",
               &a->output},
              key_flag(a->keys),
              {"--missing-ok", "", "Succeed, and write nothing, if REF does not exist", &a->missing_ok},
          },
      .run = [a] { pull(*a); }};
  return with_registry_flags(std::move(command), a->registry);
}

}  // namespace mlpk::cli
