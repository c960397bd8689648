// For tests of what a stage makes of a graph. That the results are right is the property test's business.
#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "formats/base/error.h"
#include "packager/compile.h"
#include "packager/ir/builder.h"
#include "tests/packager/public_module.h"

namespace mlpk {

using ir::Dim;
using ir::Fn;
using ir::Value;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using enum DType;

class Stages : public ::testing::Test {
 protected:
  // No two are alike, so that none are shared.
  Value weights(const Extents& shape) {
    Tensor tensor = Tensor::zeros(F32, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_double(i, std::sin(++count));
    return b.constant(tensor);
  }

  // As an importer writes a padded channels-first convolution, with its bias.
  Value conv(Value x, int64_t filters, int64_t taps = 1) {
    const Value w = weights({taps, taps, x.dim(1).upper(), filters});
    const Value y =
        b.conv(b.move_axis(x, 1, -1), w, {{1, 1}, {1, 1}, {taps / 2, taps / 2}}, 1, {x.dim(2), x.dim(3)});
    return b.add(b.move_axis(y, -1, 1), weights({filters, 1, 1}));
  }

  Value average(Value x) { return b.mean(x, {2, 3}, false); }

  std::vector<std::string> kernels(CompileOptions options = {}) {
    options.prefix = "test";
    code = compile(public_module(graph), target::find_target("x86-64"), options);
    std::vector<std::string> names;
    for (const lower::StepInfo& step : code.functions[0].steps)
      names.push_back(step.kernel.substr(0, step.kernel.rfind('_')));
    return names;
  }

  Value attention(Value& scores) {
    const Dim length = b.free_symbol("length", 1, 512);
    const auto heads = [&](const char* name) {
      return b.transpose(b.input(name, {F32, {length, 4, 32}}), {1, 0, 2});
    };
    const Value queries = heads("q");
    scores = b.mul(b.matmul(queries, b.transpose(heads("k"), {0, 2, 1})), 0.3);
    const Value mixed = b.matmul(b.softmax(scores, -1), heads("v"));
    return b.reshape(b.transpose(mixed, {1, 0, 2}), {length, 128});
  }

  ir::Graph graph;
  ir::Builder b{graph};
  emit::TargetCode code;
  int count = 0;
};

}  // namespace mlpk
