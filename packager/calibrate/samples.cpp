#include "packager/calibrate/samples.h"

#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/base/spool.h"
#include "formats/base/suggest.h"
#include "formats/package/strings.h"

namespace mlpk::calibrate {
namespace {

namespace fs = std::filesystem;
using feed::Tensors;
using Texts = std::vector<std::string>;

constexpr size_t kFewestSamples = 8;
constexpr int64_t kMostSamples = 1024;
constexpr size_t kHeldOutShare = 4;  // one in so many

// A function with state gets runs of calls: about this many, of at most that length.
constexpr int64_t kUsualRuns = 32;
constexpr int64_t kLongestRun = 512;

constexpr const char* kReplyLength = "max_tokens=[32]";

// Which items are taken of groups that have so many each, by group. At most kMostSamples are, evenly spread.
std::vector<Extents> evenly_spread(const Extents& counts) {
  const int64_t total = std::reduce(counts.begin(), counts.end());
  const int64_t wanted = std::min(total, kMostSamples);
  std::vector<Extents> taken(counts.size());
  size_t group = 0;
  for (int64_t i = 0, before = 0; i < wanted; ++i) {
    const int64_t position = checked_mul(i, total) / wanted;
    while (position >= before + counts[group]) before += counts[group++];
    taken[group].push_back(position - before);
  }
  return taken;
}

std::string kind_of(const std::string& path) {
  const std::string extension = path_extension(path);
  if (contains(Texts{".png", ".jpg", ".jpeg"}, extension)) return "pictures";
  return contains(Texts{".wav", ".flac", ".ogg", ".opus", ".mp3"}, extension) ? "recordings" : extension;
}

// A folder of input_0.npy and its like is one file to `run`.
bool is_one_call(const fs::path& folder) {
  return exists(folder / "input_0.npy") || exists(folder / "input_0.pb");
}

// Those of the commonest kind, at any depth. Labels and thumbnails often lie among them.
Texts files_in(const std::string& folder, const Notes& note, Texts& folders) {
  std::map<std::string, Texts> by_kind;
  std::error_code error;
  folders.push_back(folder);
  for (fs::recursive_directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    const bool is_folder = entry->is_directory(ignored);
    if (name.starts_with('.') || name == "__MACOSX" || entry->is_other(ignored)) {
      entry.disable_recursion_pending();
    } else if (is_folder && !is_one_call(entry->path())) {
      folders.push_back(entry->path());
    } else {
      entry.disable_recursion_pending();
      by_kind[is_folder ? "/" : kind_of(name)].push_back(entry->path());
    }
  }
  if (error) fail("cannot read the folder {}: {}", folder, error.message());
  if (by_kind.empty()) fail("the folder {} has no files to calibrate with", folder);
  const auto commonest = std::ranges::max_element(by_kind, {}, [](const auto& kind) {
    return std::pair(kind.first == "pictures" || kind.first == "recordings", kind.second.size());
  });
  Texts paths = std::move(by_kind.extract(commonest).mapped());
  for (const auto& [kind, others] : by_kind)
    note(fmt::format("{} passed over, as of another kind than the rest: {}{}", counted(others.size(), "file"),
                     std::ranges::min(others), others.size() > 1 ? ", ..." : ""));
  std::ranges::sort(paths);
  return mapped<std::string>(evenly_spread({std::ssize(paths)})[0], [&](int64_t i) { return paths[i]; });
}

struct Source {
  std::string name;
  feed::Request request;
};

// INPUT=PATH or PATH
size_t start_of_path(const manifest::Function& function, const std::string& argument) {
  const auto named = std::ranges::find_if(
      function.inputs, [&](const manifest::Port& port) { return argument.starts_with(port.name + "="); });
  return named == function.inputs.end() ? 0 : named->name.size() + 1;
}

// Those that are not blank, with their numbers.
void each_line(std::string_view text, const std::function<void(std::string_view, int64_t)>& visit) {
  int64_t number = 1;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1, ++number) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    if (!trimmed(line).empty()) visit(line, number);
  }
}

void add_lines(const std::string& path, std::string_view text, const Extents& taken,
               const feed::Request& others, std::vector<Source>& sources) {
  auto next = taken.begin();
  each_line(text, [&, position = int64_t{0}](std::string_view line, int64_t number) mutable {
    if (next == taken.end() || *next != position++) return;
    ++next;
    sources.push_back({fmt::format("line {} of {}", number, path), others});
    sources.back().request.reading.text = line;
  });
}

