// A package's sources lie in one folder, and must compile there with no -I. So each of the user's files gets
// a new name, its #include lines are rewritten to the new names, and a #line keeps the old one for messages.
#include "packager/compose/c_module.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <sstream>

#include "formats/base/file.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "packager/ctext/names.h"

namespace mlpk::compose {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFiles = 10'000;

// The hosted headers that the prelude stands in for.
std::string_view stand_in(std::string_view header) {
  if (header == "math.h") return "mlpk_c_math.h";
  return header == "string.h" ? "mlpk_c_string.h" : "";
}

struct Include {
  std::string name;
  bool is_quoted = false;
  size_t begin = 0;  // of the name with its quotes or brackets, within the line
  size_t end = 0;
};

std::optional<Include> parse_include(std::string_view line) {
  size_t at = 0;
  for (const std::string_view token : {"#", "include"}) {
    at = std::min(line.find_first_not_of(" \t", at), line.size());
    if (!line.substr(at).starts_with(token)) return std::nullopt;
    at += token.size();
  }
  at = line.find_first_not_of(" \t", at);
  if (at == std::string_view::npos || (line[at] != '"' && line[at] != '<')) return std::nullopt;
  const size_t close = line.find(line[at] == '"' ? '"' : '>', at + 1);
  if (close == std::string_view::npos) return std::nullopt;
  return Include{std::string(line.substr(at + 1, close - at - 1)), line[at] == '"', at, close + 1};
}

// Bytes beyond ASCII stay as they are, since a string's would otherwise change.
std::string read_source(const std::string& path) {
  const Bytes bytes = map_file(path);
  std::string_view text = bytes.text();
  if (text.find('\0') != std::string_view::npos)
    fail("{} is not UTF-8 text: it has zero bytes, as UTF-16 would\n  save it as UTF-8", path);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return std::string(text);
}

// A file as the process opens it, and as messages and #line show it: never with the machine's own folders.
struct Location {
  fs::path real;
  fs::path shown;
};

Location locate(const SpecFile& file, const std::string& written, const Place& place) {
  const fs::path path(written);
  return {fs::canonical(file.existing(written, place)),
          path.is_absolute() ? path.filename() : path.lexically_normal()};
}

struct Request {
  std::vector<Location> sources;
  std::vector<Location> folders;
  std::map<std::string, std::string> defines;
  std::vector<std::string> functions;

  bool has(const Location& source) const {
    return std::ranges::count(sources, source.real, &Location::real) > 0;
  }

  bool joins(const Request& other) const {
    return defines == other.defines &&
           std::ranges::equal(folders, other.folders, {}, &Location::real, &Location::real) &&
           std::ranges::any_of(other.sources, [&](const Location& source) { return has(source); });
  }

  void take(const Request& other) {
    for (const Location& source : other.sources) {
      if (!has(source)) sources.push_back(source);
    }
    functions.insert(functions.end(), other.functions.begin(), other.functions.end());
  }
};

Request request_of(const SpecFile& file, const std::string& function) {
  const spec::CCode code = file.spec.functions.at(function).c.value_or(spec::CCode());
  const Place place = file.root()["functions"][function]["c"];
  Request request{.defines = code.defines, .functions = {function}};
  if (code.sources.empty()) place["sources"].fail("expected at least one C file");
  for (size_t i = 0; i < code.sources.size(); ++i) {
    const Place at = place["sources"].item(i);
    if (path_extension(code.sources[i]) != ".c")
      at.fail("{} is not a C file\n  list only .c files; their headers are found by themselves",
              quote(code.sources[i]));
    request.take({.sources = {locate(file, code.sources[i], at)}});
  }
  for (size_t i = 0; i < code.include.size(); ++i)
    request.folders.push_back(locate(file, code.include[i], place["include"].item(i)));
  for (const auto& [name, text] : code.defines) {
    if (name.empty() || c_word(name) != name || text.find_first_of("\r\n") != std::string::npos ||
        text.ends_with('\\'))
      place["defines"][name].fail("a macro is a C identifier with a value on one line");
  }
  return request;
}

class Gatherer {
 public:
  // `files` counts those of all modules, which gives each a name of its own.
  Gatherer(const Request& request, const std::string& prefix, size_t& files)
      : request_(request), prefix_(prefix), files_(files) {}

