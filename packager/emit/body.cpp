#include "packager/emit/body.h"

#include <algorithm>
#include <set>
#include <utility>

#include "formats/error.h"
#include "packager/emit/names.h"
#include "packager/plan/arena.h"

namespace mlpk::emit {
namespace {

using plan::Buffer;
using plan::View;

std::string size(const ir::Dim& dim) {
  return to_c(dim, [](const ir::Symbol& symbol) { return fmt::format("frame->dims[{}]", symbol.id); });
}

std::vector<std::string> source_nodes(const plan::Call& call) {
  std::vector<std::string> names;
  const auto add = [&](const ir::Node& node) {
    if (!node.origin.empty() && std::ranges::find(names, node.origin) == names.end())
      names.push_back(node.origin);
  };
  for (const ir::Node* node : call.nodes) add(*node);
  if (names.empty()) add(*call.results[0].node);
  return names;
}

class BodyWriter {
 public:
  BodyWriter(const plan::Plan& plan, FunctionCode& function, KernelLibrary& library, plan::ConstantPool& pool)
      : plan_(plan), function_(function), library_(library), pool_(pool) {}

  std::string write() {
    write(plan_.steps);
    record_buffers();
    function_.arena_bytes = plan_.arena_bytes;
    const std::string locals =
        function_.steps.empty() ? "  (void)frame;\n"
                                : fmt::format(
                                      "  mlpk_kernel* const* const kernels = kernel_table[frame->variant];\n"
                                      "  const int64_t scratch_bytes = {};\n",
                                      function_.scratch_bytes);
    return fmt::format(
        "\n/* {} */\nMLPK_HIDDEN int {}(const mlpk_frame* frame) {{\n{}{}  return MLPK_OK;\n}}\n",
        c_comment_text(function_.name), function_.body, locals, text_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... arguments) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(arguments)...) + "\n";
  }

  // A pointer to bytes.
  std::string address(const View& view) {
    const Buffer& buffer = plan_.buffers[view.buffer];
    std::string base = "frame->arena";
    ir::Dim offset = view.offset * byte_size(buffer.dtype);
    switch (buffer.kind) {
      case Buffer::Kind::Input:
        base = fmt::format("(const uint8_t*)frame->inputs[{}]", buffer.position);
        break;
      case Buffer::Kind::Output: base = fmt::format("(uint8_t*)frame->outputs[{}]", buffer.position); break;
      case Buffer::Kind::Arena: offset = offset + buffer.position; break;
      case Buffer::Kind::Constant:
        base = "frame->weights";
        if (!pooled_.contains(view.buffer)) pooled_[view.buffer] = pool_.add(buffer.constant);
        offset = offset + pooled_[view.buffer];
        break;
    }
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
    ++depth_;
    for (const plan::Step& step : steps) {
      tick();
      std::visit([&](const auto& action) { write(action); }, step.action);
    }
    --depth_;
  }

  // Lifetimes count each of the plan's steps and each loop's end. The profile hook counts only calls.
  void tick() { calls_before_.push_back(std::ssize(function_.steps)); }

  void record_buffers() {
    tick();
    const std::vector<plan::Lifetime> lives = plan::lifetimes(plan_);
    for (size_t i = 0; i < lives.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.kind != Buffer::Kind::Arena || buffer.bytes == 0 || lives[i].first < 0) continue;
      const int64_t first = calls_before_.at(lives[i].first);
      const int64_t last = calls_before_.at(lives[i].last + 1) - 1;
      if (first <= last) function_.buffers.push_back({buffer.position, buffer.bytes, first, last});
    }
  }

  void write(const plan::Require& require) {
    line("if ({} < 0) return MLPK_ERROR_SHAPE;", size(require.value));
  }

  void write(const plan::Bind& bind) {
    const ir::Symbol& symbol = bind.symbol;
    line("frame->dims[{}] = {};", symbol.id, scalar(bind.value));
    line("if (frame->dims[{0}] < {1} || frame->dims[{0}] > {2}) return MLPK_ERROR_BOUND;", symbol.id,
         size(symbol.min), symbol.max);
  }

