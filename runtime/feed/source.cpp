#include "runtime/feed/source.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/paths.h"
#include "formats/base/spool.h"
#include "formats/data/json_tensors.h"
#include "formats/data/tensor_file.h"
#include "formats/data/zip.h"
#include "formats/media/picture.h"
#include "formats/media/recording.h"
#include "formats/package/strings.h"
#include "formats/tensor/text.h"
#include "runtime/feed/columns.h"

namespace mlpk::feed {
namespace {

using Ports = std::span<const manifest::Port>;

bool is_one_of(const std::string& extension, std::initializer_list<std::string_view> known) {
  return std::ranges::count(known, extension) > 0;
}

std::vector<Given> given_as(Form form, const std::vector<StoredTensor>& tensors, const std::string& origin,
                            bool keyed) {
  std::vector<Given> all;
  for (const StoredTensor& stored : tensors) {
    // numpy.savez has these keys for arrays without names.
    all.push_back({.form = form,
                   .stored = stored,
                   .origin = origin,
                   .is_keyed = keyed && stored.name != fmt::format("arr_{}", all.size())});
  }
  return all;
}

std::vector<Given> read_json(std::string_view text, const std::string& origin, Form form, Ports ports) {
  const value::Node root = parse_loose_json(text, origin);
  if (std::ranges::any_of(ports, [](const manifest::Port& port) { return !port.features.empty(); })) {
    std::vector<Given> columns = read_json_columns(JsonTable(root, origin), origin, form, ports);
    if (!columns.empty()) return columns;
  }
  const std::vector<StoredTensor> tensors = json_tensors(root, origin, [&](const std::string& name) {
    const auto port = std::ranges::find(ports, name, &manifest::Port::name);
    return port != ports.end() ? holds_strings(*port) : ports.size() == 1 && holds_strings(ports[0]);
  });
  if (tensors.empty()) fail("{} holds no numbers", origin);
  return given_as(form, tensors, origin,
                  tensors.size() > 1 || (ports.size() > 1 && !tensors[0].name.empty()));
}

// "16000", "0.5,-1", "1 2 3"
std::optional<std::vector<Number>> listed_numbers(std::string_view text) {
  std::vector<Number> numbers;
  for (const std::string_view part : split(text, text.find(',') == std::string_view::npos ? " " : ",")) {
    const auto number = parse_number(trimmed(part));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<Given> read_literal(const std::string& value, Ports ports) {
  constexpr size_t kShown = 24;
  const std::string origin = value.size() > kShown ? value.substr(0, kShown) + "..." : value;
  const auto numbers = listed_numbers(value);
  if (!numbers) return read_json(value, origin, Form::Literal, ports);
  const Extents shape = numbers->size() == 1 ? Extents{} : Extents{std::ssize(*numbers)};
  return {{Form::Literal, {"", tensor_of(*numbers, shape)}, origin}};
}

Bytes read_standard_input(const Notes& note) {
  static bool is_used = false;
  if (std::exchange(is_used, true)) misuse("- is given twice, but standard input can be read only once");
  if (isatty(STDIN_FILENO) != 0) note("reading standard input; end it with Ctrl-D");
  // A long stream waits on the disk, so that it can be read in parts like a file.
  constexpr size_t kLongStream = size_t{16} << 20;
  const Bytes start = read_all(STDIN_FILENO, "standard input", kLongStream);
  if (start.size() < kLongStream) return start;
  Spool spool("/dev/null");
  for (Bytes piece = start; piece.size() > 0; piece = read_all(STDIN_FILENO, "standard input", kLongStream))
    spool.write(piece.span());
  return spool.bytes();
}

class FileReader {
 public:
  FileReader(const std::string& value, Ports ports, const Reading& reading)
      : bytes_(value == "-" ? read_standard_input(reading.note) : map_file(value)),
        origin_(value == "-" ? "standard input" : value),
        extension_(path_extension(value)),
        ports_(ports),
        reading_(reading) {}

  // Content goes before the name, but raw bytes may start like anything.
  std::vector<Given> read() const {
    if (ports_.size() == 1 && is_one_text(ports_[0]) &&
        !is_one_of(extension_, {".json", ".jsonl", ".csv", ".tsv"}))
      return whole_text();
    if (bytes_.size() == 0) fail("{} is empty, but a tensor is expected", origin_);
    if (looks_like_npy(bytes_)) return arrays();
    if (media::looks_like_png(bytes_))
      return {{Form::Picture, {"", media::read_png(bytes_, origin_, reading_.note).pixels}, origin_}};
    const bool is_called_raw = is_one_of(extension_, {".bin", ".raw"});
    if (looks_like_zip(bytes_)) return arrays();
    if (media::looks_like_recording(bytes_) || extension_ == ".mp3") return recording();
    if (is_called_raw) return raw();
    if (media::looks_like_jpeg(bytes_))
      return {{Form::Picture, {"", media::read_jpeg(bytes_, origin_, reading_.note).pixels}, origin_}};
    if (is_one_of(extension_, {".npy", ".npz", ".pb"})) return arrays();
    const bool is_called_text = is_one_of(extension_, {".csv", ".tsv", ".txt", ".json", ".jsonl"});
    if (reading_.raw_type && !is_called_text) return raw();

    refuse_other_kind(bytes_.text(), origin_, Wanted::Input);
    if (is_one_of(extension_, {".png", ".jpg", ".jpeg", ".wav"}))
      fail("{} is named like a {} file, but does not start like one", origin_, extension_);
    return is_called_text ? text() : of_unknown_kind();
  }

 private:
  std::vector<Given> arrays() const {
    const std::vector<StoredTensor> tensors = read_tensors(bytes_, origin_);
    return given_as(Form::Array, tensors, origin_,
                    looks_like_zip(bytes_) && (tensors.size() > 1 || ports_.size() > 1));
  }

  // An array or raw bytes are exact. A text file's last line end is no part of its text.
  std::vector<Given> whole_text() const {
    std::vector<Given> all = {{.origin = origin_}};
    if (looks_like_npy(bytes_) || looks_like_zip(bytes_) || extension_ == ".pb") {
      all = arrays();
    } else if (is_one_of(extension_, {".bin", ".raw"})) {
      all[0].stored.tensor = raw()[0].stored.tensor;
    } else {
      std::string text = decode_text(bytes_.text(), origin_);
      if (text.ends_with('\n')) text.pop_back();
      all[0].stored.tensor = text_tensor({1}, std::vector{text});
    }
    return all;
  }

  std::vector<Given> recording() const {
    const media::Recording sound = media::read_recording(bytes_, origin_);
    return {{Form::Recording, {"", sound.samples}, origin_, sound.rate}};
  }

  std::vector<Given> raw() const {
    if (bytes_.text().starts_with("version https://"))
      refuse_other_kind(bytes_.text(), origin_, Wanted::Input);
    return {{Form::Raw,
             {"", Tensor(DType::U8, {static_cast<int64_t>(bytes_.size())}, bytes_.shared())},
             origin_}};
  }

  std::string_view head() const { return bytes_.text().substr(0, size_t{1} << 16); }

  std::vector<Given> lines() const {
    std::string text = decode_text(bytes_.text(), origin_);
    // Blank lines at the end are no strings.
    text.resize(std::min(text.find('\n', text.find_last_not_of(" \t\n") + 1), text.size()));
    const auto strings = mapped<std::string>(split(text, "\n"), std::identity());
    return {
        {.form = Form::Text, .stored = {"", text_tensor({std::ssize(strings)}, strings)}, .origin = origin_}};
  }

  std::vector<Given> text() const {
    if (extension_ == ".txt" && ports_.size() == 1 && holds_strings(ports_[0])) return lines();
    const bool is_bracketed =
        trimmed(head()).find_first_of("[{") == 0 && !is_one_of(extension_, {".csv", ".tsv"});
    if (is_bracketed || extension_.starts_with(".json"))
      return read_json(decode_text(bytes_.text(), origin_), origin_, Form::Text, ports_);
    return read_columns(bytes_, origin_, ports_, reading_);
  }

  // Text in another encoding counts too, so that it is refused and not taken for raw bytes.
  bool is_text() const {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || (c >= '\t' && c <= '\r'); };
    const int64_t plain = std::ranges::count_if(head(), is_plain);
    const bool has_digits = std::ranges::count_if(head(), is_digit) * 8 >= std::ssize(head());
    const int64_t zeros = std::ranges::count(head(), '\0');
    return plain * 8 >= std::ssize(head()) * 7 || (has_digits && zeros == 0) ||
           (has_digits && plain + zeros + 2 >= std::ssize(head()));
  }

  std::vector<Given> of_unknown_kind() const {
    if (!is_text()) {
      try {
        return arrays();  // a TensorProto has no signature
      } catch (const Error&) {
        reading_.note(fmt::format("{} is of no known kind, so it is taken as raw bytes", origin_));
        return raw();
      }
    }
    try {
      return text();
    } catch (const Error& error) {
      fail(
          "{} is not a tensor file, a picture or a recording, nor numbers in text\n  {}\n"
          "  if it is raw bytes, give --raw-type",
          origin_, error.what());
    }
  }

  Bytes bytes_;
  std::string origin_;
  std::string extension_;
  Ports ports_;
  const Reading& reading_;
};

}  // namespace

bool is_literal(const std::string& value) {
  const bool is_bracketed =
      (value.starts_with('[') && value.ends_with(']')) || (value.starts_with('{') && value.ends_with('}'));
  return is_bracketed || listed_numbers(value);
}

std::vector<Given> read_source(const std::string& value, Ports ports, const Reading& reading) {
  if (!is_literal(value)) return FileReader(value, ports, reading).read();
  if (path_exists(value)) {
    fail("{0} is both numbers and the name of a file\n  write ./{0} for the file, or [{0}] for the numbers",
         value);
  }
  return read_literal(value, ports);
}

}  // namespace mlpk::feed
