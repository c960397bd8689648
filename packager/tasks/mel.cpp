// A frame overlaps its neighbours, so the samples are cut into hops, and a frame's spectrum is a sum of one
// product for each hop that it spans. The window is in the matrices.
#include "packager/tasks/mel.h"

#include <cmath>
#include <numbers>

namespace mlpk::tasks {
namespace {

using ir::Fn;

constexpr double kTopHertz = 8000;
constexpr double kLeastEnergy = 1e-10;
constexpr double kDecadesKept = 8;

// Slaney's scale: linear to 1 kHz, which is 15 mels, and logarithmic above.
double hertz_of(double mel) {
  return mel < 15 ? 200 * mel / 3 : 1000 * std::exp(std::log(6.4) / 27 * (mel - 15));
}

// [bins, bands]: triangles of equal area.
Tensor filters(const Mel& mel) {
  const double top = 15 + 27 * std::log(kTopHertz / 1000) / std::log(6.4);
  Tensor weights = Tensor::zeros(DType::F32, {mel.fft / 2 + 1, mel.bands});
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t bin = i / mel.bands;
    const double hertz = static_cast<double>(bin * mel.rate) / static_cast<double>(mel.fft);
    const auto edge = [&](int64_t step) {
      return hertz_of(top * static_cast<double>(i % mel.bands + step) / static_cast<double>(mel.bands + 1));
    };
    const double height =
        std::min((hertz - edge(0)) / (edge(1) - edge(0)), (edge(2) - hertz) / (edge(2) - edge(1)));
    weights.set_double(i, std::max(height, 0.0) * 2 / (edge(2) - edge(0)));
  }
  return weights;
}

// [length, 2 * bins]: cosines and then sines, under Hann's window, for the samples from `first` on.
Tensor waves(const Mel& mel, int64_t first, int64_t length) {
  const int64_t bins = mel.fft / 2 + 1;
  const auto angle = [&](int64_t steps) {
    return 2 * std::numbers::pi * static_cast<double>(steps % mel.fft) / static_cast<double>(mel.fft);
  };
  Tensor weights = Tensor::zeros(DType::F32, {length, 2 * bins});
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t sample = first + i / (2 * bins);
    const double phase = angle(sample * (i % bins));
    weights.set_double(
        i, (1 - std::cos(angle(sample))) / 2 * (i % (2 * bins) < bins ? std::cos(phase) : std::sin(phase)));
  }
  return weights;
}

Value log_mel(Builder& b, const Mel& mel, Value hops) {
  b.set_origin("mel");
  const Dim count = hops.dim(0) - (mel.hops_in_a_frame() - 1);
  const int64_t bins = mel.fft / 2 + 1;
  Value spectrum;
  for (int64_t hop = 0; hop < mel.hops_in_a_frame(); ++hop) {
    const int64_t length = std::min(mel.hop, mel.fft - hop * mel.hop);
    const Value part = b.matmul(b.slice(hops, {hop, 0}, {1, 1}, {count, length}),
                                b.constant(waves(mel, hop * mel.hop, length), "waves"));
    spectrum = spectrum ? b.add(spectrum, part) : part;
  }
  const Value real = b.slice(spectrum, 1, 0, bins);
  const Value imaginary = b.slice(spectrum, 1, bins, bins);
  const Value energies = b.matmul(b.add(b.mul(real, real), b.mul(imaginary, imaginary)),
                                  b.constant(filters(mel), "mel filters"));
  return b.mul(b.unary(Fn::Log, b.max(energies, kLeastEnergy)), std::numbers::log10e);
}

// Quiet bands are small differences of large terms.
ir::FunctionPtr kept_wide(const ir::FunctionPtr& function) {
  ir::Function copy = *function;
  copy.may_narrow = false;
  return std::make_shared<const ir::Function>(std::move(copy));
}

}  // namespace

Mel read_mel(Folder& folder) {
  const Settings config = folder.settings("preprocessor_config.json", true);
  if (!config["chunk_length"])
    config.fail("has no chunk_length, so its features are not of the kind that is supported: Whisper's");
  for (const char* key : {"dither", "padding_value", "do_normalize"}) config[key].refuse_unless(0);
  if (config["padding_side"].text("right") != "right") config["padding_side"].refuse();
  Mel mel = {.rate = config["sampling_rate"].integer(1, kMaxSampleRate),
             .fft = config["n_fft"].integer(2, 4096),
             .bands = config["feature_size"].integer(2, 1024)};
  if (mel.fft % 2 != 0) config["n_fft"].refuse();
  mel.hop = config["hop_length"].integer((mel.fft + 15) / 16, mel.fft);
  const int64_t samples = config["chunk_length"].integer(1, 600) * mel.rate;
  if (samples % mel.hop != 0 || samples < 2 * mel.fft)
    config["chunk_length"].refuse("it must be a whole number of hops, and several frames");
  mel.frames = samples / mel.hop;
  return mel;
}

ir::Port samples_input(const Dim& count, int64_t rate) {
  return {.name = "samples", .type = {DType::F32, {count}}, .preprocessing = {.sample_rate = rate}};
}

ir::FunctionPtr mel_part(const Mel& mel) {
  const auto body = [&](Builder& b) {
    const Dim count = b.free_symbol("count", 1, mel.frames);
    b.output(
        "mel",
        log_mel(b, mel, b.input("samples", {DType::F32, {count + (mel.hops_in_a_frame() - 1), mel.hop}})));
  };
  return kept_wide(define("mel", body, ir::Convention::Part));
}

ir::FunctionPtr mel_stage(const Mel& mel) {
  return kept_wide(define("mel", [&](Builder& b) {
    const int64_t length = mel.frames * mel.hop;
    const int64_t hops = mel.frames + mel.hops_in_a_frame() - 1;
    const Value samples = add_input(b, samples_input(b.free_symbol("sample_count", 1, length), mel.rate));
    const Value padded = b.pad(samples, {0}, {length - samples.dim(0)}, 0.0);
    const Value place = b.unary(Fn::Abs, b.sub(b.iota(hops * mel.hop), b.size(mel.fft / 2)));
    const Value mirrored = b.take(padded, b.min(place, b.sub(b.size(2 * (length - 1)), place)), 0);
    const Value levels = log_mel(b, mel, b.reshape(mirrored, {hops, mel.hop}));
    const Value clipped = b.max(levels, b.sub(b.reduce(ir::Reduction::Max, levels, {0, 1}), kDecadesKept));
    b.output("input_features", b.with_rank(b.transpose(b.div(b.add(clipped, 4), 4), {1, 0}), 3));
  }));
}

}  // namespace mlpk::tasks
