// Requests and replies over a stream that may lose, change or add bytes, to a device that may restart.
#pragma once

#include <deque>
#include <span>
#include <string>

#include "formats/base/text.h"
#include "runtime/core/extras/mlpk_agent.h"
#include "runtime/remote/stream.h"

namespace mlpk::remote {

struct Request {
  uint8_t kind = MLPK_REMOTE_HELLO;
  std::string body;
  int calls = 1;                              // each of which may take the time-out
  size_t most_reply_bytes = size_t{1} << 20;  // past which what keeps coming is taken for noise
};

struct Reply {
  int status = MLPK_OK;
  std::string body;
};

class Link {
 public:
  // Connects and says hello. `timeout` is how long the device may be silent.
  Link(const std::string& url, Clock::duration timeout, Notes note);

  // Makes the request, which may depend on the `earlier` ones that were made before. After a damaged frame, a
  // restart or a time-out nobody knows how much the device has done, so it says hello again and repeats them
  // all. Fails when that does not help.
  Reply exchange(const Request& request, std::span<const Request> earlier = {});

  // The body of the reply to hello.
  const std::string& welcome() const { return welcome_; }
  const std::string& name() const { return stream_.name(); }

 private:
  enum class Trouble : uint8_t { None, Damaged, Restarted, Silent };

  struct Frame {
    mlpk_remote_header header{};
    std::string body;
    bool intact = false;
  };

  // The device's silence is counted from the last byte that went out, or came in as part of the reply.
  Trouble ask(const Request& request, Reply& reply);
  bool greet();
  std::string frame(const Request& request);
  void take(std::string_view bytes);
  bool is_current(const mlpk_remote_header& header) const;
  [[noreturn]] void fail_for_silence(std::string_view what) const;

  Notes note_;
  Clock::duration timeout_;
  Stream stream_;
  uint32_t id_;  // of the last request
  std::string partial_;
  bool escaped_ = false;
  std::deque<Frame> frames_;
  size_t noise_bytes_ = 0;
  std::string welcome_;
};

}  // namespace mlpk::remote
