// A two-way stream of bytes to a device: a serial port, a TCP connection, or a child's standard streams.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <string_view>

namespace mlpk::remote {

using Clock = std::chrono::steady_clock;

class Stream {
 public:
  // serial:PATH[?baud=N], tcp:HOST:PORT or exec:COMMAND. Connecting may take until `deadline`.
  Stream(const std::string& url, Clock::time_point deadline);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Waits until bytes can move in either direction, or until the deadline. Removes those that it sent from
  // `outgoing`, and gives those that came. Fails if the other end has gone.
  std::string transfer(std::string_view& outgoing, Clock::time_point deadline);

  // How long that many bytes may still be on their way once they have been handed over.
  Clock::duration time_on_wire(size_t bytes) const;

  // The URL, for messages.
  const std::string& name() const { return name_; }

 private:
  explicit Stream(std::string name) : name_(std::move(name)) {}
  void open_serial(const std::string& address);
  void open_tcp(const std::string& address, Clock::time_point deadline);
  void open_child(const std::string& command);

  std::string name_;
  int descriptor_ = -1;
  int64_t baud_ = 0;   // 0 unless it is a serial port
  pid_t group_ = -1;   // of the child, named by its keeper
  int lifeline_ = -1;  // the keeper ends the group when this closes
};

}  // namespace mlpk::remote
