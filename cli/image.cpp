#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/image/recipe.h"
#include "cli/keys.h"
#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"

namespace mlpk::cli {
namespace {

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
  const oci::Image image = image_of(package, bytes, {name, arguments.architecture.value_or(""), keys.pem()});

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
