#include "packager/ctext/names.h"

#include <gtest/gtest.h>

namespace mlpk::emit {
namespace {

TEST(Names, IdentifiersAreValidAndStable) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"digits", "digits"},   {"all-MiniLM-L6-v2", "all_MiniLM_L6_v2"},
      {"3d net", "m_3d_net"}, {"__x", "x"},
      {"größe", "gr__e"},     {"入力", "unnamed"},
      {"", "unnamed"},        {"int", "int_"},
      {"class", "class_"},    {"linux", "linux_"},
      {"mlpk", "m_mlpk"},     {"Mlpk_frame", "m_Mlpk_frame"},
  };
  for (const auto& [name, expected] : cases) {
    EXPECT_EQ(c_identifier(name), expected);
    EXPECT_EQ(c_identifier(expected), expected);
  }
}

TEST(Names, AScopeKeepsThemApartEvenAsMacros) {
  NameScope scope;
  EXPECT_EQ(scope.add("a.b"), "a_b");
  EXPECT_EQ(scope.add("a/b"), "a_b_2");
  EXPECT_EQ(scope.add("a_b_2"), "a_b_2_2");
  EXPECT_EQ(scope.add("A_B"), "A_B_3");
}

TEST(Names, TextStaysInsideItsCommentOrLiteral) {
  EXPECT_EQ(c_comment_text("a*/b/*/\n\\?\?/"), "a* /b/ * /__? ?/");
  EXPECT_EQ(c_string("\"\\\n1?\?/é"), R"("\"\\\0121\?\?/\303\251")");
}

}  // namespace
}  // namespace mlpk::emit
