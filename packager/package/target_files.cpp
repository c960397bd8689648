#include "packager/package/target_files.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <numeric>

#include "formats/error.h"
#include "formats/sha256.h"
#include "formats/tensors/npy.h"
#include "packager/package/audit.h"
#include "packager/package/consumer_files.h"
#include "packager/toolchain/compiler.h"
#include "packager/toolchain/linker.h"
#include "packager/toolchain/object.h"

namespace mlpk::package {
namespace {

using Progress = std::function<void(const std::string&)>;

// Calls `work` with each of `indices`, in that order, from up to `jobs` threads. A failure stops the rest.
void run_in_parallel(const std::vector<size_t>& indices, int jobs, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    try {
      for (size_t i = next++; i < indices.size(); i = next++) work(indices[i]);
    } catch (...) {
      next = indices.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min<size_t>(jobs, indices.size()); ++i) {
    helpers.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

// The objects are in the order of their sources, whichever thread made them.
std::vector<toolchain::Object> compile_sources(const TargetSources& from,
                                               const std::vector<emit::SourceFile>& sources, int jobs,
                                               const Progress& progress) {
  toolchain::FileTree tree;
  for (const emit::SourceFile& header : from.headers) tree["include/" + header.name] = Bytes(header.text);
  std::vector<const emit::SourceFile*> units;
  for (const emit::SourceFile& source : sources) {
    if (!tree.emplace("src/" + source.name, Bytes(source.text)).second)
      bug("two sources are called {}", source.name);
    if (source.name.ends_with(".c")) units.push_back(&source);
  }

  // With the longest first, the threads finish close together.
  std::vector<size_t> order(units.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return units[i]->text.size(); });

  std::vector<toolchain::Object> objects(units.size());
  std::mutex mutex;
  size_t started = 0;
  run_in_parallel(order, jobs, [&](size_t i) {
    {
      const std::scoped_lock lock(mutex);
      progress(fmt::format("compiling for {}: file {} of {}", from.target.name, ++started, units.size()));
    }
    std::vector<std::string> flags = units[i]->flags;
    flags.emplace_back("-Iinclude");
    objects[i] = {path_stem(units[i]->name) + ".o",
                  toolchain::compile_c(tree, "src/" + units[i]->name, from.target.triple, flags)};
  });
  return objects;
}

Chunks weight_chunks(const emit::Weights& weights) {
  Chunks chunks;
  int64_t end = 0;
  const auto pad_to = [&](int64_t offset) {
    MLPK_ASSERT(offset >= end);
    if (offset > end) chunks.push_back(Bytes::zeros(offset - end));
  };
  for (const emit::Weights::Piece& piece : weights.pieces) {
    pad_to(piece.offset);
    chunks.push_back(bytes_of(piece.data));
    end = piece.offset + piece.data.byte_count();
  }
  pad_to(weights.size);
  return chunks;
}

void record_stack(const std::vector<Bytes>& objects, const manifest::Manifest& manifest,
                  manifest::Target& target) {
  const std::map<std::string, int64_t> bounds = toolchain::stack_bounds(objects);
  for (size_t i = 0; i < manifest.functions.size(); ++i) {
    const auto bound = bounds.find(manifest.functions[i].symbol);
    if (bound == bounds.end()) bug("no object defines {}", manifest.functions[i].symbol);
    target.functions[i].stack_bytes = bound->second;
  }
}

}  // namespace

void add_target(const TargetSources& from, int jobs, const Progress& progress, Contents& contents) {
  const std::string& name = contents.manifest.name;
  const std::string folder = fmt::format("targets/{}/", from.target.name);
  manifest::Target target = from.interface.manifest;

  std::vector<emit::SourceFile> sources = from.interface.sources;
  sources.insert(sources.end(), from.code.sources.begin(), from.code.sources.end());
  for (const emit::SourceFile& source : sources) {
    contents.items.push_back(
        make_item<manifest::SourceFile>(folder + "src/" + source.name, {Bytes(source.text)}, target.name));
  }

  std::vector<toolchain::Object> objects = compile_sources(from, sources, jobs, progress);
  std::vector<Bytes> code;
  for (const toolchain::Object& object : objects) {
    code.push_back(object.bytes);
    contents.items.push_back(
        make_item<manifest::ObjectFile>(folder + "obj/" + object.name, {object.bytes}, target.name));
  }

  const std::string weights_symbol = name + "_weights";
  objects.push_back({weights_symbol + ".o", toolchain::compile_placeholder(
                                                weights_symbol, from.target.alignment, from.target.triple)});
  const Audit found = audit(objects, name, target);
  if (!found.violations.empty())
    bug("the code for {} breaks the rules for symbols{}", target.name, found.violations);
  contents.manifest.symbols.insert(contents.manifest.symbols.end(), found.symbols.begin(),
                                   found.symbols.end());
  target.code_bytes = found.code_bytes;
  record_stack(code, contents.manifest, target);

  const std::vector<std::string> without_weights = {
      fmt::format("--defsym={}={}_descriptor", weights_symbol, name)};
  contents.items.push_back(make_item<manifest::LoadableFile>(
      folder + "code.so", {toolchain::link_shared(code, without_weights)}, target.name));

  const Chunks weights = weight_chunks(from.code.weights);
  target.weights = {.path = fmt::format("{}lib{}.a", folder, name),
                    .size = from.code.weights.size,
                    .sha256 = sha256(weights)};
  contents.libraries.push_back({.head = toolchain::LibraryHead(objects, weights_symbol, target.weights.size),
                                .weights = weights,
                                .makefile = makefile(name, target, from.target.alignment, sources)});
  contents.manifest.targets.push_back(std::move(target));
}

Bytes link_shared_library(const PackageFile& package, const manifest::Target& target) {
  const std::vector<std::string> flags = {fmt::format("-soname=lib{}.so", package.manifest().name)};
  return toolchain::link_shared({&package.member(target.weights.path).content, 1}, flags);
}

}  // namespace mlpk::package
