// The only file that includes Boost, whose Beast parses HTTP and whose Asio runs the coroutines.
#include "runtime/serve/server.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>

#include "formats/base/suggest.h"
#include "runtime/serve/service.h"
#include "runtime/serve/transfers.h"

namespace mlpk::serve {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t kMaxHeaderBytes = 16384;
constexpr size_t kReadBytes = 65536;
constexpr auto kIdleGrace = 250ms;  // for a request that is on its way when the server stops accepting
constexpr auto kLinger = 2s;        // for a client to read the last reply and close
constexpr auto kAcceptPause = 20ms;

auto into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

using Parser = http::request_parser<http::string_body>;

struct Connection {
  beast::tcp_stream stream;
  beast::flat_buffer buffer{kReadBytes};
};

// What is left of a request decides whether its connection can take another.
enum class Rest : uint8_t { Nothing, Unread };

struct Answer {
  Reply reply;
  Rest rest = Rest::Nothing;
};

std::string head_of(const Reply& reply, bool keep_alive) {
  const auto code = static_cast<unsigned>(reply.status);
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n", code,
                  std::string_view(http::obsolete_reason(http::int_to_status(code))), reply.content_type,
                  reply.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : reply.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

Answer too_large(size_t limit) {
  return {error_reply(Status::BodyTooLarge,
                      fmt::format("the body has more than {} bytes\n  send tensors as binary data, which is "
                                  "smaller, or raise the server's --max-body",
                                  limit)),
          Rest::Unread};
}

// Nothing for a client that has gone, or was too slow.
std::optional<Answer> unreadable(error_code error, size_t max_body) {
  if (error == http::error::body_limit) return too_large(max_body);
  if (error == http::error::header_limit || error == http::error::buffer_overflow) {
    return Answer{error_reply(Status::HeadersTooLarge,
                              fmt::format("the headers have more than {} bytes", kMaxHeaderBytes)),
                  Rest::Unread};
  }
  if (error.category() != make_error_code(http::error::bad_method).category()) return std::nullopt;
  return Answer{
      error_reply(Status::BadRequest, fmt::format("the request is not HTTP/1.1: {}\n  this server speaks "
                                                  "neither TLS nor gRPC",
                                                  error.message())),
      Rest::Unread};
}

Upload upload_of(Parser::value_type& request) {
  Upload upload = {Bytes(std::move(request.body())), std::string(request[http::field::content_encoding])};
  const auto length = request.find(kJsonLengthHeader);
  if (length != request.end()) upload.json_length = length->value();
  return upload;
}

}  // namespace

class Server::Loop {
 public:
  Loop(Service& service, ServerOptions options)
      : service_(service),
        options_(std::move(options)),
        transfers_(places() * service.options().max_body),
        workers_(options_.workers) {
    listen();
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }

  void run() {
    start(accept());
    io_.run();
    workers_.join();
  }

  void drain() {
    service_.set_stopping(options_.drain_delay);
    start(stop());
  }

 private:
  size_t places() const { return options_.workers + options_.max_queue; }

  void listen() {
    error_code error;
    const auto found = tcp::resolver(io_).resolve(options_.host, std::to_string(options_.port), error);
    if (error) fail("cannot find the host {}: {}", quote(options_.host), error.message());
    // A name such as localhost may also stand for a kind of address that this machine lacks.
    std::vector<tcp::endpoint> candidates(found.begin(), found.end());
    const bool is_everywhere = options_.host == "::";
    if (is_everywhere) candidates.emplace_back(tcp::v4(), options_.port);
    for (const tcp::endpoint& candidate : candidates) {
      acceptor_ = tcp::acceptor(io_);
      if (acceptor_.open(candidate.protocol(), error)) continue;
      if (is_everywhere && candidate.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false));
      acceptor_.set_option(tcp::acceptor::reuse_address(true));
      if (acceptor_.bind(candidate, error) ||
          acceptor_.listen(tcp::acceptor::max_listen_connections, error)) {
        if (error == asio::error::address_in_use) break;
        continue;
      }
      acceptor_.non_blocking(true);
      endpoint_ = acceptor_.local_endpoint();
      return;
    }
    fail(
        "cannot listen on port {} of {}: {}\n  choose another with --port or --host; --port 0 takes a free "
        "one",
        options_.port, printable(options_.host), error.message());
  }

