#include "packager/interface/identity.h"

#include "formats/base/sha256.h"

namespace mlpk::interface {

std::string build_id(std::span<const std::string> parts) {
  constexpr size_t kDigits = 32;
  Chunks chunks;
  for (const std::string& part : parts)
    chunks.insert(chunks.end(),
                  {Bytes(fmt::format("{}\n", part.size())), Bytes::borrow(part.data(), part.size())});
  return sha256(chunks).substr(0, kDigits);
}

std::string build_mark(const std::string& name, std::span<const std::string> ids) {
  constexpr size_t kDigits = 12;
  return fmt::format("{}_build_{}", name, build_id(ids).substr(0, kDigits));
}

void write_header_guard(CText& out, const std::string& name, const std::string& mark) {
  out.line(R"(#if defined(MLPK_PACKAGE_{0}_H) && !defined(MLPK_PACKAGE_{1})
#error "two different packages are called {0}: build one of them with another --name"
#endif
#ifndef MLPK_PACKAGE_{0}_H
#define MLPK_PACKAGE_{0}_H
#define MLPK_PACKAGE_{1}
)",
           name, mark);
}

// On ELF nothing reads the mark, so a program still runs with a later build of the shared library.
void write_mark_reference(CText& out, const std::string& mark) {
  out.line(
      R"(/* Only this build defines the symbol below. If a link fails with "multiple definition" of the functions here,
   the program has two packages of this name: build one of them with another --name. */
extern const char {0};
#if defined(__GNUC__) && defined(__ELF__)
__asm__(".globl {0}");
#elif defined(__GNUC__)
static const char* const mlpk_needs_{0} __attribute__((used)) = &{0};
#elif defined(_MSC_VER) && defined(_WIN64)
#pragma comment(linker, "/include:{0}")
#endif
)",
      mark);
}

void write_mark_definition(CText& out, const std::string& mark) { out.line("const char {} = 0;\n", mark); }

void include_own_header(CText& out, const std::string& name) {
  out.line(R"(/* So that two plugins with packages of one name each keep their own. */
#if defined(__GNUC__) && defined(__ELF__)
#pragma GCC visibility push(protected)
#include "{0}.h"
#pragma GCC visibility pop
#else
#include "{0}.h"
#endif)",
           name);
}

}  // namespace mlpk::interface
