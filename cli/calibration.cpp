#include "cli/calibration.h"

#include "cli/console.h"
#include "formats/base/percent.h"
#include "formats/package/footprint.h"

namespace mlpk::cli {
namespace {

std::string layers_text(const std::vector<manifest::LayerPrecision>& layers) {
  std::map<std::string, size_t> counts;
  for (const manifest::LayerPrecision& layer : layers) {
    const bool takes_floats = layer.inputs == manifest::LayerInputs::Float32;
    const std::string_view weights = value::key_of(layer.weights);
    ++counts[layer.weights == (takes_floats ? DType::F32 : DType::I8)
                 ? fmt::format("in {}", weights)
                 : fmt::format("with {} weights on {}", weights, takes_floats ? "floats" : "int8")];
  }
  const std::string text =
      joined(counts, ", ", [](const auto& kind) { return fmt::format("{} {}", kind.second, kind.first); });
  const int64_t widened = std::ranges::count(layers, true, &manifest::LayerPrecision::widened);
  return widened == 0 ? text : fmt::format("{}; {} widened for the budget", text, widened);
}

}  // namespace

std::string calibration_text(const manifest::Manifest& manifest) {
  constexpr size_t kMostOutputs = 8;
  const manifest::Calibration& calibration = manifest.calibration.value();
  Rows rows = {{"samples", fmt::format("{} to calibrate, and {} held out to measure against the float model",
                                       calibration.samples, calibration.held_out)},
               {"layers", layers_text(calibration.layers)}};
  for (const manifest::FloatFootprint& before : calibration.floats) {
    const manifest::Target* target = find_named(manifest.targets, before.target);
    if (target == nullptr) continue;
    const std::string place = manifest.targets.size() > 1 ? " on " + before.target : "";
    rows.push_back({"size", fmt::format("{} of weights{}, from {}", size_text(target->weights.size), place,
                                        size_text(before.weights_bytes))});
    rows.push_back({"RAM", fmt::format("{} of workspace{}, from {}", size_text(footprint(*target).workspace),
                                       place, size_text(before.workspace_bytes))});
  }
  std::vector<manifest::OutputError> outputs = calibration.outputs;
  std::ranges::sort(outputs, {},
                    [](const manifest::OutputError& one) { return std::pair(-one.error, one.name); });
  const std::string budget =
      calibration.max_error ? fmt::format(" (at most {})", percent(*calibration.max_error)) : "";
  for (const manifest::OutputError& output :
       std::span(outputs).first(std::min(outputs.size(), kMostOutputs))) {
    rows.push_back(
        {"error", fmt::format("{} in {}{}{}", percent(output.error), output.name, budget,
                              output.top1 ? ", with top-1 agreement of " + percent(*output.top1) : "")});
  }
  if (outputs.size() > kMostOutputs)
    rows.push_back(
        {"", fmt::format("and less in {}", counted(outputs.size() - kMostOutputs, "other output"))});
  std::string text = table(rows, "<<");
  text.pop_back();
  return text;
}

}  // namespace mlpk::cli
