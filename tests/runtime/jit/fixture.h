// What the session's tests share. tests/runtime/jit/test_session.py builds the packages that
// tests/support/importing.py describes, names their folder in MLPK_PACKAGES, and runs each test in an empty
// folder of its own.
#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "mlpk/loader.hpp"
#include "mlpk/session.h"

namespace mlpk::test {

// Long enough that only a fault runs into it.
constexpr double kPatiently = 120;

// The path of a built package: built("leaf"), or built("other/leaf") for another build of that name.
std::string built(const std::string& name);

// Makes the file appear whole in `folder`.
void publish(const std::string& name, const std::string& folder = "lib");

std::string read(const std::string& path);
void write(const std::string& path, const std::string& content);

// With one byte of its weights changed.
std::string damaged(const std::string& name);

// Whether a call on the shared input gives what ONNX Runtime does. `key` names the expected values.
testing::AssertionResult gives(Runner& runner, const std::string& function, const std::string& key);

struct Outcome {
  int status = MLPK_OK;
  std::string message;
  std::optional<Package> package;
  std::string function;
  std::string key;
};

// Whether the look-up succeeded, and its function gives the right values.
testing::AssertionResult works(const Outcome& outcome);

// Whether it failed with this status, and with each of the parts in its message.
testing::AssertionResult fails(const Outcome& outcome, int status, const std::vector<std::string>& parts);

// A provider that answers nothing by itself.
class Inbox {
 public:
  struct Letter {
    std::string package;
    std::string importer;
    mlpk_request* request = nullptr;
  };

  ~Inbox();
  mlpk_session_options options() { return {.provider = receive, .provider_argument = this}; }
  Letter next();  // waits for one
  int received() const { return received_; }

 private:
  static void receive(void* self, const char* package, const char* importer, mlpk_request* request);

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Letter> letters_;
  std::atomic<int> received_ = 0;
};

class Session {
 public:
  explicit Session(const std::vector<const char*>& folders = {"lib"}, mlpk_session_options options = {});

  mlpk_session* get() const { return handle_.get(); }
  int add(const std::string& name) const { return mlpk_session_add(get(), built(name).c_str()); }
  mlpk_session_counts counts() const;

  // "app.f", or "app" for all its functions.
  Outcome look_up(const std::string& name, double seconds = 0) const;
  std::future<Outcome> start(const std::string& name, double seconds = kPatiently) const;

  // Each name on a thread of its own, all released together.
  std::vector<Outcome> at_once(const std::vector<std::string>& names, double seconds = 0) const;

  // Returns once this much has been counted: until(&mlpk_session_counts::awaited, 1).
  void until(uint64_t mlpk_session_counts::* count, uint64_t least) const;

 private:
  std::shared_ptr<mlpk_session> handle_;
};

}  // namespace mlpk::test
