#include "packager/link/clashes.h"

#include <map>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/ctext/names.h"
#include "packager/interface/linked.h"
#include "packager/toolchain/object.h"

namespace mlpk::link {
namespace {

std::set<std::string> macros_in(std::string_view header) {
  constexpr std::string_view kDefine = "\n#define ";
  std::set<std::string> names;
  for (size_t at = header.find(kDefine); at != std::string_view::npos; at = header.find(kDefine, at)) {
    at += kDefine.size();
    names.emplace(header.substr(at, header.find_first_of(" (\n", at) - at));
  }
  return names;
}

std::set<std::string> c_names(const System& system, const Member& member,
                              std::span<const package::Item> files) {
  const std::string& name = member.record.name;
  std::set<std::string> names = {name + "_instance", name + "_weights"};
  const std::string header = fmt::format("include/{}.h", name);
  for (const package::Item& item : files) {
    if (item.file->path == header) names.merge(macros_in(item.content[0].text()));
  }
  for (const Machine& machine : system.machines) {
    const std::string folder = member_folder(machine.target.name, "obj", name);
    for (const package::Item& item : files) {
      if (!item.file->path.starts_with(folder)) continue;
      for (const auto& symbol : toolchain::read_object(item.content[0], printable(item.file->path)).symbols) {
        if (symbol.kind != toolchain::ObjectSymbol::Kind::Undefined) names.insert(symbol.name);
      }
    }
  }
  return names;
}

std::set<std::string> own_c_names(const System& system) {
  std::set<std::string> names = macros_in(linked_header(system));
  for (const char* word : {"init", "reset", "bind", "query", "instance", "descriptor", "weights"})
    names.insert(fmt::format("{}_{}", system.name, word));
  for (const manifest::Function& function : system.functions) {
    if (!names.insert(function.symbol).second)
      fail("the linked package would define {} twice\n  choose another --name", function.symbol);
  }
  return names;
}

}  // namespace

void check_package_names(const std::string& name, std::span<const PackageFile> packages) {
  struct Holder {
    std::string name;
    std::string origin;
    bool is_linked = false;  // so it will not be a member
  };
  std::map<std::string, Holder> holders;
  const auto add = [&](const Holder& holder) {
    const auto [other, is_new] = holders.emplace(upper_case(holder.name), holder);
    if (is_new) return;
    fail(
        "{} and {} both hold a package {}{}\n  give each package once, or build one again with another "
        "--name",
        other->second.origin, holder.origin, quote(holder.name),
        other->second.name == holder.name ? "" : ", but for letter case");
  };
  for (const PackageFile& package : packages) {
    const manifest::Manifest& manifest = package.manifest();
    for (const manifest::MemberPackage& member : manifest.members) add({member.name, package.origin()});
    add({manifest.name, package.origin(), !manifest.members.empty()});
  }
  const auto same = holders.find(upper_case(name));
  if (same != holders.end() && !same->second.is_linked) {
    fail("the linked package cannot be called {}, since {} holds a package {}\n  choose another --name",
         quote(name), same->second.origin, quote(same->second.name));
  }
}

void check_c_names(const System& system, std::span<const package::Item> files) {
  std::map<std::string, const Member*> owners;
  for (const Member& member : system.members) {
    for (const std::string& name : c_names(system, member, files)) {
      const auto [other, is_new] = owners.emplace(name, &member);
      if (is_new) continue;
      fail("{} and {} both define {} in C\n  build one again with another --name", other->second->origin,
           member.origin, quote(name));
    }
  }
  for (const std::string& name : own_c_names(system)) {
    if (const auto other = owners.find(name); other != owners.end()) {
      fail("{} and the linked package {} would both define {} in C\n  choose another --name",
           other->second->origin, system.name, quote(name));
    }
  }
}

void check_paths(std::span<const package::Item> files) {
  std::set<std::string_view> paths;
  for (const package::Item& item : files) {
    if (paths.insert(item.file->path).second) continue;
    fail("two of the packages have a file {}\n  build one again with another --name", quote(item.file->path));
  }
}

}  // namespace mlpk::link
