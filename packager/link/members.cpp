#include "packager/link/members.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/imports.h"
#include "packager/ctext/names.h"

namespace mlpk::link {
namespace {

using File = value::Any<manifest::File>;
using Path = std::optional<std::string>;

[[noreturn]] void refuse_manifest(const std::string& origin, const std::string& what) {
  fail("{} cannot be linked: {}\n  build it again", origin, what);
}

// What every link makes anew.
bool is_replaced(const File& file) {
  return file.is<manifest::LibraryFile>() || file.is<manifest::LoadableFile>() ||
         file.is<manifest::BindingFile>() || file->path.ends_with(kRestDigestEnding) ||
         file->path.starts_with("include/mlpk/") || file->path.starts_with("extras/mlpk_") ||
         file->path.starts_with("cmake/") || file->path.starts_with("pkgconfig/");
}

// Where a file of a package that is not linked goes. Whatever two packages may name alike gets a folder.
Path moved_path(const File& file, const std::string& name) {
  const std::string& path = file->path;
  if (file.is<manifest::HeaderFile>() || file.is<manifest::PlanFile>()) return path;
  if (file.is<manifest::TensorFile>() && path.starts_with("tests/"))
    return fmt::format("tests/{}{}", name, path.substr(path.find('/')));
  for (const char* kind : {"src", "obj"}) {
    const std::string folder = fmt::format("targets/{}/{}/", file->target.value_or(""), kind);
    if (!path.starts_with(folder)) continue;
    const std::string rest = path.substr(folder.size());
    if (rest == name + "_weights.c") return std::nullopt;
    return member_folder(*file->target, kind, name) +
           (rest == "Makefile" ? std::string(kMemberMakefile) : rest);
  }
  return fmt::format("members/{}/{}", name, path);
}

// A linked package's files stay where they are, unless its link made them.
Path kept_path(const File& file, const std::string& name) {
  const std::string& path = file->path;
  if (path == fmt::format("include/{}.h", name)) return std::nullopt;
  for (const char* kind : {"src", "obj"}) {
    const std::string folder = fmt::format("targets/{}/{}/", file->target.value_or(""), kind);
    if (path.starts_with(folder) && !path.starts_with(folder + "members/")) return std::nullopt;
  }
  return path;
}

// The names go into C as they are, and an input's extents into the registry.
void check_functions(const Member& member) {
  const auto check_extents = [&](const manifest::Function& function) {
    std::set<std::string_view> dimensions;
    for (const manifest::Dimension& dim : function.free_dims) {
      if (!dimensions.insert(dim.name).second)
        refuse_manifest(member.origin, fmt::format("two dimensions are called {}", quote(dim.name)));
    }
    for (const manifest::Port& port : function.inputs) {
      for (const manifest::Extent& extent : port.shape) {
        const auto* name = std::get_if<std::string>(&extent);
        if (name != nullptr && !dimensions.contains(*name))
          refuse_manifest(member.origin, fmt::format("the extent {} is no free dimension", quote(*name)));
      }
    }
  };
  const manifest::MemberPackage& record = member.record;
  if (c_identifier(record.name) != record.name)
    refuse_manifest(member.origin, fmt::format("its name {} is no C identifier", quote(record.name)));
  if (record.functions.empty()) refuse_manifest(member.origin, "it has no function");
  if (record.options.weights_section && !is_plain_word(*record.options.weights_section))
    refuse_manifest(member.origin, quote(*record.options.weights_section) + " is no section's name");
  for (const manifest::Function& function : record.functions) {
    if (c_word(function.symbol) != function.symbol || !function.symbol.starts_with(record.name + "_"))
      refuse_manifest(member.origin, fmt::format("{} is not one of its symbols", quote(function.symbol)));
    check_extents(function);
  }
  for (const manifest::Import& import : record.imports) check_extents(import.function);
}

class Gatherer {
 public:
  Gatherer(const PackageFile& package, std::span<const Machine> machines, Gathered& into)
      : package_(package), manifest_(package.manifest()), machines_(machines), into_(into) {}

  void add() {
    if (manifest_.members.empty()) {
      add_whole();
    } else {
      add_members();
    }
    for (const File& file : manifest_.files) {
      const auto is_its = [&](const Machine& machine) { return file->target == machine.target.name; };
      if (file->target && std::ranges::none_of(machines_, is_its)) continue;
      if (const Path path = new_path(file)) {
        into_.files.push_back({file, {package_.member(file->path).content}});
        into_.files.back().file->path = *path;
      }
    }
  }

 private:
  Path new_path(const File& file) const {
    if (is_replaced(file)) return std::nullopt;
    return manifest_.members.empty() ? moved_path(file, manifest_.name) : kept_path(file, manifest_.name);
  }

  std::string qualified(const std::string& function) const { return manifest_.name + "." + function; }

