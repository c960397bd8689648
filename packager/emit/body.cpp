#include "packager/emit/body.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "formats/base/lists.h"
#include "formats/base/suggest.h"
#include "packager/emit/builtins.h"
#include "packager/emit/invoke.h"
#include "packager/emit/kernel_files.h"
#include "packager/emit/part_files.h"
#include "packager/emit/prelude.h"
#include "packager/plan/bands.h"

namespace mlpk::emit {
namespace {

using plan::Buffer;
using plan::View;

// C compilers take more than linear time in a function's length, so a list of more steps than this is cut
// into parts, each a function.
constexpr int64_t kLongestList = 256;
constexpr int64_t kPartSteps = 64;

// With the steps inside them.
int64_t length(std::span<const plan::Step> steps) {
  int64_t sum = std::ssize(steps);
  for (const plan::Step& step : steps) {
    if (const auto* loop = std::get_if<plan::Loop>(&step.action)) sum += length(loop->body);
    if (const auto* branch = std::get_if<plan::Branch>(&step.action))
      sum += length(branch->then_steps) + length(branch->else_steps);
  }
  return sum;
}

class BodyWriter {
 public:
  BodyWriter(const lower::Program& program, const lower::Function& function, Places& places,
             PartFiles& part_files)
      : program_(program),
        lowered_(function),
        plan_(function.plan),
        function_(function.summary),
        places_(places),
        part_files_(part_files) {}

  std::string write(std::string_view linkage) {
    write(plan_.steps);
    std::string text = strips_;
    for (size_t i = 0; i < parts_.size(); ++i)
      text += "\n" + define("MLPK_OUT_OF_LINE", part_name(i), parts_[i]);
    return fmt::format("{}\n/* {} */\n{}", text, c_comment_text(function_.name),
                       define(linkage, function_.body, current_));
  }

 private:
  // The inside of a C function.
  struct Statements {
    std::string text;
    size_t depth = 0;
    bool uses_table = false;  // of kernels
    bool calls_functions = false;
    KernelNames kernels;
  };

  std::string define(std::string_view linkage, const std::string& name, const Statements& statements) const {
    const std::string locals =
        statements.uses_table ? fmt::format(
                                    "  mlpk_kernel* const* const kernels = kernel_table[frame->variant];\n"
                                    "  const int64_t scratch_bytes = {};\n",
                                    function_.scratch_bytes)
                              : "  (void)frame;\n";
    return fmt::format("{} int {}(const mlpk_frame* frame) {{\n{}{}  return MLPK_OK;\n}}\n", linkage, name,
                       locals, statements.text);
  }

  std::string part_name(size_t number) const {
    return fmt::format("mlpk_part_{}_of_{}", number, function_.body);
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... arguments) {
    current_.text +=
        std::string(2 * current_.depth, ' ') + fmt::format(format, std::forward<Args>(arguments)...) + "\n";
  }

  std::string size(const ir::Dim& dim) { return places_.size(dim); }

  std::string address(const lower::Weight& weight) {
    return places_.of(Places::Kind::Weight, weight.name, weight.offset);
  }

  std::string start_of(int index) {
    const Buffer& buffer = plan_.buffers[index];
    switch (buffer.kind) {
      case Buffer::Kind::Input:
        return places_.of(Places::Kind::Input, function_.signature.inputs[buffer.position].name,
                          buffer.position);
      case Buffer::Kind::Output:
        return places_.of(Places::Kind::Output, function_.signature.outputs[buffer.position].name,
                          buffer.position);
      case Buffer::Kind::Constant: return address(lowered_.constants.at(index));
      case Buffer::Kind::Band: return bands_.at(index) + ".origin";
      case Buffer::Kind::Arena: break;
    }
    const auto name = lowered_.tensors.find(index);
    return places_.of(Places::Kind::Tensor, name != lowered_.tensors.end() ? name->second : "",
                      buffer.position);
  }

  // A pointer to bytes.
  std::string address(const View& view) {
    std::string base = start_of(view.buffer);
    const ir::Dim offset = view.offset * byte_size(plan_.buffers[view.buffer].dtype);
    if (offset == 0) return base;
    return offset.is_constant() ? fmt::format("{} + {}", base, size(offset))
                                : fmt::format("{} + ({})", base, size(offset));
  }

