// The flags that send a command to a device.
#pragma once

#include "cli/command.h"
#include "runtime/remote/device.h"

namespace mlpk::cli {

struct DeviceArguments {
  Value url, timeout;
};

// --remote and --timeout, added to a command's own.
Command with_device_flags(Command command, DeviceArguments& arguments);

// Whether --remote is given. Refuses --timeout without it.
bool is_given(const DeviceArguments& arguments);

remote::Device connect(const DeviceArguments& arguments);

}  // namespace mlpk::cli