  void add_whole() {
    Member member{.record = {.name = manifest_.name,
                             .functions = manifest_.functions,
                             .imports = manifest_.imports,
                             .options = manifest_.options,
                             .tool = manifest_.tool,
                             .version = manifest_.version,
                             .description = manifest_.description,
                             .license = manifest_.license},
                  .origin = package_.origin()};
    for (const Machine& machine : machines_) {
      const manifest::Target& target = *manifest::find_target(manifest_, machine.target.name);
      member.record.targets.push_back(target);
      member.weights.push_back(package_.weights(target));
    }

    for (const manifest::TestVector& vector : manifest_.tests) add_test(vector);
    for (manifest::Source source : manifest_.sources) {
      source.function = qualified(source.function);
      into_.sources.push_back(std::move(source));
    }
    for (manifest::Internal internal : manifest_.internals) {
      internal.name = qualified(internal.name);
      for (std::string& user : internal.used_by) user = qualified(user);
      member.internals.push_back(std::move(internal));
    }
    into_.members.push_back(std::move(member));
  }

  void add_test(manifest::TestVector vector) {
    const auto move = [&](std::string& path) {
      const File* file = manifest::find_file(manifest_, path);
      const Path moved = file == nullptr ? std::nullopt : new_path(*file);
      if (!moved) refuse_manifest(package_.origin(), fmt::format("a test vector lacks {}", quote(path)));
      path = *moved;
    };
    vector.function = qualified(vector.function);
    for (manifest::TestInput& input : vector.inputs) {
      if (input.path) move(*input.path);
    }
    for (manifest::TestOutput& output : vector.outputs) move(output.path);
    into_.tests.push_back(std::move(vector));
  }

  void add_members() {
    for (const manifest::MemberPackage& record : manifest_.members) {
      Member member{.record = record, .origin = fmt::format("{} in {}", record.name, package_.origin())};
      member.record.targets.clear();
      for (const Machine& machine : machines_) add_member_target(record, machine.target.name, member);
      for (const manifest::Internal& internal : manifest_.internals) {
        if (internal.name.starts_with(record.name + ".")) member.internals.push_back(internal);
      }
      into_.members.push_back(std::move(member));
    }
    std::ranges::copy(manifest_.tests, std::back_inserter(into_.tests));
    std::ranges::copy(manifest_.sources, std::back_inserter(into_.sources));
  }

  void add_member_target(const manifest::MemberPackage& record, const std::string& name,
                         Member& member) const {
    const manifest::Target& whole = *manifest::find_target(manifest_, name);
    const manifest::Target* own = find_named(record.targets, name);
    const Bytes weights = package_.weights(whole);
    if (own == nullptr || own->weights.offset > whole.weights.size ||
        own->weights.size > whole.weights.size - own->weights.offset) {
      refuse_manifest(member.origin, fmt::format("it has no weights for {}", name));
    }
    member.weights.push_back(weights.slice(own->weights.offset, own->weights.size));
    for (manifest::TargetFunction& function : member.record.targets.emplace_back(*own).functions) {
      const auto* listed = find_named(whole.functions, record.name + "." + function.name);
      if (listed == nullptr)
        refuse_manifest(member.origin, fmt::format("its function {} is not listed", quote(function.name)));
      function.steps = listed->steps;
      function.schedules = listed->schedules;
    }
  }

  const PackageFile& package_;
  const manifest::Manifest& manifest_;
  std::span<const Machine> machines_;
  Gathered& into_;
};

// The linked package's name will be gone, and a later member may have a function of the same name.
void name_the_member(const Member& importer, const PackageFile& linked, manifest::Import& import) {
  const std::vector<manifest::Function>& functions = linked.manifest().functions;
  try {
    const std::string name =
        functions[choose_function(functions, import.function.name, linked.origin())].name;
    import.package = name.substr(0, name.find('.'));
    import.function.name = name.substr(name.find('.') + 1);
  } catch (const Error& error) {
    fail("{} imports {}, but {}", importer.origin, quote(qualified_name(import)), error.what());
  }
}

}  // namespace

Gathered gather(std::span<const PackageFile> packages, std::span<const Machine> machines) {
  Gathered gathered;
  for (const PackageFile& package : packages) Gatherer(package, machines, gathered).add();
  for (Member& member : gathered.members) {
    check_functions(member);
    for (manifest::Import& import : member.record.imports) {
      const auto linked = std::ranges::find_if(packages, [&](const PackageFile& package) {
        return package.manifest().name == import.package && !package.manifest().members.empty();
      });
      if (linked != packages.end()) name_the_member(member, *linked, import);
    }
  }
  return gathered;
}

std::string member_folder(std::string_view target, std::string_view kind, std::string_view member) {
  return fmt::format("targets/{}/{}/members/{}/", target, kind, member);
}

}  // namespace mlpk::link
