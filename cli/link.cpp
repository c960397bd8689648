#include "packager/link/link.h"

#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/keys.h"
#include "cli/new_package.h"
#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/package/footprint.h"
#include "formats/package/manifest_text.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Values packages, targets, keys;
  Value output, name;
};

std::string memory_table(const manifest::Manifest& manifest) {
  Rows rows;
  for (const manifest::Target& target : manifest.targets) {
    const manifest::Footprint needs = footprint(target);
    rows.push_back({target.name, fmt::format("total workspace {} bytes", needs.workspace),
                    "stack " + size_text(needs.stack), "code " + size_text(target.code_bytes),
                    "weights " + size_text(target.weights.size)});
  }
  return table(rows, "<<<<<");
}

void note_open_imports(const manifest::Manifest& manifest) {
  if (manifest.imports.empty()) return;
  Values lines;
  for (const manifest::Import& import : manifest.imports) {
    const std::string line = printable(import_text(import));
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  note(
      fmt::format("no member has these, so they stay imports of {0}, and their memory is not counted\n  {1}\n"
                  "  link it again with their packages, run it with -L DIR, or call {0}_bind from C",
                  manifest.name, joined(lines, "\n  ")));
}

void link(const Arguments& arguments) {
  if (arguments.packages.empty()) misuse("PACKAGE is missing");
  const std::string path =
      arguments.name && !arguments.output ? *arguments.name + ".mlpk" : required(arguments.output, "-o FILE");
  const std::string name = package_name(arguments.name, path);
  const TrustedKeys keys(arguments.keys);
  std::vector<PackageFile> packages;
  for (const std::string& input : arguments.packages) {
    if (is_same_file(input, path))
      fail("the result would replace the package {}\n  choose another -o", input);
    packages.emplace_back(read_file(input), input, keys.keys());
  }

  OutputFile file(path);
  const manifest::Manifest manifest =
      link::link({.name = name, .packages = packages, .targets = arguments.targets}, file);
  file.commit();

  report("linked", package_summary(path, manifest));
  print(memory_table(manifest));
  note_open_imports(manifest);
  if (std::ranges::any_of(packages, &PackageFile::is_signed))
    note(fmt::format("signatures do not carry over\n  sign it with: mlpack sign {} --key KEY.pem", path));
}

}  // namespace

Command link_command() {
  const auto a = std::make_shared<Arguments>();
  return {
      .name = "link",
      .summary = "Merge built packages into one, and bind their imports",
      .usage = "PACKAGE... -o FILE [OPTIONS]",
      .examples = {"mlpack link vad.mlpk keywords.mlpk -o voice.mlpk",
                   "mlpack link app.mlpk backbone.mlpk --target cortex-m4 --name system -o out/m4.mlpk"},
      .flags =
          {
              {"PACKAGE", "", "The packages. One that is linked stands for its members", &a->packages},
              {"-o,--output", "FILE", "The package to write (default with --name: NAME.mlpk)", &a->output},
              {"--name", "NAME", "The prefix of the new symbols (default: the output's stem)", &a->name},
              {"--target", "TARGET", "Keep only this target; may be repeated", &a->targets},
              key_flag(a->keys),
          },
      .run = [a] { link(*a); }};
}

}  // namespace mlpk::cli
