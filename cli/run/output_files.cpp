#include "cli/run/output_files.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "cli/command.h"
#include "cli/console.h"
#include "formats/base/error.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/data/json_tensors.h"
#include "formats/data/tensor_file.h"
#include "formats/media/recording.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/tensor/on_disk.h"
#include "formats/tensor/text.h"
#include "runtime/feed/fitting.h"
#include "runtime/feed/pictures.h"

namespace mlpk::cli {
namespace {

Chunks tensor_file(const StoredTensor& output, const std::string& format) {
  return format == "pb" ? Chunks{Bytes(onnx::serialize_tensor_proto(output.name, output.tensor))}
                        : write_npy(output.tensor);
}

int64_t row_count(const Tensor& tensor) { return tensor.rank() == 0 ? 1 : tensor.shape()[0]; }

// Empty for one output that has no names, which is then what numpy.loadtxt reads.
std::string csv_header(const manifest::Function& function, const std::vector<Tensor>& outputs,
                       const OutputRequest& request) {
  Values header;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const manifest::Port& port = function.outputs[i];
    const int64_t rows = row_count(outputs[i]);
    const int64_t width = rows == 0 ? 1 : outputs[i].size() / rows;
    const Values& labels = std::ssize(request.labels) == width ? request.labels : port.labels;
    const bool is_labelled = width > 1 && std::ssize(labels) == width;
    if (outputs.size() == 1 && !is_labelled && port.labels.empty() && !port.text) return {};
    for (int64_t k = 0; k < width; ++k) {
      header.push_back(csv_cell(
          width == 1 ? port.name
                     : fmt::format("{}[{}]", port.name, is_labelled ? labels[k] : std::to_string(k))));
    }
  }
  return joined(header, ",") + "\n";
}

// The outputs stand side by side, a row a line.
std::string csv_lines(const manifest::Function& function, const std::vector<Tensor>& outputs) {
  const int64_t rows = row_count(outputs.at(0));
  std::string text;
  if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.size() == 0; })) return text;
  for (int64_t row = 0; row < rows; ++row) {
    Values cells;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& tensor = outputs[i];
      const int64_t width = tensor.size() / rows;
      for (int64_t k = row * width; k < (row + 1) * width; ++k) {
        if (tensor.text()) {
          cells.push_back(csv_cell(string_at(tensor, k)));
          continue;
        }
        const std::string* label = width == 1 ? label_of_element(function.outputs[i], tensor, k) : nullptr;
        cells.push_back(label != nullptr ? csv_cell(*label) : exact_text(tensor, k));
      }
    }
    text += joined(cells, ",") + "\n";
  }
  return text;
}

void write_csv(const manifest::Function& function, const Outputs& chosen, const OutputRequest& request) {
  const feed::Tensors outputs = chosen.whole();
  const int64_t rows = row_count(outputs.at(0));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (row_count(outputs[i]) == rows) continue;
    fail("{} has one line for each row, but {} has {} and {} has {}\n  give -o a .npz or .json file",
         request.path, quote(function.outputs[0].name), counted(rows, "row"), quote(function.outputs[i].name),
         row_count(outputs[i]));
  }
  OutputFile file(request.path);
  file.write({Bytes(csv_header(function, outputs, request))});
  chosen.each_part([&](const feed::Tensors& part) { file.write({Bytes(csv_lines(function, part))}); });
  file.commit();
}

void write_only_npy(const Outputs& chosen, const std::string& path) {
  OutputFile file(path);
  file.write(write_npy(chosen.whole()[0])[0].span());  // the header
  chosen.each_part([&](const feed::Tensors& part) { file.write(part[0].bytes()); });
  file.commit();
}

