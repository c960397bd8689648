#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "formats/base/error.h"
#include "packager/package/audit.h"
#include "packager/target/target.h"
#include "packager/toolchain/compiler.h"
#include "packager/toolchain/linker.h"
#include "packager/toolchain/object.h"

namespace mlpk::toolchain {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

class Toolchain : public testing::TestWithParam<const char*> {
 protected:
  static const std::string& triple() { return target::find_target(GetParam()).triple; }

  static Bytes compile(const std::string& text) {
    return compile_c({{"a.c", Bytes(text)}}, "a.c", triple(), {});
  }

  static package::Audit audit(const std::string& text) {
    const std::vector<Object> objects = {{"a.o", compile(text)}};
    return package::audit(objects, "m", {.name = GetParam(), .triple = triple()});
  }
};

INSTANTIATE_TEST_SUITE_P(Targets, Toolchain, testing::Values("x86-64", "aarch64"));

TEST_P(Toolchain, SeesFreestandingHeadersAndNothingOfTheHost) {
  std::string text;
  for (const char* name : {"float", "limits", "stdarg", "stdbool", "stddef", "stdint"}) {
    text += fmt::format("#include <{}.h>\n", name);
  }
  EXPECT_NO_THROW(compile(text + "const size_t m_a = INT32_MAX + (size_t)FLT_DIG + CHAR_BIT + true;"));
  EXPECT_THAT([] { compile("#include <stdio.h>\n"); },
              testing::ThrowsMessage<InternalError>(HasSubstr("stdio.h")));
}

TEST_P(Toolchain, AuditAcceptsWhatTheRulesAllow) {
  const package::Audit found = audit(R"(
      __attribute__((visibility("hidden"))) const char* const m_table[] = {"a"};
      void m_copy(void* to, const void* from, unsigned long n) { __builtin_memcpy(to, from, n); }
      __int128 m_divide(__int128 a, __int128 b) { return a / b; })");
  EXPECT_EQ(found.violations, "");
  ASSERT_EQ(found.symbols.size(), 3);
  EXPECT_EQ(found.symbols[0],
            (manifest::Symbol{"m_copy", manifest::SymbolKind::Function, GetParam(), false}));
  EXPECT_EQ(found.symbols[2], (manifest::Symbol{"m_table", manifest::SymbolKind::Data, GetParam(), true}));
}

TEST_P(Toolchain, AuditNamesWhatBreaksThem) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"int helper(void) { return 1; }", "\"helper\", which lacks the prefix m_"},
      {"__attribute__((visibility(\"hidden\"))) const int mine = 1;", "\"mine\", which lacks the prefix"},
      {"float expf(float); float m_f(float x) { return expf(x); }", "needs \"expf\""},
      {"static int count; int m_f(void) { return ++count; }", "mutable data"},
      {"void m_g(void); __attribute__((constructor)) static void f(void) { m_g(); }", ".init_array"},
  };
  for (const auto& [text, violation] : cases) EXPECT_THAT(audit(text).violations, HasSubstr(violation));
  const bool may_ask = std::string(GetParam()) == "aarch64";
  EXPECT_EQ(audit("long getauxval(long); long m_f(void) { return getauxval(16); }").violations.empty(),
            may_ask);
}

TEST_P(Toolchain, StackBoundFollowsCallsAndPointersAcrossObjects) {
  const std::string frame = "char pad[4000]; __asm__ volatile(\"\" : : \"r\"(pad) : \"memory\");";
  const std::vector<Bytes> objects = {
      compile(fmt::format(
          "void m_leaf(void) {{ {0} }} void m_apply(void (*f)(void)) {{ {0} f(); {{ {0} }} }}", frame)),
      compile(R"(void m_leaf(void); void m_apply(void (*)(void));
                 void m_twice(void) { m_leaf(); m_leaf(); }
                 void m_indirect(void) { m_apply(m_leaf); })")};
  const auto bounds = stack_bounds(objects);
  EXPECT_THAT(bounds.at("m_twice"), AllOf(Ge(4000), Le(4500)));
  EXPECT_THAT(bounds.at("m_indirect"), AllOf(Ge(12000), Le(12600)));
}

TEST_P(Toolchain, LibraryHoldsTheDataWhereAskedAndLinks) {
  const std::vector<Object> objects = {
      {"a_member_with_a_long_name.o",
       compile("extern const char m_weights[]; const char* m_get(void) { return m_weights; }")}};
  const std::string data = "an odd number of bytes!";
  const Bytes library = join(
      LibraryHead(objects, {"m_weights", std::ssize(data), 64}, triple(), {}).with_data({Bytes(data)}, 8192));
  EXPECT_EQ(library.text().find(data), 8192);

  const std::vector<Object> members = read_library(library, "lib");
  ASSERT_EQ(members.size(), 2);
  EXPECT_EQ(members[0].name, objects[0].name);
  EXPECT_EQ(read_object(members[1].bytes, "weights").symbols.at(0).size, std::ssize(data));

  const Bytes shared = link_shared(library, {}, ::testing::TempDir() + "library.so");
  EXPECT_EQ(shared.text().find(data) % 64, 0);
  const std::vector<ObjectSymbol> exported = read_object(shared, "so").symbols;
  ASSERT_EQ(exported.size(), 1);
  EXPECT_EQ(exported[0].name, "m_get");
  EXPECT_EQ(link_shared(library, {}, ::testing::TempDir() + "library.so").text(), shared.text());
}

TEST(Linker, ReportsAFailureAndWorksAfterwards) {
  const Bytes object =
      compile_c({{"a.c", Bytes("int f(void) { return 1; }")}}, "a.c", target::default_target().triple, {});
  EXPECT_THAT([&] { link_shared(std::vector{object, object}, {}); },
              testing::ThrowsMessage<Error>(HasSubstr("duplicate")));
  EXPECT_TRUE(link_shared({&object, 1}, {}).text().starts_with("\177ELF"));
}

}  // namespace
}  // namespace mlpk::toolchain
