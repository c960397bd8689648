#include <algorithm>
#include <set>

#include "cli/calibration.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/device.h"
#include "cli/linked.h"
#include "cli/report/report.h"
#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/package/descriptor.h"
#include "formats/package/footprint.h"
#include "formats/package/internals.h"
#include "formats/package/manifest_text.h"
#include "formats/package/package_file.h"
#include "formats/package/preprocessing.h"
#include "formats/value/json.h"

namespace mlpk::cli {
namespace {

using manifest::Function;
using manifest::Manifest;

struct Arguments {
  Value file, function, html;
  Values profiles;
  bool json = false;
  bool symbols = false;
  bool files = false;
  bool schema = false;
  DeviceArguments device;
};

std::string range_text(const manifest::Dimension& dim) {
  return fmt::format("{} = {}..{}", dim.name, dim.min, dim.max);
}

std::string scaling_text(const manifest::Quantization& quantization) {
  return fmt::format("scale {}, zero point {}", static_cast<float>(quantization.scale),
                     quantization.zero_point);
}

std::string stream_text(const manifest::Stream& stream) {
  return fmt::format("in blocks along axis {}{}", stream.axis,
                     stream.delay > 0 ? fmt::format(", delayed by {}", stream.delay) : "");
}

std::string functions_text(const std::vector<Function>& functions) {
  std::string text = "functions\n";
  for (const Function& function : functions) {
    Values facts = {"symbol " + function.symbol, "workspace " + size_text(function.workspace_bytes)};
    for (const auto& dim : function.free_dims) facts.push_back(range_text(dim));
    const bool streams = std::ranges::any_of(
        function.inputs, [](const manifest::Port& port) { return port.stream.has_value(); });
    for (const auto& state : streams ? std::span<const manifest::State>() : std::span(function.states))
      facts.push_back("state " + state.input.name);
    if (function.converses) facts.emplace_back("keeps a conversation");
    text += fmt::format("  {}\n    {}\n", printable(manifest::signature_text(function)),
                        printable(joined(facts)));
    for (const auto* ports : {&function.inputs, &function.outputs}) {
      for (const manifest::Port& port : *ports) {
        const auto add = [&](const std::string& fact) {
          text += fmt::format("    {}: {}\n", printable(port.name), printable(fact));
        };
        if (port.quantization) add(scaling_text(*port.quantization));
        if (port.stream) add(stream_text(*port.stream));
        if (port.preprocessing) add(preprocessing_text(*port.preprocessing));
      }
    }
  }
  return text;
}

// The functions that are called and are not public.
std::string callees_text(const std::vector<manifest::Internal>& internals,
                         const std::vector<manifest::Import>& imports) {
  Rows own;
  for (const manifest::Internal& internal : internals)
    own.push_back({internal.name, "used by " + joined(internal.used_by)});
  Rows foreign;
  for (const manifest::Import& import : imports) foreign.push_back({import_text(import)});
  return (own.empty() ? "" : "\ninternal functions\n" + table(own, "<<")) +
         (foreign.empty() ? "" : "\nimports\n" + table(foreign, "<"));
}

std::string about_text(const Manifest& manifest) {
  Rows rows;
  if (manifest.version) rows.push_back({"version", *manifest.version});
  if (manifest.description) rows.push_back({"description", *manifest.description});
  if (manifest.license) rows.push_back({"licence", *manifest.license});
  Values members;
  for (const manifest::MemberPackage& member : manifest.members)
    members.push_back(member.version ? member.name + " " + *member.version : member.name);
  if (!members.empty()) rows.push_back({"linked from", joined(members)});
  return rows.empty() ? "" : table(rows, "<<");
}

std::string function_text(const Function& function, const std::vector<manifest::Import>& imports) {
  Rows rows = {{"symbol", function.symbol}, {"workspace", size_text(function.workspace_bytes)}};
  const auto add_port = [&](const std::string& role, const manifest::Port& port, const std::string& remark) {
    rows.push_back({role, fmt::format("{}: {}{}", port.name, manifest::type_text(port), remark)});
    if (!port.labels.empty()) rows.push_back({"  labels", joined(port.labels)});
    if (port.quantization) rows.push_back({"  quantised", scaling_text(*port.quantization)});
    if (port.stream) rows.push_back({"  streamed", stream_text(*port.stream)});
    if (port.preprocessing) rows.push_back({"  defaults", preprocessing_text(*port.preprocessing)});
    if (port.fallback || port.picture) rows.push_back({"  is", expectation_text(port)});
  };
  for (const auto& port : function.inputs) add_port("input", port, "");
  for (const auto& port : function.outputs) add_port("output", port, "");
  for (const auto& state : function.states) add_port("state", state.input, ", from " + state.output.name);
  for (const auto& dim : function.free_dims) rows.push_back({"dimension", range_text(dim)});
  for (const auto& dim : function.data_dims)
    rows.push_back({"dimension", range_text(dim) + ", set by the data"});
  for (const int64_t index : std::set(function.imports.begin(), function.imports.end()))
    rows.push_back({"import", import_text(imports[index])});
  return fmt::format("{}\n{}", printable(manifest::signature_text(function)), table(rows, "<<"));
}

std::string needs_text(const Manifest& manifest, const Function& function) {
  Rows rows = {{"target", "workspace", "each more thread", "state", "stack", "alignment", "kernel calls"}};
  for (const manifest::Target& target : manifest.targets) {
    const manifest::TargetFunction& needs = target.functions[&function - manifest.functions.data()];
    rows.push_back({target.name, size_text(needs.workspace_bytes), size_text(needs.scratch_bytes),
                    size_text(needs.state_bytes), size_text(needs.stack_bytes),
                    std::to_string(needs.alignment), std::to_string(needs.steps.size())});
  }
  return table(rows, "<>>>>>>");
}

std::string overview(const Manifest& manifest, size_t file_size) {
  Rows targets;
  for (const manifest::Target& target : manifest.targets) {
    const Values variants = names_of(target.variants);
    const manifest::Footprint needs = footprint(target);
    targets.push_back({target.name, "flash " + size_text(needs.flash),
                       "workspace " + size_text(needs.workspace), "stack " + size_text(needs.stack),
                       "weights " + size_text(target.weights.size), "code " + size_text(target.code_bytes),
                       "variants " + joined(variants)});
  }
  const std::string calibration =
      manifest.calibration ? "calibration\n" + calibration_text(manifest) + "\n\n" : "";
  return fmt::format(
      "package {}: {}, format {}, built by mlpack {}\n{}\n{}{}\ntargets\n{}\n{}{} (--files), {} (--symbols), "
      "{}\n",
      printable(manifest.name), size_text(static_cast<int64_t>(file_size)), manifest.format_version,
      printable(manifest.tool.version), about_text(manifest), functions_text(manifest.functions),
      callees_text(manifest.internals, manifest.imports), table(targets, "<<<<<<<"), calibration,
      counted(manifest.files.size(), "file"), counted(manifest.symbols.size(), "symbol"),
      counted(manifest.tests.size(), "test vector"));
}

std::string symbols_text(const Manifest& manifest) {
  Rows rows;
  for (const manifest::Symbol& symbol : manifest.symbols) {
    rows.push_back(
        {symbol.name, std::string(value::key_of(symbol.kind)), symbol.target, symbol.hidden ? "hidden" : ""});
  }
  return "symbols\n" + table(rows, "<<<<");
}

std::string files_text(const Manifest& manifest) {
  Rows rows;
  for (const auto& file : manifest.files) {
    rows.push_back({file->path, file.key(), size_text(file->size), file->sha256.substr(0, 12)});
  }
  return "files\n" + table(rows, "<<><");
}

std::string package_text(const Arguments& arguments, const Bytes& bytes) {
  const PackageFile package(bytes, *arguments.file);
  const Manifest& manifest = package.manifest();
  Values sections;
  if (arguments.function) {
    manifest::refuse_internal(manifest.functions, manifest.internals, *arguments.function, *arguments.file);
    const Function& function =
        manifest
            .functions[manifest::choose_function(manifest.functions, *arguments.function, *arguments.file)];
    if (arguments.json) return value::to_json(function);
    sections = {function_text(function, manifest.imports), needs_text(manifest, function)};
  }
  if (arguments.json) return printable_json(package.manifest_text());
  if (arguments.symbols) sections.push_back(symbols_text(manifest));
  if (arguments.files) sections.push_back(files_text(manifest));
  return sections.empty() ? overview(manifest, bytes.size()) : joined(sections, "\n");
}

std::string linked_text(const Arguments& arguments, const std::vector<manifest::Descriptor>& descriptors,
                        const std::string& origin) {
  if (arguments.symbols || arguments.files) {
    fail("--symbols and --files read a package's manifest, but {} is a library or a program", origin);
  }
  if (arguments.function) {
    const auto& [package, function] = find_linked(descriptors, *arguments.function, origin);
    return arguments.json ? value::to_json(function) : function_text(function, package.imports);
  }
  if (arguments.json) return descriptors_json(descriptors);
  Values sections;
  for (const manifest::Descriptor& descriptor : descriptors) {
    sections.push_back(fmt::format("package {}, linked in for {}\n\n{}{}", printable(descriptor.name),
                                   printable(descriptor.target), functions_text(descriptor.functions),
                                   callees_text(descriptor.internals, descriptor.imports)));
  }
  return joined(sections, "\n");
}

// The device takes the place of FILE, so a single argument is the function.
std::string device_text(Arguments arguments) {
  if (arguments.function) misuse("with --remote, inspect takes a FUNCTION and no FILE");
  arguments.function = arguments.file;
  const remote::Device device = connect(arguments.device);
  return linked_text(arguments, device.packages(), device.name());
}

// By its name, a damaged package or a model gets the message about packages.
bool is_package(const std::string& path, const Bytes& bytes) {
  return looks_like_archive(bytes) || path_extension(path) == ".mlpk" || path_extension(path) == ".onnx";
}

void write_report(const Arguments& arguments) {
  if (arguments.json || arguments.symbols || arguments.files || arguments.schema)
    misuse("--html writes a page, and cannot go with --json, --symbols, --files or --schema");
  if (is_given(arguments.device)) misuse("--html takes a package, and cannot go with --remote");
  const std::string& path = required(arguments.file, "FILE");
  Values sources = arguments.profiles;
  sources.push_back(path);
  for (const std::string& source : sources) {
    if (is_same_file(source, *arguments.html))
      fail("the report would replace {}\n  give --html another name, such as report.html", source);
  }
  const Bytes bytes = map_file(path);
  if (!is_package(path, bytes)) fail("--html takes a package, and {} is not one\n  give a .mlpk file", path);
  std::vector<mlpk::report::ProfileFile> profiles;
  for (const std::string& profile : arguments.profiles) profiles.push_back({profile, map_file(profile)});
  write_file(*arguments.html,
             {Bytes(mlpk::report::html(PackageFile(bytes, path), static_cast<int64_t>(bytes.size()), profiles,
                                       arguments.function))});
  report("wrote", *arguments.html);
}

void inspect(const Arguments& arguments) {
  if (arguments.html) return write_report(arguments);
  if (!arguments.profiles.empty()) misuse("--profile adds times to a report, so it needs --html FILE");
  if (is_given(arguments.device)) return print(device_text(arguments));
  if (arguments.schema) {
    if (arguments.file) misuse("--schema takes no FILE");
    return print(manifest::json_schema());
  }
  const std::string& path = required(arguments.file, "FILE");
  const Bytes bytes = map_file(path);
  print(is_package(path, bytes) ? package_text(arguments, bytes)
                                : linked_text(arguments, read_descriptors(bytes, path), path));
}

}  // namespace

Command inspect_command() {
  const auto a = std::make_shared<Arguments>();
  Command command = {
      .name = "inspect",
      .summary = "Show what a package, a library or a program holds, without running it",
      .usage = "FILE [FUNCTION] [OPTIONS]",
      .examples = {"mlpack inspect digits.mlpk", "mlpack inspect digits.mlpk predict",
                   "mlpack inspect digits.mlpk --html report.html --profile profile.json",
                   "mlpack inspect libdigits.a --json", "mlpack inspect --remote serial:/dev/ttyACM0"},
      .flags =
          {
              {"FILE", "", "A package, or a library or program that was linked from packages", &a->file},
              {"FUNCTION", "", "Show this function in detail", &a->function},
              {"--json", "", "Print the manifest, or the function's part of it", &a->json},
              {"--symbols", "", "List the global symbols", &a->symbols},
              {"--files", "", "List the members", &a->files},
              {"--html", "FILE", "Write a page with charts of the sizes, the arena and the kernels",
               &a->html},
              {"--profile", "FILE", "For --html: the output of run --profile --json; may be repeated",
               &a->profiles},
              {"--schema", "", "Print the manifest's JSON Schema, and read no file", &a->schema},
          },
      .run = [a] { inspect(*a); }};
  return with_device_flags(std::move(command), a->device);
}

}  // namespace mlpk::cli
