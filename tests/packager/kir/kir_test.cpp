#include "packager/kir/builder.h"
#include "tests/packager/stages.h"

namespace mlpk {
namespace {

TEST(KernelIr, UnusedCodeGoesAndScopesAreChecked) {
  kir::Builder code({});
  const kir::Expr out = code.parameter("out", {F32, kir::Type::Form::Pointer});
  const kir::Expr in = code.parameter("in", {F32, kir::Type::Form::ConstPointer});
  code.loop("i", 4, [&](const Dim& i) {
    code.let("unused", in[i]);
    code.when(kir::within(i, 4), [&] { code.assign(out[2 * i], kir::number(F32, 1)); });
  });
  EXPECT_EQ(to_c(code.finish(kir::integer(I32, 0))),
            "(float* restrict out) {\n  for (int64_t i = 0; i < 4; ++i) {\n    out[2*i] = 1.0f;\n  }\n  "
            "return 0;\n}\n");

  kir::Builder leaky({});
  Dim escaped;
  leaky.loop("i", 4, [&](const Dim& i) { escaped = i; });
  EXPECT_THROW(leaky.finish(escaped), InternalError);
}

}  // namespace
}  // namespace mlpk