  CModule gather(std::string word) && {
    CModule module{.word = std::move(word), .functions = request_.functions, .defines = request_.defines};
    for (const Location& source : request_.sources) {
      module.units.push_back({source.shown, {flat_name(source, ".c"), rewritten(source)}});
      module.paths.push_back(source.real);
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      const Location header = pending_.front();
      module.headers.push_back({names_.at(header.real), rewritten(header)});
      module.paths.push_back(header.real);
    }
    return module;
  }

 private:
  std::string flat_name(const Location& file, std::string_view extension) {
    if (files_ == kMaxFiles) fail("the package's C has more than {} files", kMaxFiles);
    return fmt::format("{}_c_{}_{}{}", prefix_, c_word(file.shown.stem().string().substr(0, 64)), files_++,
                       extension);
  }

  // The header's name in the package, or nothing where the compiler is left to find it or to complain.
  std::string find(const Include& include, const Location& from) {
    std::vector<Location> folders = request_.folders;
    if (include.is_quoted)
      folders.insert(folders.begin(), {from.real.parent_path(), from.shown.parent_path()});
    for (const Location& folder : folders) {
      const std::string real = resolved(folder.real / include.name);
      if (!file_exists(real)) continue;
      if (!names_.contains(real)) {
        const fs::path shown = (folder.shown / include.name).lexically_normal();
        names_[real] = flat_name(
            pending_.emplace_back(Location{real, shown.is_absolute() ? shown.filename() : shown}), ".h");
      }
      return names_.at(real);
    }
    return std::string(stand_in(include.name));
  }

  std::string rewritten(const Location& file) {
    std::istringstream source(read_source(file.real));
    std::string text = fmt::format("#line 1 {}\n", c_string(file.shown.string()));
    for (std::string line; std::getline(source, line);) {
      if (const std::optional<Include> include = parse_include(line)) {
        const std::string name = find(*include, file);
        if (!name.empty()) line.replace(include->begin, include->end - include->begin, '"' + name + '"');
      }
      text += line + "\n";
    }
    return text;
  }

  const Request& request_;
  const std::string& prefix_;
  size_t& files_;
  std::map<fs::path, std::string> names_;
  std::deque<Location> pending_;
};

// No module's prefix may start with another's: dsp's util_init would be dsp_util's init.
std::string module_word(const Request& request, const std::vector<CModule>& earlier) {
  std::string base = c_word(request.sources[0].shown.stem().string());
  std::string word = base;
  const auto overlaps = [&](const CModule& other) {
    return (word + "_").starts_with(other.word + "_") || other.word.starts_with(word + "_");
  };
  std::erase(base, '_');
  for (int number = 2; std::ranges::any_of(earlier, overlaps); ++number) word = base + std::to_string(number);
  return word;
}

}  // namespace

std::vector<CModule> gather_c(const SpecFile& file, const std::string& prefix) {
  std::vector<Request> requests;
  for (const std::string& function : file.root().keys_of("functions")) {
    if (!file.spec.functions.at(function).c) continue;
    const Request own = request_of(file, function);
    Request joined{.folders = own.folders, .defines = own.defines};
    for (const Request& earlier : requests) {
      if (earlier.joins(own)) joined.take(earlier);
    }
    joined.take(own);
    std::erase_if(requests, [&](const Request& earlier) { return earlier.joins(own); });
    requests.push_back(std::move(joined));
  }

  std::vector<CModule> modules;
  size_t files = 0;
  for (const Request& request : requests) {
    const std::string word = module_word(request, modules);
    modules.push_back(file.root()["functions"][request.functions[0]].around(
        [&] { return Gatherer(request, prefix, files).gather(word); }));
  }
  return modules;
}

}  // namespace mlpk::compose
