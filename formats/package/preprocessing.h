// How pictures and recordings become a function's inputs: the choices, and what an input's shape says.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/package/manifest.h"

namespace mlpk {

// By input name. The choices under kEveryInput are for each input that can use them.
using PreprocessingByInput = std::map<std::string, spec::Preprocessing>;
inline constexpr std::string_view kEveryInput = "*";

// Where a picture lies in a tensor. The axes before `first` count pictures.
struct ImageAxes {
  int first = 0;
  std::optional<int> channels;  // none for one grey channel that has no axis
  int height = 0;
  int width = 0;  // the same as `height` where a picture is flattened into one axis
  spec::ImageLayout layout = spec::ImageLayout::Nchw;

  bool is_flat() const { return height == width; }
};

// The ways in which the shape could hold a picture of 1, 3 or 4 channels. More than one is an ambiguity.
std::vector<ImageAxes> image_axes(const manifest::Port& port, std::optional<spec::ImageLayout> layout);

inline constexpr int64_t kMaxPictureSide = 16'384;  // for a function on pictures
inline constexpr int64_t kMaxSampleRate = 1'000'000;

// For the name of an input, or a key in a model's metadata.
bool names_sample_rate(std::string_view name);

// Whether any choice is about pictures.
bool concerns_images(const spec::Preprocessing& choices);

// `base`, with whatever `given` sets. The scale, mean and std are one formula, but are replaced one by one.
spec::Preprocessing overridden(spec::Preprocessing base, const spec::Preprocessing& given);

// The same with the choices for every input, and then with those for this one.
spec::Preprocessing overridden(spec::Preprocessing base, const PreprocessingByInput& given,
                               const std::string& input);

// Fails for numbers that are not valid, and for choices that the input cannot use.
void check_preprocessing(const spec::Preprocessing& choices, const manifest::Port& port);

// Writes the choices into the inputs that they are for, over any that those have. Fails for a name that no
// input has, and for choices that no input can use.
void record_preprocessing(const PreprocessingByInput& choices, std::vector<manifest::Function>& functions);

// What a pixel is multiplied by for an input of real numbers.
double scale_of(const spec::Preprocessing& choices);

// What a caller must know of an input beyond its type, or nothing: "RGB pixels as (pixel * 1/255 - 0.5) /
// 0.5".
std::string expectation_text(const manifest::Port& port);

// As flags: "--mean 0.5 --channel-order bgr".
std::string preprocessing_text(const spec::Preprocessing& choices);

}  // namespace mlpk
