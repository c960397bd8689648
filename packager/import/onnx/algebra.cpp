#include "packager/import/onnx/context.h"
#include "packager/import/onnx/families.h"
#include "packager/ops/determinant.h"
#include "packager/ops/einsum.h"

namespace mlpk::import {

namespace {

void einsum(Context& c) { c.output(ops::einsum(c.builder(), c.string_attr("equation"), c.inputs())); }

void det(Context& c) { c.output(ops::determinant(c.builder(), c.input(0))); }

}  // namespace

std::vector<Operator> algebra_operators() {
  return {
      Operator("Einsum", einsum).since(12),
      Operator("Det", det).since(11),
  };
}

}  // namespace mlpk::import
