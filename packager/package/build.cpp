//   program -> C for each target -> interface -> objects and libraries -> manifest -> archive
//                  ^--- a smaller arena, while --max-ram is missed ---'
//
// The interpreter computes the test vectors meanwhile, on another thread.
#include "packager/package/build.h"

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/paging.h"
#include "formats/base/suggest.h"
#include "formats/package/footprint.h"
#include "packager/check/test_vectors.h"
#include "packager/eval/interpreter.h"
#include "packager/interface/interface.h"
#include "packager/package/library.h"
#include "packager/package/narrow.h"
#include "packager/package/target_files.h"
#include "packager/package/users_c.h"
#include "packager/toolchain/compiler.h"

namespace mlpk::package {
namespace {

// The interpreter cannot run the user's C or an import, so there the user's files must have the outputs too.
check::TestVectors test_vectors_of(const ir::Function& function, const std::vector<check::Example>& examples,
                                   size_t index, const compose::Program& program,
                                   const BuildRequest& request) {
  if (function.is_opaque && examples.empty()) return {};
  const ir::Graph* original = nullptr;
  for (const ir::FunctionPtr& other : program.original.functions) {
    if (other->convention == ir::Convention::Typed && other->name == function.name && !function.is_opaque)
      original = other->graph.get();
  }
  return check::make_test_vectors(function.name, *function.graph, examples, fmt::format("tests/{}", index),
                                  request.test_tolerance, request.compile.model_bytes, original);
}

// The user's files are read at once, so that a mistake in one is reported before the long work. The
// interpreter then runs beside that work.
std::future<std::vector<check::TestVectors>> start_test_vectors(const compose::Program& program,
                                                                const BuildRequest& request) {
  std::vector<std::pair<ir::FunctionPtr, std::vector<check::Example>>> work;
  for (const ir::FunctionPtr& function : program.public_functions()) {
    if (!request.options.vectors) break;
    std::vector<check::Example>& examples = work.emplace_back(function, std::vector<check::Example>()).second;
    if (!program.test_vectors.contains(function->name)) continue;
    for (const std::string& path : program.test_vectors.at(function->name)) {
      const check::Example& example = examples.emplace_back(check::read_example(path, function->signature()));
      if (function->is_opaque && std::ranges::count(example.outputs, std::optional<Tensor>()) > 0) {
        fail(
            "the test vector {} must hold every output of {} too\n  that function calls C or an import, "
            "which only the package can run",
            path, quote(function->name));
      }
    }
  }
  const auto make_all = [&program, &request, work = std::move(work)] {
    std::vector<check::TestVectors> all;
    for (const auto& [function, examples] : work)
      all.push_back(test_vectors_of(*function, examples, all.size(), program, request));
    return all;
  };
  return std::async(request.jobs > 1 ? std::launch::async : std::launch::deferred, make_all);
}

bool copies_many_weights(const compose::Program& program) {
  int64_t bytes = 0;
  for (const ir::FunctionPtr& function : program.module.functions) {
    if (function->has_body()) bytes += eval::copied_constant_bytes(*function->graph);
  }
  return bytes > program.model_bytes / 16;
}

int64_t largest_arena(const emit::TargetCode& code) {
  int64_t bytes = 0;
  for (const lower::FunctionCode& function : code.functions) bytes = std::max(bytes, function.arena_bytes);
  return bytes;
}

// What lasts from one attempt to fit --max-ram to the next.
struct Attempts {
  std::set<std::string> noted;
  std::map<std::string, int64_t> arena_bytes;  // by target: what the strips aim for
};

std::vector<emit::TargetCode> generate_code(const compose::Program& program, const BuildRequest& request,
                                            Attempts& attempts) {
  const Notes note_once = [&](const std::string& text) {
    if (attempts.noted.insert(text).second) request.note(text);
  };
  std::vector<emit::TargetCode> code;
  for (const target::Target& target : request.targets) {
    request.progress("generating code for " + target.name);
    CompileOptions options = request.compile;
    options.unused_schedule = [&](const std::string& text) {
      fail(
          "--schedule {} fits no kernel for {}\n  --dump-ir lists each kernel's nodes, and the algorithms "
          "that can compute it",
          quote(text), target.name);
    };
    if (attempts.arena_bytes.contains(target.name))
      options.most_arena_bytes = attempts.arena_bytes.at(target.name);
    code.push_back(compile(program.module, target, options));
    add_users_c(program.c_modules, request.compile.prefix, target, note_once, code.back());
  }
  return code;
}

void describe(const compose::Program& program, const BuildRequest& request, manifest::Manifest& manifest) {
  manifest.version = request.version;
  manifest.description = request.description;
  manifest.license = request.license;
  manifest.internals = program.internals;
  manifest.sources = program.sources;
  manifest.calibration = program.calibration;
  manifest.options = request.options;
  manifest.tool = {.version = MLPK_VERSION, .llvm_version = toolchain::llvm_version()};
}

void add_test_vectors(const BuildRequest& request, std::future<std::vector<check::TestVectors>> pending,
                      Contents& contents) {
  request.progress("computing test vectors");
  const std::vector<check::TestVectors> all = pending.get();
  for (size_t i = 0; i < all.size(); ++i) {
    const check::TestVectors& made = all[i];
    contents.manifest.tests.insert(contents.manifest.tests.end(), made.vectors.begin(), made.vectors.end());
    for (const auto& [path, content] : made.files)
      contents.items.push_back(make_item<manifest::TensorFile>(path, content));
    report_errors(contents.manifest.functions[i].name, made, request);
    if (!made.why_none) continue;
    request.note(
        fmt::format("{} has no test vectors, since no valid input could be made up: {}\n  give one with "
                    "--test-vector FILE",
                    quote(contents.manifest.functions[i].name), *made.why_none));
  }
}

// The stack is known only once the code is compiled, and the arena only once it is laid out. So a target that
// does not fit aims lower by what it lacks, and nothing is given for another attempt.
std::optional<Contents> compile_targets(const compose::Program& program, const BuildRequest& request,
                                        Attempts& attempts) {
  const std::vector<emit::TargetCode> code = generate_code(program, request, attempts);
  const interface::Interface interface = interface::emit_interface(
      request.compile.prefix, request.targets, code, request.options, program.internals, program.beside);
  Contents contents{.manifest = {.name = request.compile.prefix,
                                 .functions = interface.functions,
                                 .imports = interface.imports}};
  add_text_files<manifest::HeaderFile>("include/", interface.headers, contents);
  for (size_t i = 0; i < code.size(); ++i) {
    const std::string& name = request.targets[i].name;
    const Limits limits = request.limits_of(name);
    const auto aim_lower = [&](int64_t excess) {
      const int64_t arena = largest_arena(code[i]);
      const int64_t aim = attempts.arena_bytes.try_emplace(name, arena).first->second;
      if (aim <= 0 || arena == 0) return false;
      // An aim that the strips have missed, or that has changed too little, goes down faster.
      attempts.arena_bytes[name] = std::max<int64_t>(
          std::min({arena - excess, aim - aim / 16, aim - 1}) - std::max<int64_t>(arena - aim, 0), 0);
      return true;
    };
    const int64_t workspace = footprint(interface.targets[i].manifest).workspace;
    if (limits.ram && workspace > *limits.ram && aim_lower(workspace - *limits.ram)) return std::nullopt;
    try {
      add_target(request, request.targets[i], code[i], interface.targets[i], contents);
    } catch (const OverLimits& error) {
      if (error.ram_excess == 0 || !aim_lower(error.ram_excess)) throw;
      return std::nullopt;
    }
  }
  return contents;
}

}  // namespace

manifest::Manifest build(const compose::Program& program, const BuildRequest& request, OutputFile& file) {
  auto test_vectors = start_test_vectors(program, request);
  // The interpreter may hold a copy of the weights, and packing makes another. The disk is slower than
  // waiting.
  if (std::cmp_greater(program.model_bytes, kLeastHeap / 2) && copies_many_weights(program))
    test_vectors.wait();
  Attempts attempts;
  std::optional<Contents> compiled;
  while (!compiled) compiled = compile_targets(program, request, attempts);
  Contents& contents = *compiled;
  describe(program, request, contents.manifest);
  add_shared_files(contents);
  add_test_vectors(request, std::move(test_vectors), contents);

  request.progress("writing the package");
  return write_package(std::move(contents), file);
}

}  // namespace mlpk::package
