#include "packager/link/link.h"

#include <algorithm>

#include "formats/base/error.h"
#include "packager/interface/interface.h"
#include "packager/interface/linked.h"
#include "packager/link/clashes.h"
#include "packager/link/target_files.h"
#include "packager/package/audit.h"
#include "packager/package/library.h"
#include "packager/toolchain/compiler.h"

namespace mlpk::link {
namespace {

using package::Contents;

void check_packages(std::span<const PackageFile> packages, std::span<const Machine> machines) {
  for (const PackageFile& file : packages) {
    file.check_digests();
    for (const Machine& machine : machines)
      package::verify_target(file, *manifest::find_target(file.manifest(), machine.target.name));
  }
}

// All of the members' licences apply. If one is not known, neither is the whole.
std::optional<std::string> joint_license(const std::vector<Member>& members) {
  std::vector<std::string> licenses;
  for (const Member& member : members) {
    if (!member.record.license) return std::nullopt;
    if (std::ranges::count(licenses, *member.record.license) == 0) licenses.push_back(*member.record.license);
  }
  return joined(licenses, " AND ", [&](const std::string& license) {
    return licenses.size() > 1 && contains(license, ' ') ? "(" + license + ")" : license;
  });
}

manifest::Manifest start_manifest(const System& system, const Gathered& gathered) {
  manifest::Manifest manifest{.name = system.name,
                              .functions = system.functions,
                              .tests = gathered.tests,
                              .sources = gathered.sources,
                              .tool = {.version = MLPK_VERSION, .llvm_version = toolchain::llvm_version()},
                              .license = joint_license(system.members),
                              .imports = system.imports};
  for (const Machine& machine : system.machines) manifest.options.targets.push_back(machine.target.name);
  for (const Member& member : system.members) {
    manifest::MemberPackage& record = manifest.members.emplace_back(member.record);
    for (manifest::Target& target : record.targets) {
      for (manifest::TargetFunction& function : target.functions) {
        function.steps.clear();
        function.schedules.clear();
      }
    }
    manifest.internals.insert(manifest.internals.end(), member.internals.begin(), member.internals.end());
    for (const spec::Binding binding : record.options.bindings) {
      if (!contains(manifest.options.bindings, binding)) manifest.options.bindings.push_back(binding);
    }
  }
  return manifest;
}

}  // namespace

manifest::Manifest link(const Request& request, OutputFile& file) {
  MLPK_ASSERT(!request.packages.empty());
  check_package_names(request.name, request.packages);
  std::vector<Machine> machines = choose_machines(request.packages, request.targets);
  check_packages(request.packages, machines);
  Gathered gathered = gather(request.packages, machines);
  const System system = make_system(request.name, std::move(gathered.members), std::move(machines));
  check_c_names(system, gathered.files);

  Contents contents{.manifest = start_manifest(system, gathered)};
  package::add_text_files<manifest::HeaderFile>("include/", {{system.name + ".h", linked_header(system)}},
                                                contents);
  package::add_text_files<manifest::HeaderFile>("include/", interface::runtime_headers(), contents);
  contents.items.insert(contents.items.end(), gathered.files.begin(), gathered.files.end());
  for (size_t target = 0; target < system.machines.size(); ++target) add_target(system, target, contents);
  package::add_shared_files(contents, [&] { return instance_bound(system, contents); });
  check_paths(contents.items);
  return package::write_package(std::move(contents), file);
}

}  // namespace mlpk::link
