#include "runtime/feed/inputs.h"

#include <algorithm>
#include <map>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/strings.h"
#include "formats/package/test_vector.h"
#include "runtime/feed/fitting.h"
#include "runtime/feed/pictures.h"
#include "runtime/feed/recordings.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using manifest::Port;
using spec::Preprocessing;
using Slots = std::vector<std::optional<Given>>;

bool has_form(const std::optional<Given>& slot, Form form) { return slot && slot->form == form; }

// The package's record, under the flags for all inputs, under those for this one.
Preprocessing choices_for(const Port& port, const Reading& reading) {
  return overridden(port.preprocessing.value_or(Preprocessing{}), reading.preprocessing, port.name);
}

// A flag that would change nothing is a mistake about what the files hold.
void check_flags_apply(const manifest::Function& function, const Slots& slots, const Reading& reading) {
  Values names = names_of(function.inputs);
  const auto has = [&](Form form, const std::string& key) {
    for (size_t i = 0; i < slots.size(); ++i) {
      if (has_form(slots[i], form) && (key == kEveryInput || key == names[i])) return true;
    }
    return false;
  };
  for (const auto& [key, choices] : reading.preprocessing) {
    const std::string flags = preprocessing_text(choices);
    if (key != kEveryInput && std::ranges::count(names, key) == 0)
      fail("{} is for {}, but there is no such input{}", flags, quote(key),
           suggest_and_list(key, names, "inputs"));
    const std::string none = key == kEveryInput ? "no input is" : quote(key) + " is not";
    // These two also say how an output becomes a picture.
    Preprocessing rest = choices;
    rest.layout.reset();
    rest.channel_order.reset();
    if (concerns_images(rest) && !has(Form::Picture, key))
      fail("{} is for pictures, but {} a PNG or JPEG file\n  arrays and tables are taken as they are", flags,
           none);
    if (choices.sample_rate && !reading.gives_sound && !has(Form::Recording, key))
      fail("--sample-rate is for recordings, but {} one", none);
  }
  if (reading.hop && !has(Form::Recording, std::string(kEveryInput)))
    fail("--hop is for recordings, but no input is one");
}

// Models that work at several rates are told theirs through an input.
std::optional<int64_t> rate_input(const manifest::Function& function, const std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].size() == 1 && tensors[i].as_int(0) > 0 && names_sample_rate(function.inputs[i].name))
      return tensors[i].as_int(0);
  }
  return std::nullopt;
}

Windows sound_for(const Given& given, const manifest::Function& function, const Port& port,
                  const Reading& reading, std::optional<int64_t> told) {
  std::optional<int64_t> rate = choices_for(port, reading).sample_rate;
  if (!rate && told && *told != given.sample_rate) {
    fail("{0} has {1} samples a second, but the model is told {2}\n  convert it with --sample-rate {2}",
         given.origin, given.sample_rate, *told);
  }
  if (rate && told && *rate != *told) {
    fail(
        "{0} would be given at {1} samples a second, but the model is told {2}\n  convert it with "
        "--sample-rate {2}, or tell the model {1}",
        given.origin, *rate, *told);
  }
  return recording_input(given, function, port, rate ? rate : told, reading.hop, reading.note);
}

void check_complete(const manifest::Function& function, const Slots& slots) {
  Values missing;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (!slots[i]) missing.push_back(quote(function.inputs[i].name));
  }
  if (missing.empty()) return;
  fail(
      "{} lacks the input {}\n  {}\n  give {}each with -i INPUT=FILE, or use --bench to run on random values",
      quote(function.name), joined(missing), printable(manifest::signature_text(function)),
      std::ranges::any_of(function.inputs, manifest::is_one_text) ? "a text with --text TEXT, or " : "");
}

// Wide integers are mostly indices and masks, for which 0 and 1 are valid.
void make_up_missing(const manifest::Function& function, const Slots& slots, std::vector<Tensor>& tensors) {
  std::map<std::string, int64_t> sizes;  // of free dimensions, as given
  for (size_t i = 0; i < slots.size(); ++i) {
    const Port& port = function.inputs[i];
    const int64_t extra = tensors[i].rank() - std::ssize(port.shape);
    for (size_t axis = 0; slots[i] && axis < port.shape.size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&port.shape[axis]))
        sizes[*name] = tensors[i].shape()[axis + extra];
    }
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) continue;
    const Port& port = function.inputs[i];
    manifest::TestInput input{.shape = port.max_shape, .seed = static_cast<int64_t>(i), .high = 1};
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&port.shape[axis]);
      if (name != nullptr && sizes.contains(*name)) input.shape[axis] = sizes.at(*name);
    }
    // The bound of a picture or a recording of any size is no usual size.
    constexpr int64_t kUnusual = 1 << 28;
    constexpr int64_t kUsual = 1 << 18;
    for (bool shrinks = element_count(input.shape) > kUnusual && (port.picture || port.preprocessing);
         shrinks;) {
      shrinks = false;
      for (size_t axis = 0; axis < port.shape.size() && element_count(input.shape) > kUsual; ++axis) {
        if (input.shape[axis] / 2 < std::max<int64_t>(range_of(function, port, axis).min, 1)) continue;
        input.shape[axis] /= 2;
        shrinks = true;
      }
    }
    if (is_float(port.dtype)) input.low = -1;
    tensors[i] = seeded_tensor(port.dtype, input);
    if (holds_strings(port)) tensors[i] = tensors[i].with_text(std::make_shared<const std::string>("a"));
  }
}

}  // namespace

Inputs gather_inputs(const manifest::Function& function, const Slots& slots, const Reading& reading,
                     bool make_up) {
  if (!make_up) check_complete(function, slots);
  check_flags_apply(function, slots, reading);

  Inputs inputs{.tensors = std::vector<Tensor>(slots.size()), .picture = choices_for({}, reading)};
  bool has_picture = false;
  for (size_t i = 0; i < slots.size(); ++i) {
    const Port& port = function.inputs[i];
    if (has_form(slots[i], Form::Picture)) {
      inputs.tensors[i] = picture_input(*slots[i], function, port, choices_for(port, reading), reading.note);
      if (!std::exchange(has_picture, true)) inputs.picture = choices_for(port, reading);
    } else if (slots[i] && !has_form(slots[i], Form::Recording)) {
      inputs.tensors[i] = fitted(*slots[i], function, port, reading);
    }
  }
  const std::optional<int64_t> told = rate_input(function, inputs.tensors);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (!has_form(slots[i], Form::Recording)) continue;
    const auto [tensor, cut] = sound_for(*slots[i], function, function.inputs[i], reading, told);
    inputs.tensors[i] = tensor;
    if (cut) inputs.cuts[i] = cut;
    inputs.sample_rate =
        choices_for(function.inputs[i], reading).sample_rate.value_or(told.value_or(slots[i]->sample_rate));
  }
  make_up_missing(function, slots, inputs.tensors);
  return inputs;
}

}  // namespace mlpk::feed
