#include "cli/command.h"
#include "cli/keys.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/package/target_files.h"

namespace mlpk::cli {
namespace {

struct Arguments {
  Value package, folder, target;
  Values keys;
  bool shared = false;
};

const manifest::Target& shared_target(const PackageFile& package, const Value& wanted) {
  const std::vector<manifest::Target>& targets = package.manifest().targets;
  const Values names = names_of(targets);
  for (const manifest::Target& target : targets) {
    if (wanted ? target.name == *wanted : target.triple == target::default_target().triple) return target;
  }
  if (wanted)
    fail("{} has no target {}{}", package.origin(), quote(*wanted),
         suggest_and_list(*wanted, names, "targets"));
  if (targets.size() != 1) {
    fail("{} has no target for this machine\n  choose one with --target: {}", package.origin(),
         joined(names));
  }
  return targets[0];
}

void extract(const Arguments& arguments) {
  const std::string& path = required(arguments.package, "PACKAGE");
  OutputFolder folder(required(arguments.folder, "-C DIR"));
  if (arguments.target && !arguments.shared)
    misuse("--target chooses the library for --shared, which is missing");

  const PackageFile package(read_file(path), path, TrustedKeys(arguments.keys).keys());
  package.check_digests();
  for (const Member& member : package.members()) folder.add(member.path, {member.content});
  if (arguments.shared) {
    const std::string name = fmt::format("lib{}.so", package.manifest().name);
    const Bytes library = package::link_shared_library(package, shared_target(package, arguments.target),
                                                       required(arguments.folder, "-C DIR") + "/" + name);
    folder.add(name, {library}, /*executable=*/true);
  }
  folder.commit();
}

}  // namespace

Command extract_command() {
  const auto a = std::make_shared<Arguments>();
  return {
      .name = "extract",
      .summary = "Check a package's digests and unpack it",
      .usage = "PACKAGE -C DIR [OPTIONS]",
      .examples = {"mlpack extract digits.mlpk -C digits", "mlpack extract digits.mlpk -C digits --shared"},
      .flags =
          {
              {"PACKAGE", "", "The package", &a->package},
              {"-C,--directory", "DIR", "Where to unpack it; made if it is missing", &a->folder},
              {"--shared", "", "Also link a stand-alone DIR/libNAME.so", &a->shared},
              {"--target", "TARGET", "The target of that library (default: this machine's)", &a->target},
              key_flag(a->keys),
          },
      .run = [a] { extract(*a); }};
}

}  // namespace mlpk::cli
