#include "cli/command.h"
#include "cli/console.h"
#include "cli/keys.h"
#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/package/package_file.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Value package, key, output;
};

void sign(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  const std::string& key_path = required(arguments.key, "--key KEY.pem");
  const PrivateKey key(read_key_file(key_path).text(), key_path);
  const PackageFile package(read_file(path), path);
  package.check_digests();

  const std::string output = arguments.output.value_or(path);
  if (!arguments.output && !file_exists(path))
    fail("{} is not a file that can be replaced\n  give -o FILE", path);
  if (is_same_file(output, key_path)) fail("-o would overwrite the key {}", key_path);
  OutputFile file(output);
  write_signed(package, key, file);
  file.commit();

  const PublicKey signer = key.public_key();
  if (package.is_signed() && find_signer({&signer, 1}, package.manifest_text(),
                                         package.members().back().content.text()) == nullptr) {
    note("a package has one signature, so the earlier one was replaced");
  }
  note(fmt::format("signed {} with the key {}", output, fingerprint(signer)));
}

}  // namespace

Command sign_command() {
  const auto a = std::make_shared<Arguments>();
  return {.name = "sign",
          .summary = "Check a package's digests and add an Ed25519 signature",
          .usage = "PACKAGE --key KEY.pem [-o FILE]",
          .examples = {"mlpack sign digits.mlpk --key key.pem",
                       "openssl pkey -in encrypted.pem | mlpack sign digits.mlpk --key /dev/stdin"},
          .flags =
              {
                  {"PACKAGE", "", "The package", &a->package},
                  {"--key", "KEY.pem", "The private key, from openssl genpkey -algorithm ed25519", &a->key},
                  {"-o,--output", "FILE", "The signed package (default: PACKAGE itself)", &a->output},
              },
          .run = [a] { sign(*a); }};
}

}  // namespace mlpk::cli
