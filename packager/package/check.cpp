#include "packager/package/check.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/test_vector.h"
#include "packager/check/check.h"
#include "packager/check/host_code.h"
#include "packager/check/test_vectors.h"

namespace mlpk::package {
namespace {

using check::Departure;

constexpr Tolerance kNodeTolerance = {.absolute = 1e-7, .share = 1e-3};

std::string target_text(const target::Target& target) {
  std::vector<std::string> native;
  std::vector<std::string> plain;
  for (const target::Variant& variant : target.variants)
    (check::runs_natively(target, variant) ? native : plain).push_back(variant.name);
  const std::string host = target::default_target().triple;
  std::vector<std::string> parts;
  if (!native.empty())
    parts.push_back(fmt::format("{} run on this CPU{}", joined(native),
                                target.triple == host ? "" : ", compiled for Linux"));
  if (!plain.empty())
    parts.push_back(
        fmt::format("{} run as plain C on this CPU, not as the target's machine code", joined(plain)));
  return fmt::format("{}: {}\n", target.name, joined(parts, "; "));
}

std::string_view explanation(Departure::Cause cause) {
  switch (cause) {
    case Departure::Cause::Wrong: return "the interpreter gives another result on the same operands";
    case Departure::Cause::Rounding:
      return "rounding errors grow past the tolerance here, as when large terms cancel";
    case Departure::Cause::Boundary:
      return "an operand lies on a boundary, where its last bits decide the result";
    case Departure::Cause::Fusion: return "it shows only where the nodes are compiled together";
  }
  bug("a departure has no cause");
}

std::string departure_text(const Departure& departure, size_t calls) {
  std::string text =
      departure.node.empty() ? "a place with no name in the model" : "node " + quote(departure.node);
  if (!departure.place.empty()) text += ", " + departure.place;
  text += fmt::format(", on {} ({})", departure.target, departure.variant);
  if (calls > 1) text += fmt::format(", in call {}", departure.call + 1);
  const auto line = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) text += fmt::format("\n  {:<8}{}", label, value);
  };
  line("result", departure.detail);
  line("cause", explanation(departure.cause));
  line("kernel", joined(departure.kernels));
  line("output", departure.output.empty() ? "none shows a difference on these inputs" : departure.output);
  if (!departure.cure.empty()) line("try", "--disable-pass " + departure.cure);
  return text + "\n";
}

// What the interpreter lacks, among all that the function calls.
std::string opaque_callees(const ir::FunctionPtr& function) {
  std::vector<std::string> names;
  for (const ir::FunctionPtr& callee : ir::module_of({function}).functions) {
    if (!callee->has_body())
      names.push_back(
          fmt::format("{} {}", callee->convention == ir::Convention::Packed ? "the import" : "the C function",
                      quote(full_name(*callee))));
  }
  return joined(names);
}

// Expected outputs in the user's files are for `verify`.
check::TestVectors calls_of(const ir::Function& function, const compose::Program& program,
                            const BuildRequest& request) {
  std::vector<check::Example> examples;
  if (const auto paths = program.test_vectors.find(function.name); paths != program.test_vectors.end()) {
    for (const std::string& path : paths->second) {
      examples.push_back(check::read_example(path, function.signature()));
      std::ranges::fill(examples.back().outputs, std::nullopt);
    }
  }
  return check::make_test_vectors(function.name, *function.graph, examples, "", request.test_tolerance,
                                  request.compile.model_bytes);
}

void check_function(const ir::FunctionPtr& function, const compose::Program& program,
                    const BuildRequest& request, CheckSummary& summary) {
  const std::string name = printable(function->name);
  if (function->is_opaque) {
    summary.text +=
        fmt::format("{}: skipped, as the interpreter cannot run {}\n", name, opaque_callees(function));
    return;
  }
  request.progress("checking " + name);
  const check::TestVectors made = calls_of(*function, program, request);
  if (made.why_none) {
    summary.text +=
        fmt::format("{}: skipped, as no valid input could be made up: {}\n", name, printable(*made.why_none));
    return;
  }
  check::Settings settings{
      .targets = request.targets,
      .compile = request.compile,
      .nodes = request.test_tolerance ? tolerance_from(made.vectors[0].tolerance) : kNodeTolerance,
      .outputs = tolerance_from(made.vectors[0].tolerance),
      .jobs = request.jobs};
  settings.compile.dump = nullptr;
  const check::Verdict verdict = check::check_graph(*function->graph, made.calls, settings);
  ++summary.checked;
  if (verdict.departure) {
    summary.departing.push_back(function->name);
    summary.text +=
        fmt::format("{}: departs at {}", name, departure_text(*verdict.departure, made.calls.size()));
    return;
  }
  const bool is_seeded = made.vectors[0].origin == manifest::VectorOrigin::Seeded;
  summary.text += fmt::format("{}: agrees with the interpreter at {}, in {} on {} inputs\n", name,
                              counted(verdict.nodes, "node"), counted(made.calls.size(), "call"),
                              is_seeded ? "seeded" : "the given");
  for (const Departure& tie : verdict.ties)
    summary.text += fmt::format("{}: has a tie at {}", name, departure_text(tie, made.calls.size()));
}

}  // namespace

CheckSummary check_program(const compose::Program& program, const BuildRequest& request) {
  CheckSummary summary;
  for (const target::Target& target : request.targets) summary.text += target_text(target);
  for (const ir::FunctionPtr& function : program.module.functions) {
    if (function->has_body()) check_function(function, program, request, summary);
  }
  return summary;
}

}  // namespace mlpk::package