  std::string scalar(const plan::Scalar& value) {
    const View* view = std::get_if<View>(&value);
    if (view == nullptr) return size(std::get<ir::Dim>(value));
    return fmt::format("*(const {}*)({})", info(plan_.buffers[view->buffer].dtype).c_type, address(*view));
  }

  void write(const plan::Steps& steps) {
    if (length(steps) <= kLongestList) {
      write_each(steps);
      return;
    }
    for (std::span rest(steps); !rest.empty();) {
      size_t count = 0;
      for (int64_t sum = 0; count < rest.size() && sum < kPartSteps; ++count)
        sum += length({&rest[count], 1});
      Statements outer = std::exchange(current_, {});
      write_each(rest.first(count));
      add_part(std::exchange(current_, std::move(outer)));
      rest = rest.subspan(count);
    }
  }

  void add_part(Statements part) {
    current_.calls_functions = true;
    if (part.uses_table && !part.calls_functions) {
      current_.uses_table = true;
      line("  MLPK_TRY({});", part_files_.add(part.text, part.kernels));
    } else {
      line("  MLPK_TRY({}(frame));", part_name(parts_.size()));
      parts_.push_back(std::move(part));
    }
  }

  void write_each(std::span<const plan::Step> steps) {
    ++current_.depth;
    for (const plan::Step& step : steps) std::visit([&](const auto& action) { write(action); }, step.action);
    --current_.depth;
  }

  // A small processor has no room for the words.
  std::string misfit(const ir::Node& node, const std::string& text) const {
    constexpr size_t kLongestText = 400;
    if (is_small(*program_.target)) return "NULL";
    const std::string whole =
        node.origin.empty() ? text : fmt::format("node {}: {}", quote(node.origin), text);
    return c_string(whole.substr(0, kLongestText));
  }

  void write(const plan::Require& step) {
    const auto& [first, second, exact, what] = *step.node->as<ir::Require>();
    line("if ({0} {1} {2})", size(first), exact ? "!=" : ">", size(second));
    line("  return mlpk_refuse(frame, MLPK_ERROR_SHAPE, {}, {}, {});",
         misfit(*step.node, what + (exact ? " must be equal" : " do not fit")), size(first), size(second));
  }

  void write(const plan::Bind& bind) {
    const auto& [symbol, value] = *bind.node->as<ir::Bind>();
    const std::string text = value.empty() ? "a size that depends on the data has passed its bound"
                                           : fmt::format("the size {} has passed its --bound", quote(value));
    line("{} = {};", places_.of(symbol), scalar(bind.value));
    line("if ({0} < {1} || {0} > {2})", places_.of(symbol), symbol.min, symbol.max);
    line("  return mlpk_refuse(frame, MLPK_ERROR_BOUND, {0}, {1}, {1} < {2} ? {2} : {3});",
         misfit(*bind.node, text), places_.of(symbol), symbol.min, symbol.max);
  }

  void write(const plan::Call& call) {
    write(call, "MLPK_RUN", size(lowered_.launches.at(&call).shared_work));
  }

