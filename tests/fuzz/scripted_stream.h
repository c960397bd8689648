// A device that is a script. scripted_stream.cpp takes the place of runtime/remote/stream.cpp, so the host's
// code runs as it is, and opens nothing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mlpk::fuzz {

// A script is messages with the protocol's flag between them. One that starts with '!' is sent as it is. Any
// other is a kind, a status and a body, and gets the protocol's magic, `id`, padding and its checksum.
std::string frame_of(std::string_view message, uint32_t id);

// A stream answers each transfer with the next message, under the id of the last request, and then closes.
// The script must outlive the stream.
void set_script(std::string_view script);

}  // namespace mlpk::fuzz
