#include "tests/fuzz/scripted_stream.h"

#include <cstring>
#include <deque>

#include "formats/base/error.h"
#include "runtime/core/extras/mlpk_agent.h"
#include "runtime/remote/stream.h"
#include "tests/fuzz/parts.h"

namespace mlpk {
namespace {

std::deque<std::string_view> messages;
uint32_t last_id = 0;

uint32_t id_in(std::string_view frame) {
  mlpk_remote_header header{};
  std::string bytes;
  for (size_t i = 1; i + 1 < frame.size() && bytes.size() < sizeof header; ++i)
    bytes += static_cast<char>(frame[i] == MLPK_REMOTE_ESCAPE ? frame[++i] ^ 0x20 : frame[i]);
  std::memcpy(&header, bytes.data(), bytes.size());
  return header.id;
}

}  // namespace

std::string fuzz::frame_of(std::string_view message, uint32_t id) {
  if (message.size() < 2 || message[0] == '!') return std::string(message) + char{MLPK_REMOTE_FLAG};
  const mlpk_remote_header header = {MLPK_REMOTE_MAGIC, static_cast<uint8_t>(message[0]),
                                     static_cast<uint8_t>(message[1]), id};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += message.substr(2);
  bytes.resize((bytes.size() + 7) / 8 * 8);
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) crc = mlpk_remote_crc(crc, static_cast<uint8_t>(byte));
  crc = ~crc;
  bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc);

  std::string frame;
  for (const char byte : bytes) {
    const bool is_special = byte == MLPK_REMOTE_FLAG || byte == MLPK_REMOTE_ESCAPE;
    if (is_special) frame += MLPK_REMOTE_ESCAPE;
    frame += static_cast<char>(is_special ? byte ^ 0x20 : byte);
  }
  return frame + char{MLPK_REMOTE_FLAG};
}

void fuzz::set_script(std::string_view script) {
  const std::vector<std::string_view> parts = split(script, MLPK_REMOTE_FLAG);
  messages.assign(parts.begin(), parts.end());
}

namespace remote {

Stream::Stream(const std::string& url, Clock::time_point /*deadline*/) : name_(url) {}
Stream::~Stream() { messages.clear(); }

std::string Stream::transfer(std::string_view& outgoing, Clock::time_point /*deadline*/) {
  if (!outgoing.empty()) last_id = id_in(std::exchange(outgoing, {}));
  if (messages.empty()) fail("{} has closed the connection", name_);
  const std::string_view message = messages.front();
  messages.pop_front();
  return fuzz::frame_of(message, last_id);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
Clock::duration Stream::time_on_wire(size_t /*bytes*/) const { return {}; }

}  // namespace remote
}  // namespace mlpk