  // A function of their own, which threads can share as they do a kernel.
  void write(const plan::Strips& strips) {
    Statements outer = std::exchange(current_, {});
    NameScope names;
    for (const plan::Strips::Band& band : strips.bands) {
      const bool is_result = &band == &strips.bands.back();
      const auto tensor = lowered_.tensors.find(band.buffer);
      const std::string& name = bands_[band.buffer] = names.add_exactly("band_" + word_for(tensor->second));
      const std::string data =
          is_result ? "NULL"
                    : fmt::format("{} + {}", strips.memory ? address(*strips.memory) : "memory",
                                  plan_.buffers[band.buffer].position);
      line("  mlpk_band {} = {{{}, (ptrdiff_t)({}), (ptrdiff_t)({}), {}, {}, {}, {}, NULL, 0, 0}};", name,
           data, size(band.lines), size(band.line_bytes), band.pace, band.lead, band.back, band.halo);
    }
    line("  mlpk_strip strip = mlpk_strips({}, {}, {}, {}, begin, end);", size(strips.images),
         size(strips.bands.back().lines), strips.height, lines_to_fill(strips));
    line("  while (mlpk_next_strip(&strip)) {{");
    current_.depth = 2;
    for (const plan::Strips::Band& band : strips.bands)
      line("mlpk_advance(&{}, &strip);", bands_.at(band.buffer));
    for (const plan::Call& stage : strips.stages)
      write(stage, "MLPK_RUN_LINES", bands_.at(stage.destinations[0].buffer));
    const std::string name =
        fmt::format("mlpk_strips_{}_of_{}", lowered_.launches.at(strips.stages.data()).step, function_.body);
    strips_ +=
        fmt::format(R"(
MLPK_OUT_OF_LINE int {}(
    const void* const* job, const int64_t* dims, uint8_t* memory, int64_t begin, int64_t end) {{
  const mlpk_frame* const frame = (const mlpk_frame*)job[0];
  mlpk_kernel* const* const kernels = kernel_table[frame->variant];
  uint8_t* const scratch = memory + {};
  (void)dims;
{}  }}
  return MLPK_OK;
}}
)",
                    name, strips.memory ? 0 : strips.bytes, std::exchange(current_, std::move(outer)).text);
    current_.calls_functions = true;
    line("MLPK_TRY(mlpk_run_strips(frame, {}, {}, {}));", function_.scratch_bytes, name,
         size(lowered_.shared_work.at(&strips)));
  }

  // `range` says which of its work the kernel does.
  void write(const plan::Call& call, std::string_view macro, const std::string& range) {
    const lower::Launch& launch = lowered_.launches.at(&call);
    const lower::StepInfo& step = function_.steps[launch.step];
    std::vector<std::string> arguments(std::max<size_t>(launch.operands.size(), 1), "NULL");
    for (size_t i = 0; i < launch.operands.size(); ++i) {
      if (const auto* view = std::get_if<View>(&launch.operands[i])) arguments[i] = address(*view);
      if (const auto* weight = std::get_if<lower::Weight>(&launch.operands[i]))
        arguments[i] = address(*weight);
    }
    if (!step.nodes.empty()) line("/* {} */", c_comment_text(joined(step.nodes)));
    line("{}({}, {}, {}, {});", macro, launch.step, step.kernel, range, fmt::join(arguments, ", "));
    current_.uses_table = true;
    current_.kernels.emplace(launch.kernel, step.kernel);
  }

  void write(const plan::Invoke& invoke) {
    const ir::Function& function = *program_.callee(invoke).source;
    const lower::FunctionCode& callee = program_.callee(invoke).summary;
    CallSite site{.node = *invoke.node,
                  .places = places_,
                  .workspace = address(invoke.workspace),
                  .step = lowered_.first_steps.at(&invoke)};
    for (const View& view : invoke.inputs) site.inputs.push_back(address(view));
    for (const View& view : invoke.outputs) site.outputs.push_back(address(view));
    const std::string statements =
        function.has_body()                              ? internal_call(site, callee.body)
        : function.convention == ir::Convention::Builtin ? builtin_call(site, program_.callee(invoke))
        : function.convention == ir::Convention::Packed  ? import_call(site, *callee.imports.begin())
                                                         : extern_call(site, callee.body);
    current_.calls_functions = true;
    line("{{ /* {} */", c_comment_text(full_name(function)));
    for (const std::string_view statement : split(trimmed(statements), "\n")) line("  {}", statement);
    line("}}");
  }

  void write(const plan::Branch& branch) {
    line("if ({}) {{", scalar(branch.condition));
    write(branch.then_steps);
    line("}} else {{");
    write(branch.else_steps);
    line("}}");
  }

  void write(const plan::Loop& loop) {
    const std::string trip = fmt::format("trip{}", current_.depth);
    const std::string more = fmt::format("more{}", current_.depth);
    const std::string counter = fmt::format("*(int64_t*)({})", address(loop.counter));
    line("{{");
    ++current_.depth;
    line("int64_t {} = 0;", trip);
    line("for (int {0} = {1}; {0} && {2} < {3}; ++{2}) {{", more, scalar(loop.first_condition), trip,
         scalar(loop.trips));
    if (!loop.stacked.empty()) line("  if ({} >= {}) return MLPK_ERROR_BOUND;", trip, size(loop.capacity));
    line("  if (mlpk_is_stopped(frame)) return MLPK_ERROR_STOPPED;");
    line("  {} = {};", counter, trip);
    write(loop.body);
    line("  {} = {};", more, scalar(loop.next_condition));
    for (const auto& [from, to, bytes] : loop.stacked) {
      if (bytes != 0)
        line("  MLPK_COPY({0} + {1} * ({2}), {3}, (size_t)({2}));", address(to), trip, size(bytes),
             address(from));
    }
    for (const auto& [from, to, bytes] : loop.carried) {
      if (bytes != 0) line("  MLPK_COPY({}, {}, (size_t)({}));", address(to), address(from), size(bytes));
    }
    line("}}");
    line("{} = {};", counter, trip);
    for (const auto& [from, to, bytes] : loop.stacked) {
      if (bytes * loop.capacity == 0) continue;
      line("if ({1} < {3}) MLPK_FILL({0} + {1} * ({2}), 0, (size_t)(({3} - {1}) * ({2})));", address(to),
           trip, size(bytes), size(loop.capacity));
    }
    --current_.depth;
    line("}}");
  }

  const lower::Program& program_;
  const lower::Function& lowered_;
  const plan::Plan& plan_;
  const lower::FunctionCode& function_;
  Places& places_;
  PartFiles& part_files_;
  Statements current_;
  std::map<int, std::string> bands_;  // their variables, by buffer
  std::string strips_;                // the functions for those
  std::vector<Statements> parts_;     // those that stay in this file, each after those that it calls
};

