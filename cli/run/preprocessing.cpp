#include "cli/run/preprocessing.h"

#include <cmath>
#include <set>

#include "formats/base/escape.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::cli {
namespace {

using spec::Preprocessing;

double number_or_nan(std::string_view text) { return parse_all<double>(trimmed(text)).value_or(NAN); }

// "0.485,0.456,0.406", also in the brackets that it has in a training script.
std::vector<double> parse_reals(std::string_view text, std::string_view flag) {
  if (text.size() > 1 && (text.starts_with('[') || text.starts_with('(')) &&
      (text.ends_with(']') || text.ends_with(')'))) {
    text = text.substr(1, text.size() - 2);
  }
  return mapped<double>(split(text, ","),
                        [&](const std::string_view part) { return parse_real(part, flag); });
}

template <class Enum>
Enum parse_choice(std::string_view text, std::string_view flag) {
  Values keys;
  for (const auto& [value, key] : enum_keys(Enum{})) keys.emplace_back(key);
  check_choice(lower_case(text), flag, keys);
  return value::from_key<Enum>(lower_case(text)).value_or(Enum{});
}

int64_t parse_count(std::string_view text, std::string_view flag) {
  return parse_integer(text, flag, 1, 1'000'000);
}

template <class Field, class Parse>
void collect(const Values& texts, std::string_view flag, Field Preprocessing::* field, Parse parse,
             PreprocessingByInput& choices) {
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    const size_t equals = text.rfind('=');  // a model's names may hold one
    const bool is_named = equals != std::string::npos;
    const std::string input = is_named ? stored_name(text.substr(0, equals)) : std::string(kEveryInput);
    if (!seen.insert(input).second)
      misuse("{} is given twice\n  for several inputs, write INPUT=VALUE", flag);
    choices[input].*field = parse(std::string_view(text).substr(is_named ? equals + 1 : 0), flag);
  }
}

}  // namespace

double parse_real(std::string_view text, std::string_view what) {
  const size_t slash = text.find('/');
  const double value = number_or_nan(text.substr(0, slash)) /
                       (slash == std::string_view::npos ? 1 : number_or_nan(text.substr(slash + 1)));
  if (!std::isfinite(value)) misuse("{} takes numbers such as 0.5 or 1/255, but has {}", what, quote(text));
  return value;
}

Command with_preprocessing_flags(Command command, PreprocessingArguments& arguments) {
  return with_group(
      std::move(command), "Pictures and recordings (each flag also takes INPUT=VALUE)",
      {
          {"--scale", "1/255", "A pixel of 0..255 becomes (pixel * scale - mean) / std", &arguments.scale},
          {"--mean", "R,G,B", "One number, or one for each of the model's channels", &arguments.mean},
          {"--std", "R,G,B", "Likewise", &arguments.std},
          {"--channel-order", "rgb|bgr", "The model's order (default: rgb)", &arguments.channel_order},
          {"--layout", "nchw|nhwc", "Where the channels are (default: from the shape)", &arguments.layout},
          {"--resize", "stretch|crop|pad", "How a picture gets the model's size (default: stretch)",
           &arguments.resize},
          {"--shortest-edge", "N", "Instead, give its shorter side this length, and cut out its middle",
           &arguments.shortest_edge},
          {"--filter", "NAME", "bilinear (the default), bicubic, lanczos or nearest", &arguments.filter},
          {"--sample-rate", "HZ", "The model's rate, to which recordings are converted",
           &arguments.sample_rate},
      });
}

PreprocessingByInput parse_preprocessing(const PreprocessingArguments& arguments) {
  PreprocessingByInput choices;
  collect(arguments.scale, "--scale", &Preprocessing::scale, parse_real, choices);
  collect(arguments.mean, "--mean", &Preprocessing::mean, parse_reals, choices);
  collect(arguments.std, "--std", &Preprocessing::std, parse_reals, choices);
  collect(arguments.channel_order, "--channel-order", &Preprocessing::channel_order,
          parse_choice<spec::ChannelOrder>, choices);
  collect(arguments.layout, "--layout", &Preprocessing::layout, parse_choice<spec::ImageLayout>, choices);
  collect(arguments.resize, "--resize", &Preprocessing::resize, parse_choice<spec::Resize>, choices);
  collect(arguments.shortest_edge, "--shortest-edge", &Preprocessing::shortest_edge, parse_count, choices);
  collect(arguments.filter, "--filter", &Preprocessing::filter, parse_choice<spec::Filter>, choices);
  collect(arguments.sample_rate, "--sample-rate", &Preprocessing::sample_rate, parse_count, choices);
  return choices;
}

}  // namespace mlpk::cli