std::vector<Source> sources_of(const manifest::Function& function, feed::Request others, const Notes& note,
                               Texts& files) {
  Texts& arguments = others.arguments;
  const auto path_of = [&](const std::string& argument) {
    return argument.substr(start_of_path(function, argument));
  };
  const auto is_folder = [&](const std::string& argument) {
    std::error_code ignored;
    return fs::is_directory(path_of(argument), ignored) && !is_one_call(path_of(argument));
  };
  if (std::ranges::count_if(arguments, is_folder) > 1)
    misuse("--calibrate takes one folder for a function\n  for several inputs, give a folder of .npz files");
  if (const auto folder = std::ranges::find_if(arguments, is_folder); folder != arguments.end())
    std::rotate(folder, folder + 1, arguments.end());
  const std::string varying = arguments.back();
  arguments.pop_back();
  for (const std::string& argument : arguments) {
    if (!feed::is_literal(path_of(argument))) files.push_back(path_of(argument));
  }
  if (function.converses && contains(function.inputs, "max_tokens", &manifest::Port::name))
    arguments.emplace_back(kReplyLength);

  const Texts paths = is_folder(varying) ? files_in(path_of(varying), note, files) : Texts{path_of(varying)};
  const auto has_lines = [&](const std::string& path) {
    return std::ranges::any_of(function.inputs, manifest::is_one_text) &&
           contains(Texts{".txt", ".md", ""}, kind_of(path));
  };
  std::string text;  // of one file at a time. The only one may be a pipe, so it is read once
  const auto read = [&](const std::string& path) { text = decode_text(map_file(path).text(), path); };
  const std::vector<Extents> taken = evenly_spread(mapped<int64_t>(paths, [&](const std::string& path) {
    if (!has_lines(path)) return int64_t{1};
    read(path);
    int64_t count = 0;
    each_line(text, [&](std::string_view, int64_t) { ++count; });
    return count;
  }));
  std::vector<Source> sources;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!feed::is_literal(paths[i])) files.push_back(paths[i]);
    if (taken[i].empty()) continue;
    if (has_lines(paths[i])) {
      if (paths.size() > 1) read(paths[i]);
      add_lines(paths[i], text, taken[i], others, sources);
      continue;
    }
    Source& source = sources.emplace_back(Source{paths[i], others});
    source.request.arguments.push_back(varying.substr(0, start_of_path(function, varying)) + paths[i]);
  }
  return sources;
}

// Tensors that wait on disk.
class Shelf {
 public:
  explicit Shelf(const std::string& destination) : spool_(destination) {}

  // Gives the way to get them back, once the shelf is closed.
  std::function<std::vector<Tensors>()> put(std::vector<Tensors> calls) {
    const size_t start = spool_.size();
    for (Tensors& inputs : calls) {
      for (Tensor& input : inputs) {
        spool_.write(input.bytes());
        input = Tensor(input.dtype(), input.shape(), nullptr).with_text(input.text());
      }
    }
    return [bytes = bytes_, start, forms = std::move(calls)] {
      std::vector<Tensors> all = forms;
      size_t at = start;
      for (Tensors& inputs : all) {
        for (Tensor& input : inputs) {
          input =
              Tensor::from_bytes(input.dtype(), input.shape(), bytes->data() + at).with_text(input.text());
          at += input.byte_count();
        }
      }
      return all;
    };
  }

  void close() { *bytes_ = spool_.bytes(); }

 private:
  Spool spool_;
  std::shared_ptr<Bytes> bytes_ = std::make_shared<Bytes>();
};

