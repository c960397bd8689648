#include "formats/package/imports.h"

#include <gmock/gmock.h>

#include "formats/base/error.h"

namespace mlpk::manifest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Function encoder(const std::string& rows, const std::string& columns) {
  return {.name = "encode",
          .inputs = {{.name = "x", .dtype = DType::F32, .shape = {rows, columns}}},
          .outputs = {{.name = "y", .dtype = DType::F32, .shape = {"2*" + columns + " + 1", int64_t{4}}}},
          .free_dims = {{rows, 1, 8}, {columns, 1, 16}}};
}

std::string difference_after(const std::function<void(Function&)>& change) {
  Function found = encoder("n", "nn");
  change(found);
  return signature_difference(encoder("n", "nn"), found);
}

TEST(Signature, MayRenameDimensionsAndWidenThem) {
  EXPECT_EQ(signature_difference(encoder("n", "nn"), encoder("nn", "n")), "");
  EXPECT_EQ(signature_difference(encoder("n", "nn"), encoder("batch size", "batch")), "");
  EXPECT_EQ(difference_after([](Function& f) { f.free_dims[0] = {"n", 0, 9}; }), "");
  EXPECT_EQ(difference_after([](Function& f) { f.outputs[0].shape[0] = "2*nn+1"; }), "");
}

TEST(Signature, SaysHowItDiffers) {
  EXPECT_EQ(difference_after([](Function& f) { f.inputs.clear(); }), "it has 0 inputs, not 1");
  EXPECT_EQ(difference_after([](Function& f) { f.outputs[0].name = "z"; }),
            R"(its output 0 is named "z", not "y")");
  EXPECT_EQ(difference_after([](Function& f) { f.inputs[0].dtype = DType::I32; }),
            R"(its input "x" is i32[n,nn], not f32[n,nn])");
  EXPECT_EQ(difference_after([](Function& f) { f.inputs[0].shape[1] = "n"; }),
            R"(its input "x" is f32[n,n], not f32[n,nn])");
  EXPECT_EQ(difference_after([](Function& f) { f.outputs[0].shape[0] = "2*n + 1"; }),
            R"(its output "y" is f32[2*n + 1,4], not f32[2*nn + 1,4])");
  EXPECT_THAT(difference_after([](Function& f) { f.outputs[0].shape.pop_back(); }), HasSubstr("not f32["));
  EXPECT_EQ(difference_after([](Function& f) { f.free_dims[1].max = 15; }),
            R"(its dimension "nn" has the range 1..15, which does not cover 1..16)");
  EXPECT_THAT(difference_after([](Function& f) { f.free_dims[0].min = 2; }), HasSubstr("2..8"));
}

TEST(Signature, KeepsBoundsAndQuantisation) {
  const Function expected = {.outputs = {{.name = "y", .shape = {"found"}, .quantization = {{0.5, 3}}}},
                             .data_dims = {{"found", 0, 10}}};
  Function found = expected;
  found.data_dims[0].max = 12;
  EXPECT_EQ(signature_difference(expected, found), R"(its dimension "found" has the bound 12, not 10)");
  found = expected;
  found.outputs[0].quantization->scale = 0.25;
  EXPECT_THAT(signature_difference(expected, found), HasSubstr("scale 0.25 and zero point 3, not scale 0.5"));
  found.outputs[0].quantization.reset();
  EXPECT_EQ(signature_difference(expected, found), "");
}

// Each function is given with the "PACKAGE.FUNCTION" names that it calls.
Descriptor package(const std::string& name, const std::map<std::string, std::vector<std::string>>& calls) {
  Descriptor result{.name = name};
  for (const auto& [function, callees] : calls) {
    result.functions.push_back({.name = function, .symbol = name + "_" + function});
    std::ranges::replace(result.functions.back().symbol, '.', '_');
    for (const std::string& callee : callees) {
      result.functions.back().imports.push_back(std::ssize(result.imports));
      const size_t dot = callee.find('.');
      result.imports.push_back({callee.substr(0, dot), {.name = callee.substr(dot + 1)}});
    }
  }
  return result;
}

TEST(Callee, IsFoundByItsPackageOrAsAMember) {
  const Descriptor ab = package("ab", {{"a.f", {}}, {"a.g", {}}, {"b.f", {}}});
  const auto find = [&](const std::string& from, const std::string& name) {
    return find_callee(linkage_of(ab), {from, {.name = name}});
  };
  EXPECT_EQ(find("b", "f"), &ab.functions[2]);
  EXPECT_EQ(find("ab", "b.f"), &ab.functions[2]);
  EXPECT_EQ(find("ab", "g"), &ab.functions[1]);
  EXPECT_EQ(find("ab", "f"), nullptr);
  EXPECT_EQ(find("b", "g"), nullptr);
  EXPECT_EQ(find("c", "g"), nullptr);
}

TEST(Recursion, IsARingOfFunctionsAndNotOfPackages) {
  const Descriptor a = package("a", {{"f", {"b.g", "b.h", "absent.f"}}, {"leaf", {}}});
  const Descriptor b = package("b", {{"g", {"a.leaf"}}, {"h", {"a.leaf"}}});
  EXPECT_THAT(find_recursion(std::vector{linkage_of(a), linkage_of(b)}), IsEmpty());

  const Descriptor c = package("c", {{"entry", {"d.g"}}, {"f", {"d.g"}}, {"leaf", {}}});
  const Descriptor d = package("d", {{"g", {"c.leaf", "c.f"}}});
  const std::vector both = {linkage_of(c), linkage_of(d)};
  EXPECT_THAT(find_recursion(both), ElementsAre("d.g", "c.f", "d.g"));
  EXPECT_THAT(find_recursion(both, c.functions[1]), ElementsAre("c.f", "d.g", "c.f"));
  EXPECT_THAT(find_recursion(both, c.functions[2]), IsEmpty());
  EXPECT_THAT([&] { refuse_recursion(find_recursion(both)); },
              ThrowsMessage<Error>(HasSubstr("d.g -> c.f -> d.g")));

  const Descriptor self = package("self", {{"f", {"self.f"}}});
  EXPECT_THAT(find_recursion(std::vector{linkage_of(self)}), ElementsAre("self.f", "self.f"));
}

}  // namespace
}  // namespace mlpk::manifest
