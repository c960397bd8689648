// HTTP/1.1 for a Service.
//
// One thread has all the sockets, and answers health, metadata and metrics itself, so those never wait for a
// model. An inference request takes a place in the queue once its body has arrived, and waits there for a
// worker, which parses it, calls the model and writes the reply. Bodies that are still arriving or leaving
// have a budget of their own (transfers.h), so that a client who stalls keeps nobody out.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "formats/base/text.h"

namespace mlpk::serve {

class Service;

struct ServerOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8000;  // 0: any that is free
  size_t workers = 1;
  size_t max_queue = 256;
  size_t max_connections = 4096;     // further ones wait to be accepted
  std::chrono::seconds timeout{60};  // for each of: an idle connection, reading a request, sending a reply
  std::chrono::seconds drain_delay{0};
  Notes log = [](const std::string&) {};  // told of what is the server's own fault
};

class Server {
 public:
  // Listens, or fails. The service must outlive the server.
  Server(Service& service, ServerOptions options);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::string url() const;
  bool is_loopback() const;

  // Serves until drain() has been called and has finished.
  void run();

  // From any thread. The readiness checks fail from now on, and each reply closes its connection. After
  // drain_delay no connection is accepted. Every request that has begun to arrive by then is answered.
  void drain();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace mlpk::serve
