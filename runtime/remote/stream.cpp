#include "runtime/remote/stream.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "formats/base/error.h"
#include "formats/base/process.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::remote {
namespace {

constexpr auto kSpeeds = std::to_array<std::pair<int, speed_t>>({{9600, B9600},
                                                                 {19200, B19200},
                                                                 {38400, B38400},
                                                                 {57600, B57600},
                                                                 {115200, B115200},
                                                                 {230400, B230400},
                                                                 {460800, B460800},
                                                                 {921600, B921600},
                                                                 {1000000, B1000000},
                                                                 {2000000, B2000000},
                                                                 {3000000, B3000000}});

// The events that came before the deadline.
int wait_for(int descriptor, int events, Clock::time_point deadline) {
  const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  pollfd request = {.fd = descriptor, .events = static_cast<int16_t>(events)};
  return poll(&request, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT32_MAX))) > 0 ? request.revents
                                                                                          : 0;
}

// The error number, or 0.
int connect_by(int descriptor, const addrinfo& address, Clock::time_point deadline) {
  if (connect(descriptor, address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  if (wait_for(descriptor, POLLOUT, deadline) == 0) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

// Runs a shell command with `streams` as its standard input and output, in a process group: a new one for 0.
pid_t spawn(const std::string& command, int streams, pid_t group) {
  const pid_t child =
      start_child({.words = {"/bin/sh", "-c", command, "sh"}, .group = group}, streams, streams);
  const int error = errno;
  close(streams);
  if (child < 0) fail("cannot start /bin/sh: {}", std::strerror(error));
  return child;
}

// Keeps one end in `ours`, and gives the other.
int make_pair(int& ours) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot make streams for a child: {}", std::strerror(errno));
  ours = ends[0];
  return ends[1];
}

}  // namespace

// It delegates, so that the destructor runs if it fails.
Stream::Stream(const std::string& url, Clock::time_point deadline) : Stream(printable(url)) {
  const size_t colon = url.find(':');
  const std::string scheme = url.substr(0, colon);
  std::string address = colon == std::string::npos ? "" : url.substr(colon + 1);
  if (address.starts_with("//")) address.erase(0, 2);
  if (url.starts_with("/dev/")) {
    open_serial(url);
  } else if (scheme == "serial" && !address.empty()) {
    open_serial(address);
  } else if (scheme == "tcp" && address.find(':') != std::string::npos) {
    open_tcp(address, deadline);
  } else if (scheme == "exec" && !address.empty()) {
    open_child(address);
  } else {
    misuse("--remote takes serial:PATH[?baud=N], tcp:HOST:PORT or exec:COMMAND, but has {}", quote(url));
  }
}

Stream::~Stream() {
  if (baud_ != 0) tcflush(descriptor_, TCOFLUSH);  // or closing waits for a port that may be stuck
  if (descriptor_ >= 0) close(descriptor_);
  if (lifeline_ >= 0) close(lifeline_);
  while (group_ > 0 && waitpid(-group_, nullptr, 0) > 0) {
  }
}

void Stream::open_serial(const std::string& address) {
  constexpr std::string_view kBaud = "?baud=";
  const size_t query = address.find(kBaud);
  const std::string path = address.substr(0, query);
  const std::string baud = query == std::string::npos ? "115200" : address.substr(query + kBaud.size());
  std::vector<std::string> bauds;
  for (const auto& [rate, code] : kSpeeds) bauds.push_back(std::to_string(rate));
  check_choice(baud, "baud", bauds);
  const auto [rate, code] = kSpeeds.at(std::ranges::find(bauds, baud) - bauds.begin());

  descriptor_ = open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor_ < 0) fail("cannot open {}: {}", printable(path), std::strerror(errno));
  termios settings{};
  if (tcgetattr(descriptor_, &settings) != 0) fail("{} is not a serial port", printable(path));
  cfmakeraw(&settings);
  cfsetspeed(&settings, code);
  settings.c_cflag = (settings.c_cflag | CLOCAL | CREAD) & ~(CSTOPB | CRTSCTS);
  settings.c_iflag &= ~IXOFF;
  if (tcsetattr(descriptor_, TCSANOW, &settings) != 0)
    fail("cannot set {} to {} baud: {}", printable(path), baud, std::strerror(errno));
  tcflush(descriptor_, TCIOFLUSH);
  baud_ = rate;
}

void Stream::open_tcp(const std::string& address, Clock::time_point deadline) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string port = std::to_string(parse_integer(address.substr(colon + 1), "the port", 1, 65535));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0)
    fail("cannot find the host {}: {}", quote(host), gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  int error = 0;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = socket(one->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    error = descriptor_ < 0 ? errno : connect_by(descriptor_, *one, deadline);
    if (error == 0) break;
  }
  if (error != 0) fail("cannot connect to {}: {}", name_, std::strerror(error));
  const int on = 1;
  setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

// An emulator does not end with its input. So the command shares a process group with a keeper, which ends
// that group once this process has closed the lifeline or died, in whichever way.
void Stream::open_child(const std::string& command) {
  group_ = spawn("read line; kill -KILL 0", make_pair(lifeline_), 0);
  spawn(command, make_pair(descriptor_), group_);
  fcntl(descriptor_, F_SETFL, O_NONBLOCK);
}

std::string Stream::transfer(std::string_view& outgoing, Clock::time_point deadline) {
  const auto check = [&](ssize_t count) {
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
      fail("{} has closed the connection\n  the device or its emulator has stopped, or was unplugged", name_);
    return static_cast<size_t>(std::max<ssize_t>(count, 0));
  };
  const int events = wait_for(descriptor_, outgoing.empty() ? POLLIN : POLLIN | POLLOUT, deadline);
  std::string incoming;
  if ((events & ~POLLOUT) != 0) {
    incoming.resize(1 << 16);
    incoming.resize(check(read(descriptor_, incoming.data(), incoming.size())));
  }
  if ((events & POLLOUT) != 0) {
    // Small pieces, so that a slow reader shows progress often.
    const size_t size = std::min<size_t>(outgoing.size(), 4096);
    outgoing.remove_prefix(check(baud_ != 0 ? write(descriptor_, outgoing.data(), size)
                                            : send(descriptor_, outgoing.data(), size, MSG_NOSIGNAL)));
  }
  return incoming;
}

Clock::duration Stream::time_on_wire(size_t bytes) const {
  constexpr int64_t kBitsPerByte = 10;
  constexpr int64_t kBridgedBaud = 115200;  // a socket often ends at a serial port
  return std::chrono::microseconds(static_cast<int64_t>(bytes) * kBitsPerByte * 1'000'000 /
                                   (baud_ != 0 ? baud_ : kBridgedBaud));
}

}  // namespace mlpk::remote