  void write(const plan::Call& call) {
    const std::vector<std::string> nodes = source_nodes(call);
    std::string sources;
    for (const std::string& node : nodes) sources += (sources.empty() ? "" : ", ") + node;
    const KernelUse use = library_.add(call, function_.signature.symbols, sources);

    const int64_t weights_before = pool_.size();
    std::string arguments;
    for (const auto& argument : use.arguments) {
      arguments += ", ";
      if (!argument) {
        arguments += "NULL";
      } else {
        arguments += argument->name.empty() ? address(argument->view)
                                            : fmt::format("frame->weights + {}", pool_.add(argument->data));
      }
    }
    if (!sources.empty()) line("/* {} */", c_comment_text(sources));
    line("MLPK_RUN({}, {}, {}{});", function_.steps.size(), use.name, use.shared ? size(use.work) : "0",
         arguments.empty() ? ", NULL" : arguments);
    function_.scratch_bytes = std::max(function_.scratch_bytes, use.scratch_bytes);
    function_.steps.push_back({use.name, nodes, use.work.upper(), pool_.size() - weights_before,
                               arena_bytes(call) + use.scratch_bytes, use.scratch_bytes,
                               to_string(call.results[0].type()), within_});
  }

  int64_t arena_bytes(const plan::Call& call) const {
    std::set<int> used;
    for (const View& view : call.destinations) used.insert(view.buffer);
    for (const auto& [value, view] : call.memory) used.insert(view.buffer);
    int64_t bytes = 0;
    for (const int index : used) {
      if (plan_.buffers[index].kind == Buffer::Kind::Arena) bytes += plan_.buffers[index].bytes;
    }
    return bytes;
  }

  void write(const plan::Branch& branch) {
    const std::string outer = std::exchange(within_, "branch");
    line("if ({}) {{", scalar(branch.condition));
    write(branch.then_steps);
    line("}} else {{");
    write(branch.else_steps);
    line("}}");
    within_ = outer;
  }

  void write(const plan::Loop& loop) {
    const std::string trip = fmt::format("trip{}", depth_);
    const std::string more = fmt::format("more{}", depth_);
    const std::string counter = fmt::format("*(int64_t*)({})", address(loop.counter));
    line("{{");
    ++depth_;
    line("int64_t {} = 0;", trip);
    line("for (int {0} = {1}; {0} && {2} < {3}; ++{2}) {{", more, scalar(loop.first_condition), trip,
         scalar(loop.trips));
    if (!loop.stacked.empty()) line("  if ({} >= {}) return MLPK_ERROR_BOUND;", trip, size(loop.capacity));
    line("  {} = {};", counter, trip);
    const std::string outer = std::exchange(within_, "loop");
    write(loop.body);
    within_ = outer;
    tick();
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
    --depth_;
    line("}}");
  }

  const plan::Plan& plan_;
  FunctionCode& function_;
  KernelLibrary& library_;
  plan::ConstantPool& pool_;
  std::map<int, int64_t> pooled_;            // offsets, by buffer
  std::vector<int64_t> calls_before_ = {0};  // by the time of plan::Lifetime, which starts at 1
  std::string within_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

std::string write_body(const plan::Plan& plan, FunctionCode& function, KernelLibrary& library,
                       plan::ConstantPool& pool) {
  return BodyWriter(plan, function, library, pool).write();
}

SourceFile bodies_file(const std::string& prefix, const KernelLibrary& library,
                       const std::string& definitions) {
  return {prefix + "_bodies.c",
          fmt::format("/* The order in which the functions of {} run their kernels, and on which memory.\n"
                      "   SPDX-License-Identifier: 0BSD */\n#include \"mlpk_call.h\"\n#include "
                      "\"mlpk_integer.h\"\n\n{}{}",
                      prefix, library.table(), definitions)};
}

}  // namespace mlpk::emit
