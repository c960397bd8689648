#include "packager/package/build.h"

#include <algorithm>
#include <future>

#include "formats/error.h"
#include "formats/sha256.h"
#include "formats/suggest.h"
#include "formats/tensors/npy.h"
#include "packager/emit/interface.h"
#include "packager/emit/rust.h"
#include "packager/package/consumer_files.h"
#include "packager/package/target_files.h"
#include "packager/package/test_vectors.h"
#include "packager/toolchain/compiler.h"

namespace mlpk::package {
namespace {

using Models = std::vector<import::Model>;

Models import_models(const BuildRequest& request) {
  request.progress("reading the model");
  std::vector<std::string> paths;
  for (const ModelFile& model : request.models) paths.push_back(model.path);
  return import::import_models(paths, request.import);
}

// For a file with several signatures, each of the user's vectors is KEY=FILE.
std::vector<std::string> vectors_for(const import::Model& model, const std::vector<std::string>& given,
                                     const Models& models) {
  std::vector<std::string> own;
  for (const std::string& text : given) {
    const auto is_named = [&](const import::Model& other) {
      return other.path == model.path && text.starts_with(other.signature + "=");
    };
    if (std::ranges::none_of(models, is_named)) {
      fail("{} has several signatures, so --test-vector takes SIGNATURE=FILE, but has {}", model.path,
           quote(text));
    }
    if (is_named(model)) own.push_back(text.substr(model.signature.size() + 1));
  }
  return own;
}

// A file with several signatures gives a function for each, named by its key. Among other files, the keys
// follow the file's own name.
std::vector<ModelFile> functions_of(const std::vector<ModelFile>& files, const Models& models) {
  std::vector<ModelFile> functions;
  for (const import::Model& model : models) {
    ModelFile function = *std::ranges::find(files, model.path, &ModelFile::path);
    if (!model.signature.empty()) {
      function.function = files.size() == 1 ? model.signature : function.function + "_" + model.signature;
      function.test_vectors = vectors_for(model, function.test_vectors, models);
    }
    if (std::ranges::count(functions, function.function, &ModelFile::function) > 0) {
      fail("two models or signatures would give the function {}", quote(function.function));
    }
    functions.push_back(std::move(function));
  }
  return functions;
}

// The user's files are read at once, so that a mistake in one is reported before the long work. The
// interpreter then runs beside that work.
std::future<std::vector<TestVectors>> start_test_vectors(const BuildRequest& request, const Models& models) {
  std::vector<std::vector<Example>> examples(request.options.vectors ? models.size() : 0);
  for (size_t i = 0; i < examples.size(); ++i) {
    for (const std::string& path : request.models[i].test_vectors) {
      examples[i].push_back(read_example(path, models[i].graph.signature));
    }
  }
  const auto make_all = [&request, &models, examples = std::move(examples)] {
    std::vector<TestVectors> all;
    for (size_t i = 0; i < examples.size(); ++i) {
      all.push_back(make_test_vectors(request.models[i].function, models[i].graph, examples[i],
                                      fmt::format("tests/{}", i), request.test_tolerance));
    }
    return all;
  };
  return std::async(request.jobs > 1 ? std::launch::async : std::launch::deferred, make_all);
}

std::vector<emit::TargetCode> generate_code(const BuildRequest& request, const Models& models) {
  std::vector<SourceFunction> functions;
  for (size_t i = 0; i < models.size(); ++i)
    functions.push_back({request.models[i].function, &models[i].graph});
  std::vector<emit::TargetCode> code;
  for (const target::Target& target : request.targets) {
    request.progress("generating code for " + target.name);
    code.push_back(compile(functions, target, request.compile));
  }
  return code;
}

emit::Interface generate_interface(const BuildRequest& request, const std::vector<emit::TargetCode>& code) {
  std::vector<emit::CompiledTarget> targets;
  for (size_t i = 0; i < code.size(); ++i) targets.push_back({&request.targets[i], &code[i]});
  return emit::emit_interface(request.compile.prefix, targets, request.options.preprocessing);
}

manifest::Source describe_source(const ModelFile& file, const import::Model& model,
                                 const import::Options& options) {
  manifest::Source source{.function = file.function,
                          .size = static_cast<int64_t>(model.file.size()),
                          .sha256 = sha256(model.file)};
  for (const std::string& path : model.external_files) source.external.push_back(sha256(map_file(path)));
  for (const auto& [name, tensor] : options.constants) source.constants[name] = sha256(write_npy(tensor));
  return source;
}

void add_provenance(const BuildRequest& request, const Models& models, manifest::Manifest& manifest) {
  for (size_t i = 0; i < models.size(); ++i) {
    manifest.sources.push_back(describe_source(request.models[i], models[i], request.import));
  }
  manifest.options = request.options;
  manifest.tool = {.version = MLPK_VERSION, .llvm_version = toolchain::llvm_version()};
}

template <class Kind>
void add_text_files(const std::string& folder, const std::vector<emit::SourceFile>& files,
                    Contents& contents) {
  for (const emit::SourceFile& file : files) {
    contents.items.push_back(make_item<Kind>(folder + file.name, {Bytes(file.text)}));
  }
}

void add_test_vectors(const BuildRequest& request, std::future<std::vector<TestVectors>> pending,
                      Contents& contents) {
  request.progress("computing test vectors");
  const std::vector<TestVectors> all = pending.get();
  for (size_t i = 0; i < all.size(); ++i) {
    const TestVectors& made = all[i];
    contents.manifest.tests.insert(contents.manifest.tests.end(), made.vectors.begin(), made.vectors.end());
    contents.items.insert(contents.items.end(), made.files.begin(), made.files.end());
    if (!made.why_none || !request.import.note) continue;
    request.import.note(
        fmt::format("{} has no test vectors, since no valid input could be made up: {}\n  give one with "
                    "--test-vector FILE",
                    quote(request.models[i].function), *made.why_none));
  }
}

}  // namespace

manifest::Manifest build(BuildRequest request, OutputFile& file) {
  const Models models = import_models(request);
  request.models = functions_of(request.models, models);
  auto test_vectors = start_test_vectors(request, models);
  const std::vector<emit::TargetCode> code = generate_code(request, models);
  const emit::Interface interface = generate_interface(request, code);

  Contents contents{.manifest = {.name = request.compile.prefix, .functions = interface.functions}};
  add_text_files<manifest::HeaderFile>("include/", interface.headers, contents);
  for (size_t i = 0; i < code.size(); ++i) {
    const auto limits = request.limits.find(request.targets[i].name);
    add_target({request.targets[i], code[i], interface.targets[i], interface.headers,
                request.options.weights_section.value_or(""),
                limits == request.limits.end() ? Limits{} : limits->second},
               request.jobs, request.progress, contents);
  }
  for (Item& item : discovery_files(contents.manifest)) contents.items.push_back(std::move(item));
  add_text_files<manifest::ExtraFile>("extras/", interface.extras, contents);
  if (std::ranges::count(request.options.bindings, spec::Binding::Rust) > 0) {
    add_text_files<manifest::BindingFile>("bindings/rust/", emit::rust_crate(contents.manifest), contents);
  }
  add_provenance(request, models, contents.manifest);
  add_test_vectors(request, std::move(test_vectors), contents);

  request.progress("writing the package");
  return write_package(std::move(contents), file);
}

}  // namespace mlpk::package
