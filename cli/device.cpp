#include "cli/device.h"

#include "cli/console.h"
#include "formats/base/suggest.h"

namespace mlpk::cli {
namespace {

constexpr double kDefaultSeconds = 10;

remote::Clock::duration timeout_of(const Value& text) {
  const double seconds = text ? parse_all<double>(*text).value_or(0) : kDefaultSeconds;
  if (text && !(seconds > 0 && seconds <= 86400))
    misuse("--timeout takes seconds, above 0 and up to 86400, but has {}", quote(*text));
  return std::chrono::duration_cast<remote::Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

Command with_device_flags(Command command, DeviceArguments& arguments) {
  return with_group(
      std::move(command), "On a device",
      {
          {"--remote", "URL", "serial:PATH[?baud=N], tcp:HOST:PORT or exec:COMMAND", &arguments.url},
          {"--timeout", "SECONDS", "How long the device may be silent (default: 10)", &arguments.timeout},
      });
}

bool is_given(const DeviceArguments& arguments) {
  if (arguments.timeout && !arguments.url) misuse("--timeout is for --remote, which is missing");
  return arguments.url.has_value();
}

remote::Device connect(const DeviceArguments& arguments) {
  return {required(arguments.url, "--remote"), timeout_of(arguments.timeout), note};
}

}  // namespace mlpk::cli
