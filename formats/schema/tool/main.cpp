// mlpk-schema: checks a schema, and brings everything that is made from it up to date.
#include <getopt.h>

#include <cstdio>
#include <filesystem>

#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/schema/tool/backend.h"
#include "formats/schema/tool/compatibility.h"
#include "formats/schema/tool/front_end.h"
#include "formats/schema/tool/regions.h"
#include "formats/schema/tool/text.h"
#include "formats/value/json.h"
#include "formats/value/yaml.h"

namespace mlpk::schema {
namespace {

namespace fs = std::filesystem;

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kDiffers = 3;
constexpr int kOwnBug = 70;

constexpr std::string_view kUsage =
    R"(usage: mlpk-schema [PROJECT]                      write what is out of date
       mlpk-schema --check [PROJECT]              exit 3 on stale output or an incompatible change
       mlpk-schema --release [--force] [PROJECT]  record the schema as released; --force accepts a break
       mlpk-schema --ir [PROJECT]                 print the IR
       mlpk-schema --emit BACKEND IR.json NAME... print what a back end makes of modules or declarations
PROJECT defaults to formats/schema/project.yaml.
)";

enum Mode : int { kWrite = 0, kCheck = 'c', kRelease = 'r', kPrintIr = 'i', kEmit = 'e' };

struct Arguments {
  int mode = kWrite;
  bool force = false;
  bool help = false;
  std::vector<std::string> words;
};

struct Generated {
  std::string path;
  std::string text;
};

Schema read_ir(const std::string& path) { return value::from_json<Schema>(map_file(path).text(), path); }

// A project file, and the schema that its modules declare.
class Workspace {
 public:
  explicit Workspace(const std::string& path)
      : path_(path), project_(value::from_yaml<Project>(map_file(path).text(), path)) {
    std::vector<std::string> modules;
    for (const std::string& module : project_.modules) modules.push_back(beside(module + ".yaml"));
    ir_ = value::to_json(read_modules(modules));
    schema_ = value::from_json<Schema>(ir_, "the IR");
  }

  const std::string& ir() const { return ir_; }

  // Everything is generated before anything is written, so that a mistake changes no file.
  void write() const {
    for (const Generated& file : stale_files()) save(file);
  }

  int check() const {
    const std::vector<Generated> stale = stale_files();
    for (const Generated& file : stale) fmt::print("{} is out of date\n", file.path);
    if (!stale.empty()) fmt::print("  run mlpk-schema to write {}\n", stale.size() == 1 ? "it" : "them");
    const bool compatible = !project_.released || is_compatible();
    return stale.empty() && compatible ? 0 : kDiffers;
  }

  int release(bool force) const {
    if (!project_.released) fail("{} names no snapshot\n  add \"released: released.json\" to it", path_);
    const std::string path = beside(*project_.released);
    if (!force && fs::exists(path) && !is_compatible()) return kDiffers;
    save({path, snapshot(schema_)});
    return 0;
  }

 private:
  std::string beside(const std::string& name) const {
    return (fs::path(path_).parent_path() / name).lexically_normal();
  }
  std::string in_root(const std::string& name) const { return beside(fs::path(project_.root) / name); }

  static void save(const Generated& file) {
    if (fs::path(file.path).has_parent_path()) fs::create_directories(fs::path(file.path).parent_path());
    write_file(file.path, {Bytes(file.text)});
    fmt::print(stderr, "wrote {}\n", file.path);
  }

  std::vector<Generated> stale_files() const {
    Headers headers;
    for (const Output& output : project_.files) {
      if (output.backend == "cpp-header" && output.select.size() == 1)
        headers[output.select[0]] = output.path;
    }
    std::vector<Generated> files;
    for (const Output& output : project_.files) {
      try {
        files.push_back({in_root(output.path),
                         generate(schema_, output.backend, output.select, output.path, true, headers)});
      } catch (const Error& error) {
        fail("{}: for {}: {}", path_, output.path, error.what());
      }
    }
    for (const std::string& name : project_.regions) {
      const std::string path = in_root(name);
      files.push_back({path, fill_regions(schema_, map_file(path).text(), path)});
    }
    std::erase_if(files, [](const Generated& file) {
      return fs::exists(file.path) && map_file(file.path).text() == file.text;
    });
    return files;
  }

  bool is_compatible() const {
    const std::string path = beside(*project_.released);
    const std::vector<std::string> problems = incompatibilities(read_ir(path), schema_);
    if (!problems.empty())
      fmt::print("the schema is incompatible with {}\n  {}\n", path, joined(problems, "\n  "));
    return problems.empty();
  }

  std::string path_;
  Project project_;
  std::string ir_;
  Schema schema_;
};

std::optional<Arguments> parse_arguments(int count, char** words) {
  constexpr auto kOptions = std::to_array<option>({
      {"check", no_argument, nullptr, kCheck},
      {"release", no_argument, nullptr, kRelease},
      {"ir", no_argument, nullptr, kPrintIr},
      {"emit", no_argument, nullptr, kEmit},
      {"force", no_argument, nullptr, 'f'},
      {"help", no_argument, nullptr, 'h'},
      {},
  });
  Arguments arguments;
  for (int found = 0; (found = getopt_long(count, words, "h", kOptions.data(), nullptr)) != -1;) {
    if (found == 'f' || found == 'h') {
      (found == 'f' ? arguments.force : arguments.help) = true;
    } else if (found == '?' || std::exchange(arguments.mode, found) != kWrite) {
      return std::nullopt;
    }
  }
  arguments.words.assign(words + optind, words + count);
  const bool fits = arguments.mode == kEmit ? arguments.words.size() >= 3 : arguments.words.size() <= 1;
  if (!fits || (arguments.force && arguments.mode != kRelease)) return std::nullopt;
  return arguments;
}

int run(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  if (arguments.mode == kEmit) {
    fmt::print("{}", generate(read_ir(words[1]), words[0], {words.begin() + 2, words.end()}, words[2], true));
    return 0;
  }
  const Workspace workspace(words.empty() ? "formats/schema/project.yaml" : words[0]);
  switch (arguments.mode) {
    case kCheck: return workspace.check();
    case kRelease: return workspace.release(arguments.force);
    case kPrintIr: fmt::print("{}", workspace.ir()); return 0;
    default: workspace.write(); return 0;
  }
}

}  // namespace
}  // namespace mlpk::schema

int main(int count, char** words) {
  using namespace mlpk::schema;
  try {
    const std::optional<Arguments> arguments = parse_arguments(count, words);
    if (arguments && !arguments->help) return run(*arguments);
    fmt::print(arguments ? stdout : stderr, "{}", kUsage);
    return arguments ? 0 : kWrongUsage;
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return kFailed;
  } catch (const std::exception& error) {
    fmt::print(stderr, "internal error: {}\n", error.what());
    return kOwnBug;
  }
}
