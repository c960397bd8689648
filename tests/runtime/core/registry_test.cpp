#include "mlpk/registry.h"

#include <dlpack/dlpack.h>
#include <gmock/gmock.h>

#include <array>
#include <bit>

#include "formats/base/suggest.h"
#include "formats/tensor/dlpack.h"

namespace mlpk {
namespace {

using Names = std::vector<std::string>;

TEST(Suggestions, RankEachKindOfMistake) {
  struct Case {
    std::string wanted;
    Names names;
    Names expected;
  };
  const std::vector<Case> cases = {
      {"predicr", {"encode", "predict"}, {"predict"}},
      {"predcit", {"encode", "predict"}, {"predict"}},
      {"predit", {"predict"}, {"predict"}},
      {"preddict", {"predict"}, {"predict"}},
      {"PREDICT", {"predict"}, {"predict"}},
      {"input-ids", {"input_ids"}, {"input_ids"}},
      {"digits_predict", {"predict"}, {"predict"}},
      {"predict", {"a.predict", "b.predict"}, {"a.predict", "b.predict"}},
      {"x", {"input_x", "max"}, {"input_x"}},
      {"pred", {"predict"}, {"predict"}},
      {"digits_predcit", {"predict"}, {"predict"}},
      {"mask", {"input_ids", "attention_mask"}, {"attention_mask"}},
      {"encoder", {"decoder", "my_encoder", "encode", "Encoder"}, {"Encoder", "encode", "my_encoder"}},
      {"banana", {"predict", "encode"}, {}},
      {"x", {"y"}, {}},
      {"", {"a", "predict"}, {}},
      {"predict", {}, {}},
  };
  for (const Case& one : cases) EXPECT_EQ(suggestions(one.wanted, one.names), one.expected) << one.wanted;
}

TEST(Suggestions, WriteNoMoreThanThereIsRoomFor) {
  const std::array<mlpk_port, 3> ports = {{{"images"}, {"imagery"}, {"Image"}}};
  std::array<size_t, 2> best = {9, 9};
  EXPECT_EQ(mlpk_suggest_ports(ports.data(), ports.size(), "image", best.data(), 0), 0U);
  EXPECT_EQ(mlpk_suggest_ports(ports.data(), ports.size(), "image", best.data(), 1), 1U);
  EXPECT_THAT(best, testing::ElementsAre(2, 9));
}

TEST(Suggestions, MessagesListWhatExists) {
  const Names names = {"encode", "decode"};
  EXPECT_EQ(suggest_and_list("encod", names, "functions"),
            "\n  did you mean \"encode\"?\n  functions: encode, decode");
  EXPECT_EQ(did_you_mean("dncode", names), "\n  did you mean \"encode\" or \"decode\"?");
  EXPECT_EQ(suggest_and_list("zebra", names, "functions"),
            "\n  no name is close to it\n  functions: encode, decode");
  EXPECT_EQ(suggest_and_list("zebra", {}, "inputs"), "\n  there are no inputs");
}

TEST(Suggestions, NamesCannotDriveATerminal) {
  EXPECT_EQ(quote("a\"b\\\n\x1b[2J"), R"("a\"b\\\n\x1b[2J")");
  EXPECT_EQ(printable("größe 入力 \xff \xc2\x9b \xe2\x82"), R"(größe 入力 \xff \xc2\x9b \xe2\x82)");
}

TEST(Registry, FindsOnlyTheExactName) {
  const mlpk_function first{.name = "predict"};
  const mlpk_function second{.name = "predict_proba"};
  const std::array<const mlpk_function*, 2> functions = {&first, &second};
  const mlpk_module module{.function_count = 2, .functions = functions.data()};
  EXPECT_EQ(mlpk_find_function(&module, "predict"), &first);
  EXPECT_EQ(mlpk_find_function(&module, "predict_proba"), &second);
  EXPECT_EQ(mlpk_find_function(&module, "Predict"), nullptr);
  EXPECT_EQ(mlpk_find_function(&module, ""), nullptr);
}

TEST(Registry, TakesAnUnqualifiedNameWhereItIsUnique) {
  const std::array<mlpk_function, 5> all = {{{.name = "a.predict"},
                                             {.name = "a.v1.embed"},
                                             {.name = "b.predict"},
                                             {.name = "b.tag"},
                                             {.name = "tag"}}};
  const std::array<const mlpk_function*, 5> functions = {all.data(), &all[1], &all[2], &all[3], &all[4]};
  const mlpk_module module{.function_count = 5, .functions = functions.data()};
  EXPECT_EQ(mlpk_find_function(&module, "b.predict"), &all[2]);
  EXPECT_EQ(mlpk_find_function(&module, "v1.embed"), &all[1]);
  EXPECT_EQ(mlpk_find_function(&module, "tag"), &all[4]);
  for (const char* name : {"predict", "embed", "a", "a.", ".predict", ""})
    EXPECT_EQ(mlpk_find_function(&module, name), nullptr) << name;

  std::array<size_t, 3> found = {9, 9, 9};
  EXPECT_EQ(mlpk_find_candidates(&module, "predict", nullptr, 0), 2U);
  EXPECT_EQ(mlpk_find_candidates(&module, "predict", found.data(), 1), 2U);
  EXPECT_EQ(found, (std::array<size_t, 3>{0, 9, 9}));
  EXPECT_EQ(mlpk_find_candidates(&module, "predict", found.data(), 3), 2U);
  EXPECT_EQ(found, (std::array<size_t, 3>{0, 2, 9}));
}

TEST(Registry, ReleasesBytesOnce) {
  int frees = 0;
  mlpk_bytes owned = {"text", 4, [](void* count) { ++*static_cast<int*>(count); }, &frees};
  mlpk_bytes_release(&owned);
  mlpk_bytes_release(&owned);
  EXPECT_EQ(frees, 1);
  EXPECT_EQ(owned.size, 0U);
}

TEST(Registry, TensorsAreThoseOfDLPack) {
  std::array<float, 8> data{};
  std::array<int64_t, 2> shape = {2, 3};
  std::array<int64_t, 2> strides = {3, 1};
  const DLTensor theirs = {data.data(), {kDLCPU, 5}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 8};
  const auto ours = std::bit_cast<mlpk_tensor>(theirs);
  EXPECT_EQ(ours.data, data.data());
  EXPECT_EQ(ours.device_type, MLPK_DEVICE_CPU);
  EXPECT_EQ(ours.device_id, 5);
  EXPECT_EQ(ours.strides, strides.data());
  data[2] = 7;
  const Tensor copy = from_dlpack(ours);
  EXPECT_EQ(describe(copy), "f32[2,3]");
  EXPECT_EQ(copy.as_double(0), 7);

  EXPECT_EQ(to_dlpack(DType::I64).code, kDLInt);
  EXPECT_EQ(to_dlpack(DType::U8).code, kDLUInt);
  EXPECT_EQ(to_dlpack(DType::BF16).code, kDLBfloat);
  for (const DTypeInfo& one : all_dtypes())
    EXPECT_EQ(from_dlpack(to_dlpack(one.dtype)), one.dtype) << one.name;
}

}  // namespace
}  // namespace mlpk
