#include "formats/base/file_kind.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/text.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;

// The first four are what Wanted names. The way out of a Foreign model leads to one that can be built.
enum class Family : uint8_t { Model, Package, Input, Labels, Foreign, Media, Other };

struct Kind {
  Family family;
  std::string_view name;
  std::string_view way_out;
};

constexpr std::string_view kFromTorch =
    "load it in PyTorch, and export it: torch.onnx.export(model, (example_input,), \"model.onnx\")";
constexpr std::string_view kFromKeras =
    "load it in Keras, and export it: model.export(\"model.onnx\", format=\"onnx\")\n"
    "  or, for TFLite: tf.lite.TFLiteConverter.from_keras_model(model).convert()";
constexpr std::string_view kFromWeights =
    "it holds weights and no graph: load them into their model, and call torch.onnx.export\n"
    "  or, for a Hugging Face model: optimum-cli export onnx --model FOLDER_OR_NAME OUTPUT_FOLDER";
constexpr std::string_view kFromSavedModel =
    "export it: python -m tf2onnx.convert --saved-model FOLDER --output model.onnx";
constexpr std::string_view kFromPickle =
    "load it in Python, and export it: skl2onnx.to_onnx(model, X[:1]) for scikit-learn,\n"
    "  onnxmltools for XGBoost and LightGBM, or torch.onnx.export for PyTorch";
constexpr std::string_view kFromSource = "export ONNX or TFLite from the model that it was made from";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kSavePicture = "save it as PNG or JPEG";

constexpr Kind kCheckpoint = {Family::Foreign, "a PyTorch checkpoint", kFromTorch};
constexpr Kind kKeras = {Family::Foreign, "a Keras file", kFromKeras};
constexpr Kind kXgboost = {Family::Foreign, "an XGBoost model", "export it with onnxmltools.convert_xgboost"};
constexpr Kind kCoreMl = {Family::Foreign, "a Core ML model", kFromSource};
constexpr Kind kPickle = {Family::Foreign, "a Python pickle", kFromPickle};
constexpr Kind kOnnx = {Family::Model, "an ONNX model"};
constexpr Kind kSpreadsheet = {Family::Media, "a spreadsheet", "save the sheet as CSV"};

struct Signature {
  size_t offset;
  std::string_view magic;
  Kind kind;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", {Family::Other, "a Git LFS pointer", "fetch the file with: git lfs pull"}},
    {0, "/annex/objects/", {Family::Other, "a git-annex pointer", "fetch the file with: git annex get"}},
    {0, "outs:\n- ", {Family::Other, "a DVC pointer", "fetch the file with: dvc pull"}},
    {0,
     "\0\5\x16\7"sv,
     {Family::Other, "macOS's metadata of a file", "take the file whose name lacks the ._"}},
    {4, "TFL3", {Family::Model, "a TFLite model"}},
    {0,
     "manifest.json\0"sv,
     {Family::Package, "a package", "mlpack run and mlpack inspect take it as it is"}},
    {0, "\x93NUMPY", {Family::Input, "a NumPy array"}},
    {0, "\x89PNG", {Family::Input, "a PNG picture"}},
    {0, "\xff\xd8\xff", {Family::Input, "a JPEG picture"}},
    {8, "WAVE", {Family::Input, "a WAV recording"}},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", kCheckpoint},
    {0, "\x89HDF\r\n", {Family::Foreign, "an HDF5 file, as Keras saves models", kFromKeras}},
    {0, "GGUF", {Family::Foreign, "a GGUF file of llama.cpp", kFromSource}},
    {4,
     "ORTM",
     {Family::Foreign, "in ONNX Runtime's own format", "take the .onnx file that it was made from"}},
    {4, "ET12", {Family::Foreign, "an ExecuTorch program", kFromSource}},
    {0, "ftrt", {Family::Foreign, "a TensorRT engine", kFromSource}},
    {0, "7767517", {Family::Foreign, "an ncnn model", kFromSource}},
    {0, "CBM1", {Family::Foreign, "a CatBoost model", "export it: model.save_model(path, format=\"onnx\")"}},
    {0,
     "tree\nversion=",
     {Family::Foreign, "a LightGBM model", "export it with onnxmltools.convert_lightgbm"}},
    {10, "learner", kXgboost},
    {0, "\x1f\x8b\x08", {Family::Other, "compressed with gzip", kUnpack}},
    {0, "\3757zXZ", {Family::Other, "compressed with xz", kUnpack}},
    {0, "\x28\xb5\x2f\xfd", {Family::Other, "compressed with zstd", kUnpack}},
    {4, "1AY&SY", {Family::Other, "compressed with bzip2", kUnpack}},
    {0, "7z\xbc\xaf", {Family::Other, "a 7-Zip archive", kUnpack}},
    {257, "ustar", {Family::Other, "a tar archive", kUnpack}},
    {0, "GIF8", {Family::Media, "a GIF picture", kSavePicture}},
    {8, "WEBP", {Family::Media, "a WebP picture", kSavePicture}},
    {4, "ftyphei", {Family::Media, "a HEIC picture", kSavePicture}},
    {4, "ftypmif1", {Family::Media, "a HEIF picture", kSavePicture}},
    {4, "ftypavif", {Family::Media, "an AVIF picture", kSavePicture}},
    {0, "II*\0\x08\0"sv, {Family::Media, "a TIFF picture", kSavePicture}},
    {0, "MM\0*\0\0"sv, {Family::Media, "a TIFF picture", kSavePicture}},
    {4, "ftyp", {Family::Media, "an MP4 video or recording", "save a frame as PNG, or the sound as WAV"}},
    {0, "\xd0\xcf\x11\xe0", kSpreadsheet},
    {0, "PAR1", {Family::Media, "a Parquet table", "save it as CSV or .npy"}},
    {0, "%PDF-", {Family::Media, "a PDF document", kSavePicture}},
};

