#include "packager/package/users_c.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "packager/emit/invoke.h"
#include "packager/emit/prelude.h"
#include "packager/toolchain/survey.h"

namespace mlpk::package {
namespace {

using compose::CModule;
using Names = std::vector<std::string>;

std::string indented(std::string_view messages) {
  if (messages.ends_with('\n')) messages.remove_suffix(1);
  return "\n  " + joined(split(messages, "\n"), "\n  ", printable);
}

// The declarations come first, so that the compiler holds each definition against its signature.
std::string prologue(const CModule& module, const std::string& prefix) {
  std::string text = "#include <stdint.h>\n#line 1 \"(signatures)\"\n";
  for (const CModule::Export& one : module.exports)
    text += emit::extern_prototype(*one.function, prefix + one.symbol) + ";\n";
  for (const auto& [name, value] : module.defines) text += fmt::format("#define {} {}\n", name, value);
  return text;
}

std::string advice_for(std::string_view messages) {
  if (messages.find("conflicting types") != std::string::npos &&
      messages.find("(signatures)") != std::string::npos)
    return "\n  a function must be defined as its `signature` declares it";
  if (messages.find("call to undeclared") != std::string::npos)
    return "\n  there is no C library, only a part of math.h and of string.h; define what else you need";
  if (messages.find("file not found") != std::string::npos) {
    return "\n  the standard headers are float.h, limits.h, math.h, stdalign.h, stdarg.h, stdbool.h,"
           " stddef.h,\n  stdint.h and string.h; list the folders of your own under `include`";
  }
  return "";
}

// A module as the user spelled it, compiled for one target.
class Check {
 public:
  Check(const CModule& module, const target::Target& target, const Notes& note) : module_(module) {
    std::vector<SourceFile> headers = module.headers;
    for (const SourceFile& header : module.headers) emit::add_prelude_headers(header.text, headers);
    for (const CModule::Unit& unit : module.units) emit::add_prelude_headers(unit.file.text, headers);
    toolchain::FileTree tree;
    for (const SourceFile& header : headers) tree[header.name] = Bytes(header.text);

    Names flags = target::machine_flags(target);
    flags.insert(flags.end(), {"-Werror=return-type", "-Wno-c11-extensions", "-Wno-c23-extensions"});
    for (const CModule::Unit& unit : module.units) {
      tree[unit.file.name] = Bytes(prologue(module, "") + unit.file.text);
      const toolchain::Survey& survey =
          surveys_.emplace_back(toolchain::survey_c(tree, unit.file.name, target.triple, flags));
      if (!survey.compiles) {
        refuse(fmt::format("{} does not compile for {}{}{}", printable(unit.shown), target.name,
                           indented(survey.messages), advice_for(survey.messages)));
      }
      if (!survey.messages.empty() && note)
        note(printable(unit.shown) + " has warnings" + indented(survey.messages));
      add_definitions(surveys_.size() - 1);
    }
  }

  // Gives the module's global symbols, unless it breaks a rule.
  Names symbols() {
    Names names;
    for (const auto& [name, unit] : owners_) names.push_back(name);
    for (const CModule::Export& one : module_.exports) {
      if (owners_.contains(one.symbol)) continue;
      fail("{}the C sources do not define {}{}\n  expected {}", one.place, quote(one.symbol),
           did_you_mean(one.symbol, names), emit::extern_prototype(*one.function, one.symbol));
    }
    for (size_t unit = 0; unit < surveys_.size(); ++unit) check_unit(unit);
    return names;
  }

 private:
  using Function = std::pair<size_t, std::string>;  // its unit and its name

  [[noreturn]] void refuse(const std::string& message) const {
    throw Error(module_.exports.at(0).place + message);
  }
  std::string shown(size_t unit) const { return printable(module_.units[unit].shown); }

  void add_definitions(size_t unit) {
    for (const std::string& name : surveys_[unit].defined) {
      const auto [owner, is_new] = owners_.emplace(name, unit);
      if (!is_new)
        refuse(fmt::format("{} and {} both define {}\n  make one of them static", shown(owner->second),
                           shown(unit), quote(name)));
    }
  }

  void check_unit(size_t unit) {
    const toolchain::Survey& survey = surveys_[unit];
    for (const std::string& name : survey.needed) {
      if (owners_.contains(name) || name == "memcpy" || name == "memmove" || name == "memset") continue;
      refuse(
          fmt::format("{} needs {}, which none of its module's sources defines\n  a package links with "
                      "nothing else, so add the file that has it to `sources`",
                      shown(unit), quote(name)));
    }
    if (!survey.variables.empty()) {
      refuse(
          fmt::format("{} has the variable {}, but instances share nothing that changes\n  make it const, or "
                      "keep it in the function's `workspace` or `states`",
                      shown(unit), quote(*survey.variables.begin())));
    }
    if (!survey.unbounded.empty()) {
      refuse(fmt::format(
          "in {}, the stack of {} has no bound\n  give its arrays fixed sizes, or use `workspace`",
          shown(unit), quote(*survey.unbounded.begin())));
    }
    for (const auto& [name, callees] : survey.calls) refuse_recursion({unit, name});
  }

  void refuse_recursion(const Function& function) {
    const auto [state, is_new] = finished_.emplace(function, false);
    if (!is_new && !state->second) {
      refuse(fmt::format("in {}, {} is recursive, so its stack has no bound\n  write it as a loop",
                         shown(function.first), quote(function.second)));
    }
    const toolchain::Survey& survey = surveys_[function.first];
    if (is_new && survey.calls.contains(function.second)) {
      for (const std::string& callee : survey.calls.at(function.second)) {
        const bool is_elsewhere = survey.needed.contains(callee) && owners_.contains(callee);
        refuse_recursion({is_elsewhere ? owners_.at(callee) : function.first, callee});
      }
    }
    state->second = true;
  }

  const CModule& module_;
  std::vector<toolchain::Survey> surveys_;  // by unit
  std::map<std::string, size_t> owners_;    // the unit of each global symbol
  std::map<Function, bool> finished_;
};

}  // namespace

void add_users_c(std::span<const CModule> modules, const std::string& name, const target::Target& target,
                 const Notes& note, emit::TargetCode& code) {
  for (const CModule& module : modules) {
    const std::string prefix = name + "_" + module.symbol_prefix();
    const auto is_called = [&](const CModule::Export& one) {
      return code.externs.contains(prefix + one.symbol);
    };
    if (std::ranges::none_of(module.exports, is_called)) continue;

    std::string head =
        "/* Hand-written C, with the package's prefix on its symbols. It keeps its own licence. */\n"
        "#include \"mlpk_system.h\"\n" +
        prologue(module, prefix);
    for (const std::string& symbol : Check(module, target, note).symbols())
      head += fmt::format("#define {0} {1}{0}\n", symbol, prefix);
    for (const CModule::Unit& unit : module.units) {
      code.sources.push_back({unit.file.name, head + unit.file.text, {"-fvisibility=hidden"}, true});
      emit::add_prelude_headers(unit.file.text, code.sources);
    }
    for (const SourceFile& header : module.headers) {
      code.sources.push_back(header);
      emit::add_prelude_headers(header.text, code.sources);
    }
  }
}

}  // namespace mlpk::package