  void start(awaitable<void> task) {
    asio::co_spawn(io_, std::move(task), [this](const std::exception_ptr& failure) {
      try {
        if (failure) std::rethrow_exception(failure);
      } catch (const std::exception& error) {
        options_.log(fmt::format("a connection was dropped: {}", error.what()));
      }
    });
  }

  awaitable<void> pause(Clock::duration time) {
    asio::steady_timer timer(io_, time);
    co_await timer.async_wait(asio::use_awaitable);
  }

  // False if none is waiting, or the process is out of descriptors.
  bool accept_one(error_code& error) {
    tcp::socket socket(io_);
    if (acceptor_.accept(socket, error)) return false;
    start(converse(std::move(socket), std::make_unique<Tally>(service_.metrics().connections)));
    return true;
  }

  awaitable<void> accept() {
    while (acceptor_.is_open()) {
      error_code error;
      while (service_.metrics().connections < options_.max_connections && accept_one(error)) {
      }
      if (error == asio::error::would_block) {
        co_await acceptor_.async_wait(tcp::acceptor::wait_read, into(error));
      } else {
        co_await pause(kAcceptPause);
      }
    }
  }

  awaitable<void> stop() {
    co_await pause(options_.drain_delay);
    // Closing would reset the connections that the kernel has accepted for us.
    error_code error;
    while (accept_one(error)) {
    }
    acceptor_.close(error);
    if (!idle_.empty()) co_await pause(kIdleGrace);
    for (Connection* connection : idle_) connection->stream.cancel();
  }

  awaitable<void> converse(tcp::socket socket, std::unique_ptr<Tally> /*counted*/) {
    error_code ignored;
    socket.set_option(tcp::no_delay(true), ignored);
    Connection connection = {beast::tcp_stream(std::move(socket))};
    for (bool open = true; open;) {
      open = co_await wait_for_request(connection);
      if (open) open = co_await exchange(connection);
    }
  }

  awaitable<bool> wait_for_request(Connection& connection) {
    constexpr size_t kFirstRead = 4096;
    if (connection.buffer.size() > 0) co_return true;
    if (connection.buffer.capacity() > kFirstRead) connection.buffer.shrink_to_fit();
    const auto room = connection.buffer.prepare(kFirstRead);
    connection.stream.expires_after(acceptor_.is_open() ? Clock::duration(options_.timeout) : kIdleGrace);
    error_code error;
    idle_.insert(&connection);
    const size_t size = co_await connection.stream.async_read_some(room, into(error));
    idle_.erase(&connection);
    connection.buffer.commit(size);
    co_return !error;
  }

  // One request and its reply. Says whether another may follow.
  awaitable<bool> exchange(Connection& connection) {
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(UINT64_MAX);  // until the headers have said which model it is for
    std::optional<Answer> answer;
    error_code error;
    connection.stream.expires_after(options_.timeout);
    co_await http::async_read_header(connection.stream, connection.buffer, parser, into(error));
    if (error) {
      answer = unreadable(error, service_.options().max_body);
    } else {
      answer = co_await respond(connection, parser);
    }
    if (!answer) co_return false;

    const bool keep_alive = answer->rest == Rest::Nothing && parser.keep_alive() && !service_.stopping();
    const std::string head = head_of(answer->reply, keep_alive);
    if (parser.get().method() == http::verb::head) answer->reply.body.clear();
    const std::array<asio::const_buffer, 2> pieces = {asio::buffer(head), asio::buffer(answer->reply.body)};
    connection.stream.expires_after(options_.timeout);
    {
      Transfers::Transfer transfer(transfers_, [&] { connection.stream.close(); });
      transfer.hold(answer->reply.body.size());
      co_await asio::async_write(connection.stream, pieces, into(error));
    }
    if (error || keep_alive) co_return !error;

    const bool unread = answer->rest == Rest::Unread;
    answer.reset();
    co_await linger(connection, unread && !service_.stopping() ? options_.timeout : kLinger);
    co_return false;
  }