// For formats that have no signature.
constexpr std::pair<std::string_view, Kind> kExtensions[] = {
    {".onnx", kOnnx},
    {".joblib", kPickle},
    {".mlmodel", kCoreMl},
    {".caffemodel", {Family::Foreign, "a Caffe model", kFromSource}},
    {".prototxt", {Family::Foreign, "a Caffe model", kFromSource}},
    {".weights", {Family::Foreign, "a Darknet model", kFromSource}},
    {".engine", {Family::Foreign, "a TensorRT engine", kFromSource}},
    {".pdmodel", {Family::Foreign, "a PaddlePaddle model", "export it with paddle2onnx"}},
    {".msgpack", {Family::Foreign, "a Flax checkpoint", kFromSource}},
    {".index", {Family::Foreign, "part of a TensorFlow checkpoint", kFromSource}},
    {".data-00000-of-00001", {Family::Foreign, "part of a TensorFlow checkpoint", kFromSource}},
    {".onnx_data", {Family::Other, "the external weights of an ONNX model", "take the .onnx file beside it"}},
    {".py", {Family::Other, "a Python script"}},
    {".bmp", {Family::Media, "a BMP picture", kSavePicture}},
    {".tif", {Family::Media, "a TIFF picture", kSavePicture}},
    {".tiff", {Family::Media, "a TIFF picture", kSavePicture}},
};

constexpr size_t kWindow = size_t{1} << 16;

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Members' names stand at both ends of a zip file.
Kind zip_kind(std::string_view bytes) {
  const auto holds = [&](std::string_view name) {
    return has(bytes.substr(0, kWindow), name) ||
           has(bytes.substr(bytes.size() - std::min(bytes.size(), 16 * kWindow)), name);
  };
  if (holds("/constants.pkl")) return {Family::Foreign, "a TorchScript file of PyTorch", kFromTorch};
  if (holds("data.pkl")) return kCheckpoint;
  if (holds("/archive_format")) return {Family::Foreign, "a program from torch.export", kFromTorch};
  if (holds("model.weights.")) return kKeras;
  if (holds("xl/workbook") || holds("opendocument.spreadsheet")) return kSpreadsheet;
  if (holds(".npy")) return {Family::Input, "a NumPy archive"};
  return {Family::Other, "a zip archive", kUnpack};
}

std::optional<Kind> text_kind(std::string_view head, Wanted wanted) {
  const std::string text = lower_case(trimmed(head));
  if (text.starts_with('<')) {
    if (has(text, "<!doctype html") || has(text, "<html") || has(text, "<head") || has(text, "<body")) {
      return Kind{
          Family::Other, "an HTML page",
          "the download gave a web page: use the site's raw or download link, and sign in if it asks"};
    }
    if (has(text, "<net ")) return Kind{Family::Foreign, "an OpenVINO model", kFromSource};
    if (has(text, "<pmml")) return Kind{Family::Foreign, "a PMML model", kFromSource};
    if (has(text, "<error>")) return Kind{Family::Other, "a server's error message", "download it again"};
    if (text.starts_with("<?xml")) return Kind{Family::Other, "an XML document"};
  }
  constexpr size_t kLongestError = 200;
  if (text.size() < kLongestError && (has(text, "not found") || has(text, "invalid username")))
    return Kind{Family::Other, "a server's error message", "download it again"};
  if (!text.starts_with('{') || wanted >= Wanted::Input) return std::nullopt;
  if (has(text, "\"learner\"")) return kXgboost;
  if (has(text, "\"modeltopology\"")) return Kind{Family::Foreign, "a TensorFlow.js model", kFromSource};
  if (has(text, "\"keras_version\"") || has(text, "\"class_name\"")) return kKeras;
  if (has(text, "\"cell_type\"")) return Kind{Family::Other, "a Jupyter notebook"};
  return has(text, "\":") ? std::optional(Kind{Family::Other, "a JSON document"}) : std::nullopt;
}

