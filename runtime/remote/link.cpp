#include "runtime/remote/link.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "formats/base/error.h"
#include "formats/base/text.h"

namespace mlpk::remote {
namespace {

constexpr auto kHelloInterval = std::chrono::milliseconds(500);
constexpr int kMaxAttempts = 8;
constexpr size_t kCrcBytes = 4;
constexpr size_t kMaxFrameBytes = size_t{1} << 30;

uint32_t crc_of(std::string_view bytes) {
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) crc = mlpk_remote_crc(crc, static_cast<uint8_t>(byte));
  return crc;
}

mlpk_remote_header header_of(std::string_view frame) {
  mlpk_remote_header header{};
  if (frame.size() >= sizeof header) std::memcpy(&header, frame.data(), sizeof header);
  return header;
}

}  // namespace

// Replies to an earlier process may still be on their way, so the ids start anywhere.
Link::Link(const std::string& url, Clock::duration timeout, Notes note)
    : note_(std::move(note)),
      timeout_(timeout),
      stream_(url, Clock::now() + timeout),
      id_(std::random_device()() / 2 + 1) {
  if (!greet()) fail_for_silence("check that its firmware runs the agent, and the port and the baud rate");
}

void Link::fail_for_silence(std::string_view what) const {
  const size_t noise = noise_bytes_ + partial_.size();
  fail("{} timed out: no answer within {:g} s{}\n  {}\n  --timeout SECONDS waits longer", name(),
       std::chrono::duration<double>(timeout_).count(),
       noise == 0 ? "" : fmt::format(", only {} of something else", counted(noise, "byte")), what);
}

std::string Link::frame(const Request& request) {
  const mlpk_remote_header header = {.magic = MLPK_REMOTE_MAGIC, .kind = request.kind, .id = ++id_};
  std::string message = std::string(reinterpret_cast<const char*>(&header), sizeof header) + request.body;
  const uint32_t crc = ~crc_of(message);
  message.append(reinterpret_cast<const char*>(&crc), sizeof crc);

  std::string framed(1, MLPK_REMOTE_FLAG);
  for (const char byte : message) {
    const bool is_special = byte == MLPK_REMOTE_FLAG || byte == MLPK_REMOTE_ESCAPE;
    if (is_special) framed += MLPK_REMOTE_ESCAPE;
    framed += static_cast<char>(is_special ? byte ^ 0x20 : byte);
  }
  return framed + static_cast<char>(MLPK_REMOTE_FLAG);
}

void Link::take(std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == MLPK_REMOTE_FLAG || partial_.size() == kMaxFrameBytes) {
      Frame frame{.header = header_of(partial_)};
      frame.intact = partial_.size() >= sizeof frame.header + kCrcBytes &&
                     crc_of(partial_) == MLPK_REMOTE_GOOD_CRC && frame.header.magic == MLPK_REMOTE_MAGIC;
      if (frame.intact)
        frame.body = partial_.substr(sizeof frame.header, partial_.size() - sizeof frame.header - kCrcBytes);
      if (!frame.intact) noise_bytes_ += partial_.size();
      if (!partial_.empty()) frames_.push_back(std::move(frame));
      partial_.clear();
    } else if (byte != MLPK_REMOTE_ESCAPE) {
      partial_ += static_cast<char>(escaped_ ? byte ^ 0x20 : byte);
    }
    escaped_ = byte == MLPK_REMOTE_ESCAPE;
  }
}

// Either half of a header tells a damaged reply from what else a device prints.
bool Link::is_current(const mlpk_remote_header& header) const {
  return header.id == id_ || (header.magic == MLPK_REMOTE_MAGIC && header.kind == MLPK_REMOTE_REPLY);
}

// The stream keeps order, so whatever was stale has come by the time that a hello is answered.
bool Link::greet() {
  const Clock::time_point deadline = Clock::now() + timeout_;
  const std::string hello = frame({});
  Clock::time_point next_hello = Clock::now();
  std::string_view outgoing;
  while (Clock::now() < deadline) {
    if (Clock::now() >= next_hello) {
      if (outgoing.empty()) outgoing = hello;
      next_hello = Clock::now() + kHelloInterval;
    }
    take(stream_.transfer(outgoing, std::min(deadline, next_hello)));
    for (; !frames_.empty(); frames_.pop_front()) {
      const Frame& frame = frames_.front();
      if (!frame.intact || frame.header.kind != MLPK_REMOTE_REPLY || frame.header.id != id_) continue;
      welcome_ = frame.body;
      frames_.clear();
      return true;
    }
  }
  return false;
}

Link::Trouble Link::ask(const Request& request, Reply& reply) {
  const std::string framed = frame(request);
  std::string_view outgoing = framed;
  const Clock::duration patience = timeout_ * request.calls;
  Clock::time_point deadline = Clock::now() + patience;
  size_t awaited = 0;  // the bytes that have put the deadline off, in however many frames
  while (Clock::now() < deadline) {
    const size_t unsent = outgoing.size();
    const size_t received = partial_.size();
    take(stream_.transfer(outgoing, deadline));
    if (outgoing.size() < unsent)
      deadline = Clock::now() + patience + stream_.time_on_wire(framed.size() - outgoing.size());
    if (partial_.size() > received && header_of(partial_).id == id_) {
      awaited += partial_.size() - received;
      if (awaited <= request.most_reply_bytes) deadline = std::max(deadline, Clock::now() + timeout_);
    }

    for (; !frames_.empty(); frames_.pop_front()) {
      const Frame& frame = frames_.front();
      if (!frame.intact && is_current(frame.header)) return Trouble::Damaged;
      if (!frame.intact) continue;
      if (frame.header.kind == MLPK_REMOTE_DAMAGED) return Trouble::Damaged;
      if (frame.header.kind == MLPK_REMOTE_STARTED) return Trouble::Restarted;
      if (frame.header.kind != MLPK_REMOTE_REPLY || frame.header.id != id_) continue;
      reply = {frame.header.status, frame.body};
      frames_.pop_front();
      return Trouble::None;
    }
  }
  return Trouble::Silent;
}

Reply Link::exchange(const Request& request, std::span<const Request> earlier) {
  Reply reply;
  Trouble trouble = ask(request, reply);
  int restarts = 0;
  int silences = 0;
  for (int attempt = 1; trouble != Trouble::None; ++attempt) {
    if (trouble == Trouble::Restarted && ++restarts == 3) {
      fail(
          "{} restarts in the middle of the request, {} times so far\n  look for a fault, a stack that is "
          "too small, or a watchdog",
          name(), restarts);
    }
    if (attempt == kMaxAttempts)
      fail("{} damaged the request or its reply {} times\n  check the wiring, or lower the baud rate", name(),
           attempt);
    if ((trouble == Trouble::Silent && ++silences == 3) || !greet())
      fail_for_silence("it stopped answering in the middle of a request");
    note_(fmt::format("{}; asking again", trouble == Trouble::Restarted ? "the device has restarted"
                                          : trouble == Trouble::Damaged ? "a message was damaged"
                                                                        : "the device did not answer"));
    trouble = Trouble::None;
    for (size_t i = 0; trouble == Trouble::None && i <= earlier.size(); ++i)
      trouble = ask(i < earlier.size() ? earlier[i] : request, reply);
  }
  return reply;
}

}  // namespace mlpk::remote