TargetCode summary_of(const lower::Program& program) {
  TargetCode code{.weights = program.weights};
  for (const lower::Function& function : program.functions) {
    const ir::Convention convention = function.source->convention;
    if (convention == ir::Convention::Typed) code.functions.push_back(function.summary);
    if (convention == ir::Convention::Packed) code.imports.emplace_back(function.summary).imports.clear();
    if (convention == ir::Convention::Extern)
      code.externs[function.summary.body] = extern_prototype(*function.source, function.summary.body);
  }
  for (const lower::Kernel& kernel : program.kernels) {
    for (size_t i = 0; i < kernel.versions.size(); ++i)
      code.schedules[kernel.name][program.target->variants[i].name] = to_string(kernel.versions[i].schedule);
  }
  return code;
}

}  // namespace

TargetCode print(const lower::Program& program) {
  TargetCode code = summary_of(program);
  Places places;
  PartFiles part_files(program.prefix, *program.target);
  std::string definitions;
  for (const lower::Function& function : program.functions) {
    if (!function.source->has_body()) continue;
    const bool is_public = function.source->convention == ir::Convention::Typed;
    definitions += BodyWriter(program, function, places, part_files)
                       .write(is_public ? "MLPK_HIDDEN" : "MLPK_OUT_OF_LINE");
  }

  const bool has_strips = std::ranges::any_of(
      program.functions, [](const lower::Function& one) { return !one.shared_work.empty(); });
  std::string head = fmt::format(
      "/* The order in which the functions of {0} run their kernels, and on which memory.\n"
      "   SPDX-License-Identifier: 0BSD */\n#include \"mlpk_call.h\"\n#include \"mlpk_integer.h\"\n{1}"
      "#include \"{0}_places.h\"\n\n",
      program.prefix,
      builtin_includes(program) + (code.imports.empty() ? "" : "#include \"mlpk_import.h\"\n") +
          (has_strips ? "#include \"mlpk_strips.h\"\n" : ""));
  for (const auto& [symbol, prototype] : code.externs) head += fmt::format("MLPK_HIDDEN {};\n\n", prototype);

  code.sources = kernel_files(program);
  add_prelude_headers(head, code.sources);
  code.sources.push_back(places.header(program.prefix));
  code.sources.push_back(
      {program.prefix + "_bodies.c",
       head + kernel_table(program) + part_files.declarations() + definitions + part_dispatch(program)});
  for (SourceFile& file : part_files.sources()) code.sources.push_back(std::move(file));
  return code;
}

}  // namespace mlpk::emit