bool is_safetensors(std::string_view bytes) {
  uint64_t header_size = 0;
  if (bytes.size() < sizeof header_size) return false;
  std::memcpy(&header_size, bytes.data(), sizeof header_size);
  return header_size < (uint64_t{1} << 32) && bytes.substr(sizeof header_size).starts_with("{\"");
}

// Protocol buffers show their kind only by their first fields.
std::optional<Kind> protobuf_kind(std::string_view head, std::string_view path) {
  if (path.ends_with("saved_model.pb") || (head.starts_with("\x08\x01\x12") && has(head, "StatefulPart")))
    return Kind{Family::Foreign, "part of a TensorFlow SavedModel", kFromSavedModel};
  if (head.starts_with('\n') && (has(head, "\x12\x0bPlaceholder") || has(head, "\x12\5Const"))) {
    return Kind{Family::Foreign, "a frozen TensorFlow graph",
                "export it: python -m tf2onnx.convert --graphdef FILE --inputs NAME:0 --outputs NAME:0 "
                "--output model.onnx"};
  }
  return std::nullopt;
}

std::optional<Kind> identify(std::string_view bytes, std::string_view path, Wanted wanted) {
  const std::string_view head = bytes.substr(0, kWindow);
  for (const auto& [offset, magic, kind] : kSignatures) {
    if (offset < head.size() && head.substr(offset).starts_with(magic)) return kind;
  }
  if (head.starts_with("PK\3\4")) return zip_kind(bytes);
  if (is_safetensors(bytes)) return Kind{Family::Foreign, "a safetensors file", kFromWeights};
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5 && bytes.ends_with('.'))
    return kPickle;
  if (const auto kind = text_kind(head, wanted)) return kind;
  if (const auto kind = protobuf_kind(head, path)) return kind;
  if (wanted != Wanted::Input && head.find_first_not_of('\0') == std::string_view::npos)
    return Kind{Family::Other, "filled with zeros, like an unfinished download", "get it again"};
  for (const auto& [extension, kind] : kExtensions) {
    if (path_extension(path) == extension) return kind;
  }
  return std::nullopt;
}

std::string way_out(const Kind& kind, std::string_view path, Wanted wanted) {
  if (wanted == Wanted::Labels && (kind.family != Family::Other || kind.way_out.empty()))
    return "give one label a line";
  if (wanted == Wanted::Input && kind.family == Family::Foreign)
    return "save an input with numpy.save, as in numpy.save(\"input.npy\", tensor.numpy())";
  if (wanted == Wanted::Package && kind.family == Family::Model)
    return fmt::format("make one with: mlpack build {}", path);
  if (wanted == Wanted::Package && kind.family == Family::Foreign)
    return fmt::format("{}\n  then make a package with mlpack build", kind.way_out);
  const bool is_data = kind.family == Family::Media || kind.family == Family::Input;
  if (!kind.way_out.empty() && (!is_data || wanted == Wanted::Input)) return std::string(kind.way_out);
  if (wanted == Wanted::Input) return "mlpack run --help lists what an input may be";
  if (is_data) return "inputs follow -i, as in: mlpack run PACKAGE -i FILE";
  return "mlpack build makes a package from an ONNX or TFLite file";
}

[[noreturn]] void refuse(const Kind& kind, std::string_view path, Wanted wanted) {
  constexpr std::string_view kNames[] = {"an ONNX or TFLite model", "a package", "a tensor file",
                                         "a list of labels"};
  fail("{} is not {}: it seems to be {}\n  {}", path, kNames[static_cast<int>(wanted)], kind.name,
       way_out(kind, path, wanted));
}

}  // namespace

void refuse_other_kind(std::string_view bytes, std::string_view path, Wanted wanted) {
  if (bytes.empty()) fail("{} is empty", path);
  const std::optional<Kind> kind = identify(bytes, path, wanted);
  if (kind && kind->family != static_cast<Family>(wanted)) refuse(*kind, path, wanted);
}

void refuse_model_folder(const std::string& path) {
  constexpr std::pair<std::string_view, Kind> kMarks[] = {
      {"saved_model.pb", {Family::Foreign, "the folder of a TensorFlow SavedModel", kFromSavedModel}},
      {"Data/com.apple.CoreML", kCoreMl},
  };
  for (const auto& [member, kind] : kMarks) {
    if (access(fmt::format("{}/{}", path, member).c_str(), F_OK) == 0) refuse(kind, path, Wanted::Model);
  }
}

}  // namespace mlpk
