#include "cli/image/runtime.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "formats/base/error.h"
#include "formats/base/process.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::cli {
namespace {

std::string find_runtime() {
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("mlpack-runtime");
  if (!std::filesystem::exists(path)) {
    fail("{} is missing, and it is the program that an image runs\n  it is built and installed beside mlpack",
         path.string());
  }
  return path;
}

// As ldd does: with that variable set, the dynamic linker lists what it would load and runs nothing. It gets
// no LD_PRELOAD, which is no part of the program.
std::string list_libraries(const std::string& program) {
  const std::string trace = "LD_TRACE_LOADED_OBJECTS=1";
  const char* folders = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  const std::string search = fmt::format("LD_LIBRARY_PATH={}", folders != nullptr ? folders : "");
  const Finished listing = run_child({.words = {program}, .environment = std::vector{trace, search}});
  if (listing.error != 0) fail("cannot start {}: {}", program, std::strerror(listing.error));
  if (listing.status != 0) fail("cannot list the libraries of {}\n  try: ldd {}", program, program);
  return listing.output;
}

NewMember executable(std::string path, std::string_view source) {
  return {.path = std::move(path), .content = {map_file(std::string(source))}, .executable = true};
}

}  // namespace

std::vector<NewMember> runtime_files() {
  const std::string program = find_runtime();
  std::vector<NewMember> files = {executable(std::string(kRuntimePath), program)};
  // Lines are "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)" for the dynamic linker, which must keep its path.
  constexpr std::string_view kArrow = " => ";
  const std::string listing = list_libraries(program);
  for (const std::string_view line : split(listing, "\n")) {
    const std::string_view entry = trimmed(line.substr(0, line.rfind(" (0x")));
    const size_t arrow = entry.find(kArrow);
    const std::string_view name = entry.substr(0, arrow);
    const std::string_view source =
        arrow == std::string_view::npos ? name : entry.substr(arrow + kArrow.size());
    if (source == "not found")
      fail("{} needs the library {}, which this machine lacks", program, quote(name));
    if (name.starts_with('/')) {
      files.push_back(executable(std::string(name.substr(1)), source));
    } else if (arrow != std::string_view::npos) {
      files.push_back(executable(fmt::format("{}/{}", kLibraryFolder, name), source));
    }
  }
  return files;
}

}  // namespace mlpk::cli
