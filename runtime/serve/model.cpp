#include "runtime/serve/model.h"

#include <algorithm>
#include <map>

#include "formats/base/suggest.h"
#include "formats/package/imports.h"
#include "formats/package/strings.h"
#include "runtime/loader/c_api.h"
#include "runtime/serve/reply.h"

namespace mlpk::serve {
namespace {

int is_past_deadline(void* /*unused*/) { return std::chrono::steady_clock::now() > call_deadline ? 1 : 0; }

manifest::Manifest manifest_of(const Package& package, const std::string& path) {
  const PackageFile* file = package.get()->open->file();
  if (file == nullptr)
    fail("{} is a library, and not a package\n  serve the package that it was extracted from", path);
  return file->manifest();
}

// What a function of a linked package calls in other members, by position among the package's functions.
std::vector<size_t> linked_callees(const manifest::Manifest& manifest, const std::string& name,
                                   const std::string& path) {
  std::vector<size_t> callees;
  for (const manifest::MemberPackage& member : manifest.members) {
    for (const manifest::Function& function : member.functions) {
      if (member.name + "." + function.name != name) continue;
      for (const int64_t position : function.imports) {
        callees.push_back(manifest::choose_function(
            manifest.functions, manifest::qualified_name(member.imports[position]), path));
      }
    }
  }
  return callees;
}

// A function that calls a stateful one of another member lists no state itself, and yet depends on earlier
// calls.
bool keeps_state(const manifest::Manifest& manifest, size_t index, const std::string& path) {
  std::vector<size_t> reached = {index};
  for (size_t next = 0; next < reached.size(); ++next) {
    const manifest::Function& function = manifest.functions[reached[next]];
    if (!function.states.empty() || function.converses) return true;
    for (const size_t callee : linked_callees(manifest, function.name, path)) {
      if (std::ranges::count(reached, callee) == 0) reached.push_back(callee);
    }
  }
  return false;
}

void add_models(const PackageSource& source, const char* public_key, uint32_t threads,
                std::vector<Model>& models) {
  const Package package(source.path, {.public_key = public_key});
  const manifest::Manifest manifest = manifest_of(package, source.path);
  require_no_imports(manifest, source.path);
  const auto runners = std::make_shared<RunnerPool>(package, threads);
  const std::string variant = runners->take()->variant();

  const std::string prefix = source.name.value_or(manifest.name);
  for (size_t i = 0; i < manifest.functions.size(); ++i) {
    // A sequence belongs to one model, so the pieces of a reply could not find each other.
    if (manifest.functions[i].converses && manifest.functions[i].beside) continue;
    Model model = {.name = prefix + "." + manifest.functions[i].name,
                   .version = manifest.version.value_or("1"),
                   .variant = variant,
                   .function = without_text_bytes(manifest.functions[i]),
                   .whole = manifest.functions[i],
                   .stateful = keeps_state(manifest, i, source.path),
                   .runners = runners};
    if (main_function(manifest.functions) == i)
      model.other_names.push_back(std::exchange(model.name, prefix));
    if (std::ranges::count(models, model.name, &Model::name) > 0) {
      fail("{} would be a second model named {}\n  give it another name, as in other={}", source.path,
           quote(model.name), source.path);
    }
    models.push_back(std::move(model));
  }
}

// A further name must mean one model.
void settle_other_names(std::vector<Model>& models) {
  std::map<std::string, int> uses;
  for (Model& model : models) {
    if (model.function.name != model.name) model.other_names.push_back(model.function.name);
    ++uses[model.name];
    for (const std::string& name : model.other_names) ++uses[name];
  }
  for (Model& model : models)
    std::erase_if(model.other_names, [&](const std::string& name) { return uses[name] > 1; });
}

}  // namespace

void RunnerPool::GiveBack::operator()(Runner* runner) const {
  const std::scoped_lock lock(pool->mutex_);
  pool->idle_.emplace_back(runner);
}

RunnerPool::Lease RunnerPool::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(made_ + 1);  // so that giving back cannot fail
    idle_.push_back(std::make_unique<Runner>(
        package_, mlpk_options{.threads = threads_, .should_stop = is_past_deadline, .seed = made_}));
    ++made_;
  }
  Lease lease(idle_.back().release(), {this});
  idle_.pop_back();
  return lease;
}

void require_no_imports(const manifest::Manifest& manifest, const std::string& path) {
  if (manifest.imports.empty()) return;
  const auto names = mapped<std::string>(manifest.imports, manifest::qualified_name);
  fail(
      "{} cannot be served as it is, because it imports from other packages{}\n"
      "  join them first: mlpack link {} {}.mlpk -o linked.mlpk",
      path, list_line("imports", names), path, printable(manifest.imports[0].package));
}

std::vector<Model> load_models(const std::vector<PackageSource>& sources, const char* public_key,
                               uint32_t threads) {
  std::vector<Model> models;
  for (const PackageSource& source : sources) add_models(source, public_key, threads, models);
  settle_other_names(models);
  return models;
}

const Model& find_model(const std::vector<Model>& models, const std::string& name) {
  for (const Model& model : models) {
    if (model.name == name || std::ranges::count(model.other_names, name) > 0) return model;
  }
  const std::vector<std::string> names = names_of(models);
  refuse(Status::NotFound, "there is no model {}{}", quote(name), suggest_and_list(name, names, "models"));
}

}  // namespace mlpk::serve
