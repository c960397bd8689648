#include "packager/ctext/names.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "formats/base/text.h"

namespace mlpk {
namespace {

// Each between spaces. Names that start with an underscore never come out, so they are not here.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for friend"
    " goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename"
    " typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"
    " NULL offsetof i386 linux unix stddef stdint size_t ptrdiff_t intptr_t uintptr_t"
    " int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t ";

// What ISO C's headers define with an underscore inside, as the shell's extended patterns. M_PI and its kind
// are POSIX's, but as widely known.
constexpr std::array kStandardNames = {
    "?(u)int@(?(_least|_fast)+([0-9])|max|ptr)_t",
    "?(U)INT?(?(_LEAST|_FAST)+([0-9])|MAX|PTR)_@(MIN|MAX|WIDTH|C)",
    "@(BOOL|?([SUW])CHAR|?(U)SHRT|?(U)?(L)LONG|PTRDIFF|SIZE|WINT|BITINT)_@(MIN|MAX|WIDTH|BIT|MAXWIDTH)",
    "@(RAND|TMP|FOPEN|FILENAME|MB_CUR|MB_LEN)_MAX",
    "@(FLT|DBL|LDBL|DEC*([0-9])|FE|FP|LC|ATOMIC|SEEK|SIG|EXIT)_+([A-Z0-9_])",
    "@(CLOCKS_PER_SEC|DECIMAL_DIG|HUGE_VAL?([FL])|L_tmpnam|MATH_ERR@(NO|EXCEPT)|ONCE_FLAG_INIT|TIME_UTC)",
    "@(TSS_DTOR_ITERATIONS|M_@(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2))",
    "@(clock|?(l|ll|imax)div|double|femode|fenv|fexcept|float|fpos|max_align|mbstate|nullptr|sig_atomic)_t",
    "@(time|wctrans|wctype|wint|cnd|mtx|thrd|thrd_start|tss|tss_dtor)_t",
    "atomic_@(bool|?([su])char|?(u)short|?(u)int|?(u)?(l)long|*_t|init|is_lock_free|*_fence)",
    "atomic_@(flag|compare_exchange|exchange|fetch|load|store)?(_*)",
    "memory_order?(_*)",
    "@(cnd|mtx)_@(init|destroy|broadcast|signal|?(timed)wait|?(timed|try|un)lock|plain|recursive|timed)",
    "thrd_@(busy|create|current|detach|equal|error|exit|join|nomem|sleep|success|timedout|yield)",
    "@(tss_@(create|delete|get|set)|va_@(arg|copy|end|list|start)|timespec_get?(res)|@(gm|local)time_r)",
    "@(aligned_alloc|?(at_)quick_exit|call_once|once_flag|jmp_buf|kill_dependency|math_errhandling)",
    "f@(maximum|minimum)_@(mag|num|mag_num)?([fl])"};

// ISO C's headers, and those that they and C++'s include on Linux. Each is between spaces.
constexpr std::string_view kSystemHeaders =
    " assert complex ctype errno fenv inttypes iso646 limits locale math setjmp signal stdalign stdarg "
    "stdatomic"
    " stdbit stdbool stdckdint stdio stdlib stdnoreturn string tgmath threads time uchar wchar wctype"
    " alloca endian features float libintl pthread sched stddef stdint strings syslimits unistd ";

bool is_listed(std::string_view list, const std::string& word) {
  return list.find(' ' + word + ' ') != std::string_view::npos;
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_printable(char c) { return c >= ' ' && c <= '~'; }
bool continues_utf8(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }

}  // namespace

std::string c_word(std::string_view name) {
  std::string word;
  for (const char c : name) {
    if (!continues_utf8(c)) word += is_letter(c) || is_digit(c) ? c : '_';
  }
  return word;
}

std::string c_identifier(std::string_view name) {
  std::string word = c_word(name);
  word.erase(0, word.find_first_not_of('_'));
  const std::string upper = upper_case(word);
  if (word.empty()) return "unnamed";
  if (is_digit(word[0]) || upper == "MLPK" || upper.starts_with("MLPK_")) return "m_" + word;
  return is_listed(kReserved, word) ? word + '_' : word;
}

std::string unreserved(const std::string& identifier) {
  constexpr size_t kLongestStandardName = 48;
  const auto matches = [&](const char* pattern) {
    return fnmatch(pattern, identifier.c_str(), FNM_EXTMATCH) == 0;
  };
  if (identifier.size() > kLongestStandardName || identifier.ends_with('_')) return identifier;
  return is_listed(kReserved, identifier) || std::ranges::any_of(kStandardNames, matches) ? identifier + '_'
                                                                                          : identifier;
}

std::string trouble_with_package(const std::string& name) {
  // Some file systems ignore case.
  if (is_listed(kSystemHeaders, lower_case(name)))
    return fmt::format("with -I, its {}.h hides the system's header", name);
  const std::string init = name + "_init";
  return unreserved(init) == init ? "" : fmt::format("ISO C has a {} too", init);
}

std::string NameScope::add_exactly(const std::string& identifier) {
  std::string candidate = identifier;
  int& number = last_numbers_.try_emplace(upper_case(identifier), 1).first->second;
  while (!taken_.insert(upper_case(candidate)).second) candidate = fmt::format("{}_{}", identifier, ++number);
  return candidate;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  return result;
}

std::string c_comment_text(std::string_view text) {
  std::string result;
  for (const char original : text) {
    if (continues_utf8(original)) continue;
    const char c = is_printable(original) && original != '\\' ? original : '_';
    const char last = result.empty() ? ' ' : result.back();
    if ((last == '*' && c == '/') || (last == '/' && c == '*') || (last == '?' && c == '?')) result += ' ';
    result += c;
  }
  return result;
}

std::string c_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    // An escaped question mark cannot form a trigraph, and three octal digits cannot swallow a fourth.
    if (c == '"' || c == '\\' || c == '?') result += '\\';
    result += is_printable(c) ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return result + '"';
}

}  // namespace mlpk