  awaitable<std::optional<Answer>> respond(Connection& connection, Parser& parser) {
    const Clock::time_point begun = Clock::now();
    std::variant<Reply, const Model*> routed =
        service_.route(parser.get().method_string(), parser.get().target());
    if (Reply* reply = std::get_if<Reply>(&routed))
      co_return co_await read_body(connection, parser, std::move(*reply));

    const Model& model = *std::get<const Model*>(routed);
    std::optional<Answer> answer = co_await read_body(connection, parser, refusal_if_busy());
    if (!answer) co_return answer;
    if (answer->reply.status == Status::Ok) answer->reply = refusal_if_busy().value_or(Reply());
    if (answer->reply.status == Status::Ok) {
      const Tally place(service_.metrics().in_flight);
      const Upload upload = upload_of(parser.get());
      answer->reply = co_await asio::co_spawn(workers_, infer(model, upload), asio::use_awaitable);
    }
    if (answer->reply.status == Status::Internal)
      options_.log(fmt::format("{}: {}", model.name, answer->reply.body));
    service_.metrics().count_request(model, answer->reply.status,
                                     std::chrono::duration<double>(Clock::now() - begun).count());
    co_return answer;
  }

  std::optional<Reply> refusal_if_busy() {
    if (service_.metrics().in_flight < places()) return std::nullopt;
    return error_reply(Status::Unavailable,
                       fmt::format("the server is busy: its workers and its queue of {} are taken\n"
                                   "  try again shortly, add replicas, or raise the server's --max-queue",
                                   options_.max_queue));
  }

  awaitable<Reply> infer(const Model& model, const Upload& upload) {
    co_return service_.infer(model, upload);
  }

  // Where the reply is known already, the body is read only so that the connection lives on.
  // Otherwise it is kept, and the answer is an empty Ok.
  awaitable<std::optional<Answer>> read_body(Connection& connection, Parser& parser,
                                             std::optional<Reply> known) {
    const size_t limit = service_.options().max_body;
    Parser::value_type& request = parser.get();
    if (request.count(http::field::transfer_encoding) > 0 && !parser.chunked())
      co_return unreadable(http::error::bad_transfer_encoding, limit);
    if (parser.content_length().value_or(0) > limit) co_return too_large(limit);
    Answer answer = {known ? std::move(*known) : Reply()};
    if (parser.is_done()) co_return answer;

    error_code error;
    if (beast::iequals(request[http::field::expect], "100-continue")) {
      if (known) co_return Answer{std::move(answer.reply), Rest::Unread};
      constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
      const std::array<asio::const_buffer, 2> pieces = {asio::buffer(kContinue)};
      co_await asio::async_write(connection.stream, pieces, into(error));
    }
    parser.body_limit(limit);
    // Beast reads as much at a time as the buffer has room for.
    connection.buffer.reserve(std::min<uint64_t>(parser.content_length().value_or(kReadBytes), kReadBytes));
    Transfers::Transfer transfer(transfers_, [&] { connection.stream.close(); });
    parser.eager(true);
    while (!error && !parser.is_done()) {
      co_await http::async_read_some(connection.stream, connection.buffer, parser, into(error));
      if (known) request.body().clear();
      if (!error) transfer.hold(request.body().size());
    }
    if (error) co_return unreadable(error, limit);
    co_return answer;
  }

  // Closing with bytes unread would reset the connection, and the client could lose the reply.
  static awaitable<void> linger(Connection& connection, Clock::duration time) {
    error_code error;
    connection.stream.socket().shutdown(tcp::socket::shutdown_send, error);
    connection.stream.expires_after(time);
    connection.buffer.clear();
    const auto room = connection.buffer.prepare(kReadBytes);
    while (!error) co_await connection.stream.async_read_some(room, into(error));
  }

  Service& service_;
  ServerOptions options_;
  Transfers transfers_;
  std::set<Connection*> idle_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  tcp::endpoint endpoint_;
  asio::thread_pool workers_;
};

Server::Server(Service& service, ServerOptions options)
    : loop_(std::make_unique<Loop>(service, std::move(options))) {}
Server::~Server() = default;

std::string Server::url() const {
  const asio::ip::address address = loop_->endpoint().address();
  const std::string host = address.is_v6() ? "[" + address.to_string() + "]" : address.to_string();
  return fmt::format("http://{}:{}", host, loop_->endpoint().port());
}
bool Server::is_loopback() const { return loop_->endpoint().address().is_loopback(); }
void Server::run() { loop_->run(); }
void Server::drain() { loop_->drain(); }

}  // namespace mlpk::serve