// The only output of floats is the sound. A second axis of 2, before or after the samples, is its channels.
void write_sound(const manifest::Function& function, const feed::Tensors& outputs,
                 const OutputRequest& request) {
  const auto is_real = [](const manifest::Port& port) { return is_float(port.dtype) || port.quantization; };
  if (std::ranges::count_if(function.outputs, is_real) != 1)
    fail("{} holds one output of real numbers\n  choose it with --only", request.path);
  const auto port = std::ranges::find_if(function.outputs, is_real);
  const Tensor& stored = outputs[port - function.outputs.begin()];
  const Tensor reals = port->quantization ? feed::dequantize(stored, *port->quantization) : stored;
  Extents axes = reals.shape();
  std::erase(axes, 1);
  const bool is_stereo = axes.size() == 2 && std::ranges::min(axes) == 2;
  const bool has_windows = axes.size() == 2 && !is_stereo && port->max_shape[0] == 1;  // of one call each
  if (reals.size() == 0 || (axes.size() > 1 && !is_stereo && !has_windows))
    fail("the output {} is {}, which is no sound of one or two channels", quote(port->name), describe(reals));
  const std::optional<int64_t> stated = port->preprocessing ? port->preprocessing->sample_rate : std::nullopt;
  constexpr int64_t kUsualRate = 22050;
  const int64_t rate = request.sample_rate.value_or(stated.value_or(kUsualRate));
  if (!request.sample_rate && !stated)
    note(fmt::format("the model states no sample rate, so {} gets {}; set it with --sample-rate",
                     request.path, rate));

  const int64_t channels = is_stereo ? 2 : 1;
  media::Recording sound = {zeros_on_disk(DType::F32, {reals.size() / channels, channels}), rate};
  int64_t clipped = 0;
  for (int64_t i = 0; i < reals.size(); ++i) {
    const double sample = reals.as_double(is_stereo && axes[0] == 2 ? i % 2 * sound.frames() + i / 2 : i);
    if (std::isnan(sample))
      fail("the output {} has nan, which is no sound\n  give -o a .npy file", quote(port->name));
    clipped += std::abs(sample) > 1 ? 1 : 0;
    sound.samples.set_double(i, sample);
  }
  if (clipped > 0)
    note(fmt::format("{} outside -1..1 clipped in {}", counted(clipped, "sample"), request.path));
  write_file(request.path, {media::write_wav(sound)});
}

// Those of an earlier run would pass for this one's.
void refuse_stale_files(const OutputRequest& request, const Values& written) {
  constexpr std::string_view kPrefix = "output_";
  Values stale;
  for (const std::string& path : paths_in(request.path)) {
    const std::string name = path.substr(path.rfind('/') + 1);
    const bool is_output =
        name.starts_with(kPrefix) && path_extension(name) == "." + request.format &&
        path_stem(name).find_first_not_of("0123456789", kPrefix.size()) == std::string::npos;
    if (is_output && std::ranges::count(written, name) == 0) stale.push_back(name);
  }
  if (stale.empty()) return;
  fail("{} has outputs that this run would not replace{}\n  remove them, or give -o another folder",
       request.path, list_line("files", stale));
}

void write_folder(const std::vector<StoredTensor>& named, const std::vector<size_t>& positions,
                  const OutputRequest& request) {
  const Values mistaken = {".jpg", ".jpeg", ".mp3", ".flac", ".txt", ".tsv", ".bin", ".raw", ".xlsx"};
  if (std::ranges::count(mistaken, path_extension(request.path)) > 0 &&
      access(request.path.c_str(), F_OK) != 0)
    note(fmt::format("{} is made a folder; the kinds of file are .npz, .npy, .pb, .csv, .json, .png and .wav",
                     request.path));
  Values names;
  for (const size_t position : positions)
    names.push_back(fmt::format("output_{}.{}", position, request.format));
  refuse_stale_files(request, names);
  OutputFolder folder(request.path);
  for (size_t i = 0; i < named.size(); ++i) folder.add(names[i], tensor_file(named[i], request.format));
  folder.commit();
}

}  // namespace

bool names_a_folder(const std::string& path) {
  const Values extensions = {".npz", ".npy", ".pb", ".csv", ".json", ".png", ".wav"};
  return std::ranges::count(extensions, path_extension(path)) == 0;
}

void write_outputs(const manifest::Function& function, const Outputs& chosen, const OutputRequest& request) {
  const feed::Tensors outputs = chosen.whole();
  std::vector<StoredTensor> named;
  for (size_t i = 0; i < outputs.size(); ++i) named.push_back({function.outputs[i].name, outputs[i]});
  const std::string& path = request.path;
  const std::string extension = path_extension(path);
  if (names_a_folder(path)) return write_folder(named, chosen.positions, request);
  if (extension == ".npz") return write_file(path, write_npz(named));
  if (extension == ".json") return write_file(path, {Bytes(write_json_tensors(named))});
  if (extension == ".csv" && !outputs.empty()) return write_csv(function, chosen, request);
  if (extension == ".wav") return write_sound(function, outputs, request);
  if (named.size() != 1) {
    fail("{} holds one tensor, but {} has {}\n  give -o a .npz file or a folder, or choose one with --only",
         path, quote(function.name), counted(named.size(), "output"));
  }
  if (extension == ".png")
    return write_file(
        path,
        {media::write_png(feed::output_picture(outputs[0], function.outputs[0], request.picture, note))});
  if (extension == ".npy" && !outputs[0].text()) return write_only_npy(chosen, path);
  write_file(path, tensor_file(named[0], extension.substr(1)));
}

}  // namespace mlpk::cli