// One source is in memory at a time. A source of one call is read again whenever it is needed. Of a longer
// one, only the calls that are taken are kept.
std::vector<Sample> cut_into_samples(const manifest::Function& function, const std::vector<Source>& sources,
                                     const Notes& note, const std::string& destination) {
  feed::Calls calls;
  Extents counts;
  for (const Source& source : sources) {
    feed::Request request = source.request;
    if (counts.empty()) request.reading.note = note;
    calls = {};
    counts.push_back((calls = feed::calls_by_row(function, request)).count);
  }
  const int64_t total = std::reduce(counts.begin(), counts.end());
  const int64_t run = function.states.empty() ? 1 : std::clamp<int64_t>(total / kUsualRuns, 1, kLongestRun);
  const std::vector<Extents> taken =
      evenly_spread(mapped<int64_t>(counts, [&](int64_t count) { return ceil_div(count, run); }));

  const auto shared = std::make_shared<const manifest::Function>(function);
  Shelf shelf(destination);
  std::vector<Sample> samples;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (taken[i].empty()) continue;
    if (counts[i] == 1) {
      samples.push_back({function.name, sources[i].name, [shared, request = sources[i].request] {
                           return std::vector<Tensors>{feed::calls_by_row(*shared, request).inputs(0)};
                         }});
      continue;
    }
    if (sources.size() > 1) calls = feed::calls_by_row(function, sources[i].request);
    for (const int64_t number : taken[i]) {
      const auto read = [calls, first = number * run, run] {
        std::vector<Tensors> inputs;
        for (int64_t k = first; k < std::min(first + run, calls.count); ++k)
          inputs.push_back(calls.inputs(k));
        return inputs;
      };
      samples.push_back(
          {function.name, fmt::format("row {} of {}", number * run + 1, sources[i].name), read});
      if (sources.size() > 1) samples.back().calls = shelf.put(read());
    }
  }
  shelf.close();
  return samples;
}

// A picture of one colour has a period of its channels, or is constant in each of its planes.
bool is_blank(const Tensor& tensor) {
  constexpr int64_t kMostChannels = 4;
  const auto count_changes = [&](int64_t period) {
    int64_t changes = 0;
    for (int64_t i = period; i < tensor.size() && changes < kMostChannels; ++i)
      changes += tensor.as_double(i) != tensor.as_double(i - period) ? 1 : 0;
    return changes;
  };
  if (tensor.rank() < 3 || tensor.size() <= kMostChannels * kMostChannels)
    return tensor.size() > 1 && count_changes(1) == 0;
  return count_changes(1) < kMostChannels ||
         (tensor.shape().back() <= kMostChannels && count_changes(tensor.shape().back()) == 0);
}

struct Content {
  std::string digest;
  bool is_constant = false;
};

Content content_of(const Sample& sample) {
  const std::vector<Tensors> calls = sample.calls();
  Chunks bytes;
  bool has_blank = false;
  bool varies = false;
  for (const Tensors& inputs : calls) {
    for (const Tensor& input : inputs) {
      for (int64_t i = 0; is_float(input.dtype()) && i < input.size(); ++i) {
        if (!std::isfinite(input.as_double(i)))
          fail("{} holds {}, and no range can\n  calibrate with finite numbers", sample.name,
               input.as_double(i));
      }
      bytes.push_back(Bytes::borrow(input.bytes().data(), input.bytes().size()));
      if (input.size() > 1) (is_blank(input) ? has_blank : varies) = true;
    }
  }
  return {sha256(bytes), has_blank && !varies};
}

}  // namespace

void add_samples(const manifest::Function& function, const feed::Request& given, const Notes& note,
                 const std::string& destination, Samples& samples, Texts& files) {
  const std::vector<Sample> all =
      cut_into_samples(function, sources_of(function, given, note, files), note, destination);
  std::map<std::string, const Sample*> distinct;
  size_t constant = 0;
  for (const Sample& sample : all) {
    const Content content = content_of(sample);
    if (distinct.emplace(content.digest, &sample).second && content.is_constant) ++constant;
  }
  if (distinct.size() - constant < kFewestSamples) {
    std::string flaws;
    if (distinct.size() < all.size())
      flaws += fmt::format(", of which {} repeat another", all.size() - distinct.size());
    if (constant > 0)
      flaws += fmt::format(", {} {} {} constant", flaws.empty() ? "of which" : "and", constant,
                           constant == 1 ? "is" : "are");
    fail(
        "{} gives {}{}, but calibration needs at least {} that vary and differ\n  give about 100 real inputs "
        "of {}: "
        "a row or a line for each, or a folder with a file for each",
        joined(given.arguments), counted(all.size(), "sample"), flaws, kFewestSamples, quote(function.name));
  }
  size_t position = 0;
  for (const auto& [digest, sample] : distinct)
    (position++ % kHeldOutShare == 0 ? samples.held_out : samples.fitted).push_back(*sample);
}

}  // namespace mlpk::calibrate
