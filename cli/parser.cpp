#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/command.h"
#include "cli/program.h"
#include "formats/base/suggest.h"

namespace mlpk::cli {
namespace {

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Command& command) : command_(command) { column_width(34); }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return fmt::format("\nUsage: {} {} {}\n", program().name, command_.name, command_.usage);
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_name().empty() ? "" : " " + option->get_type_name();
  }
  std::string make_footer(const CLI::App* /*app*/) const override {
    std::string text = "Examples:\n";
    for (const std::string& example : command_.examples) text += "  " + example + "\n";
    return text;
  }

 private:
  const Command& command_;
};

void add_flag(CLI::App& app, const Flag& flag) {
  CLI::Option* option = nullptr;
  if (bool* const* on = std::get_if<bool*>(&flag.into)) {
    option = app.add_flag(flag.names, **on, flag.help);
  } else if (Value* const* value = std::get_if<Value*>(&flag.into)) {
    const auto store = [into = *value](const std::string& text) { *into = text; };
    option = app.add_option_function<std::string>(flag.names, store, flag.help);
  } else {
    // A flag takes one value each time that it is given, so that it cannot swallow a positional argument.
    option = app.add_option(flag.names, *std::get<Values*>(flag.into), flag.help);
    option->allow_extra_args(option->get_positional());
  }
  option->type_name(flag.value_name)->group(flag.group);
}

void refuse_extras(const CLI::App& app) {
  Values extras = app.remaining();
  std::erase(extras, "--");
  if (extras.empty()) return;
  const auto flag =
      std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
  if (flag == extras.end()) misuse("the argument {} is one too many", quote(extras[0]));

  Values names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  const std::string wanted = flag->substr(0, flag->find('='));
  misuse("there is no flag {}{}", quote(wanted), suggest_and_list(wanted, names, "flags"));
}

}  // namespace

std::optional<std::string> parse(const Command& command, const Values& arguments) {
  CLI::App app(command.summary + ".");
  app.formatter(std::make_shared<HelpFormatter>(command));
  app.set_help_flag("-h,--help", "Show this text");
  app.allow_extras();
  for (const Flag& flag : command.flags) add_flag(app, flag);
  try {
    app.parse(Values(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    std::string text = app.help();
    // CLI11 leaves two empty lines between groups.
    for (size_t at = 0; (at = text.find("\n\n\n", at)) != std::string::npos;) text.erase(at, 1);
    return text;
  } catch (const CLI::ParseError& error) {
    misuse("{}", error.what());
  }
  refuse_extras(app);
  return std::nullopt;
}

}  // namespace mlpk::cli
