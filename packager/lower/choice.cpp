#include "packager/lower/choice.h"

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/suggest.h"

namespace mlpk::lower {
namespace {

constexpr kernels::Tile kLargestTile = {28, 8};

const kernels::Generator& generator_named(const std::string& algorithm) {
  std::vector<std::string> names;
  for (const kernels::Generator& generator : kernels::generators()) {
    if (generator.algorithm == algorithm) return generator;
    names.emplace_back(generator.algorithm);
  }
  fail("--schedule knows no algorithm {}{}", quote(algorithm),
       suggest_and_list(algorithm, names, "algorithms"));
}

kernels::Tile parse_tile(const std::string& text) {
  for (int rows = 1; rows <= kLargestTile.rows; ++rows) {
    for (int vectors = 1; vectors <= kLargestTile.vectors; ++vectors) {
      if (text == fmt::format("{}x{}", rows, vectors)) return {rows, vectors};
    }
  }
  fail("--schedule takes a tile of rows by vectors, from 1x1 to {}x{}, but has {}", kLargestTile.rows,
       kLargestTile.vectors, quote(text));
}

}  // namespace

// A node's name may hold both '=' and ':'.
Override parse_override(const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::string wanted = text.substr(equals + 1);
  const size_t colon = wanted.find(':');
  Override result{text, equals == std::string::npos ? "" : text.substr(0, equals),
                  &generator_named(wanted.substr(0, colon))};
  if (colon == std::string::npos) return result;
  if (!result.generator->takes_tile) fail("--schedule cannot set a tile for {}", result.generator->algorithm);
  result.tile = parse_tile(wanted.substr(colon + 1));
  return result;
}

Choice choose(kernels::Kernel& kernel, kernels::Settings& settings,
              const std::vector<const Override*>& overrides, Version& version) {
  Choice choice;
  double least = 0;
  std::vector<const kernels::Generator*> able;
  for (const kernels::Generator& generator : kernels::generators()) {
    const kernels::Cost cost = generator.cost(kernel);
    if (!cost) continue;
    able.push_back(&generator);
    version.costs.emplace_back(generator.algorithm, *cost);
    if (choice.generator != nullptr && *cost >= least) continue;
    choice.generator = &generator;
    least = *cost;
  }
  if (able.empty()) bug("no kernel computes {}", name(kernel.anchor().op));
  for (const Override* override : overrides) {
    if (contains(able, override->generator)) choice = {override->generator, override};
  }
  if (choice.override != nullptr) settings.tile = choice.override->tile;
  if (choice.generator->offer != nullptr) version.schedule = choice.generator->offer(kernel);
  version.schedule.algorithm = choice.generator->algorithm;
  kernel.set_schedule(version.schedule);
  return choice;
}

}  // namespace mlpk::lower
