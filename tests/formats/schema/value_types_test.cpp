// What only C++ can see of generated types. test_schema_documents.py covers their reading and writing.
#include <gmock/gmock.h>

#include "formats/base/error.h"
#include "formats/package/manifest.h"
#include "formats/tensor/dtype.h"
#include "formats/value/json.h"
#include "formats/value/yaml.h"
#include "sample/documents.h"

namespace sample {
namespace {

using testing::ElementsAre;
using value::Any;

TEST(Hierarchy, IsATestsFollowInheritance) {
  const Any<Shape> square = Square{};
  EXPECT_TRUE(square.is<Square>() && square.is<Polygon>() && square.is<Shape>());
  EXPECT_FALSE(square.is<Circle>() || square.is<Group>());
  EXPECT_EQ(square.key(), "box");

  const Any<Shape> polygon = Polygon{{}, 5};
  EXPECT_FALSE(polygon.is<Square>());
  EXPECT_EQ(polygon.as<Polygon>()->corners, 5);
  EXPECT_EQ(polygon.as<Circle>(), nullptr);
  EXPECT_FALSE(Any<Shape>(Circle{}).is<Polygon>());
}

TEST(Hierarchy, CopiesAreIndependentAndKeepTheirType) {
  const Any<Shape> original = Circle{{Colour::Red}, 2.5};
  Any<Shape> copy;
  copy = original;
  EXPECT_EQ(copy, original);
  copy->colour = Colour::Grey;
  EXPECT_EQ(original->colour, Colour::Red);
  EXPECT_EQ(copy.as<Circle>()->radius, 2.5);
  EXPECT_NE(copy, original);
}

TEST(ValueTypes, StartWithTheSchemasDefaults) {
  const Drawing drawing;
  EXPECT_EQ(drawing.edition, 3);
  EXPECT_EQ(drawing.margin.width, Size("auto"));
  EXPECT_THAT(drawing.palette.at("warm"), ElementsAre(Colour::Red));
  EXPECT_EQ(drawing.class_, "12");
  EXPECT_EQ(Circle{}.colour, Colour::DarkBlue);
  EXPECT_EQ(kTitle, "a \"title\"");
}

TEST(ValueTypes, EveryDifferenceChangesEquality) {
  const auto with = [](Any<Shape> shape) { return Drawing{.layers = {{"top", {std::move(shape)}}}}; };
  const std::vector<Drawing> all = {{},
                                    {.edition = 4},
                                    {.note = ""},
                                    {.margin = {int64_t{0}}},
                                    {.children = {{}}},
                                    with(Polygon{}),
                                    with(Square{}),
                                    with(Square{{{}, 4}}),
                                    with(Square{{{Colour::Red}, 4}})};
  for (const Drawing& a : all) {
    for (const Drawing& b : all) {
      const auto copy = value::from_yaml<Drawing>(value::to_json(b), "copy");
      EXPECT_EQ(a == copy, &a == &b) << value::to_json(a) << value::to_json(b);
    }
  }
}

TEST(ValueTypes, HandWrittenMethodsReplaceOnlyTheirOwnDefaults) {
  EXPECT_EQ(Label{"Cat"}, Label{"CAT"});
  EXPECT_NE(Label{"Cat"}, Label{"dog"});
  EXPECT_EQ(value::to_json(Label{"Cat"}, value::JsonStyle::Compact), R"({"text":"Cat"})");
}

TEST(ValueTypes, TheVisitorSeesInheritedFieldsFirst) {
  Square square;
  std::vector<std::pair<std::string_view, bool>> seen;
  Square::visit_fields(square, [&](value::Field field, auto& member) {
    seen.emplace_back(field.name, field.required);
    if constexpr (std::is_same_v<decltype(member), int64_t&>) member = 4;
  });
  EXPECT_THAT(seen, ElementsAre(std::pair("colour", false), std::pair("corners", true)));
  EXPECT_EQ(square.corners, 4);
}

TEST(Json, ReplacesStrayBytesAndRefusesInfinity) {
  EXPECT_EQ(value::to_json(Label{"a\xff"}, value::JsonStyle::Compact), R"({"text":"a\\xff"})");
  EXPECT_THROW(value::to_json(Circle{{}, std::numeric_limits<double>::infinity()}), mlpk::Error);
}

TEST(DTypes, TheTableCoversTheSchemaWithItsSpellings) {
  EXPECT_EQ(mlpk::all_dtypes().size(), enum_keys(mlpk::DType{}).size());
  for (const auto& [dtype, key] : enum_keys(mlpk::DType{})) EXPECT_EQ(info(dtype).long_name, key);
}

TEST(Manifest, ASignatureIsOneLine) {
  const mlpk::manifest::Function function{
      .name = "predict",
      .inputs = {{"ids", mlpk::DType::I64, {1, "seq"}}, {"rate", mlpk::DType::F32, {}}},
      .outputs = {{"scores", mlpk::DType::F16, {"2*seq + 1"}}}};
  EXPECT_EQ(signature_text(function), "predict(ids: i64[1,seq], rate: f32[]) -> (scores: f16[2*seq + 1])");
}

}  // namespace
}  // namespace sample
