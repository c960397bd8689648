#include "tests/runtime/jit/fixture.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <latch>
#include <sstream>
#include <thread>

namespace mlpk::test {
namespace {

using namespace std::chrono_literals;

std::string in_packages(const std::string& name) {
  const char* folder = std::getenv("MLPK_PACKAGES");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  if (folder == nullptr) throw std::runtime_error("run this through tests/runtime/jit/test_session.py");
  return std::string(folder) + "/" + name;
}

std::vector<float> floats(const std::string& key) {
  const std::string bytes = read(in_packages(key + ".f32"));
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

}  // namespace

std::string built(const std::string& name) { return in_packages(name + ".mlpk"); }

std::string read(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

void write(const std::string& path, const std::string& content) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream(path + ".part", std::ios::binary) << content;
  std::filesystem::rename(path + ".part", path);
}

void publish(const std::string& name, const std::string& folder) {
  write(folder + "/" + std::filesystem::path(built(name)).filename().string(), read(built(name)));
}

std::string damaged(const std::string& name) {
  const std::string manifest = Package(built(name)).manifest();
  const std::string key = "\"offset\":";
  std::string bytes = read(built(name));
  bytes.at(std::stoul(manifest.substr(manifest.find(key) + key.size()))) ^= 1;
  return bytes;
}

testing::AssertionResult gives(Runner& runner, const std::string& function, const std::string& key) {
  const std::vector<float> x = floats("x");
  const std::vector<float> expected = floats(key);
  Call call(runner, function);
  call.set_input("x", x.data(), {1, std::ssize(x)});
  call.run();
  const float* y = call.output_data<float>("y");
  const float largest = std::abs(std::ranges::max(expected, {}, [](float value) { return std::abs(value); }));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(y[i] - expected[i]) <= 1e-4F * largest))
      return testing::AssertionFailure() << key << " gives " << y[i] << " in place of " << expected[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult works(const Outcome& outcome) {
  if (!outcome.package) return testing::AssertionFailure() << outcome.message;
  Runner runner(*outcome.package);
  return gives(runner, outcome.function, outcome.key);
}

testing::AssertionResult fails(const Outcome& outcome, int status, const std::vector<std::string>& parts) {
  if (outcome.status != status || outcome.package)
    return testing::AssertionFailure() << "the status is " << outcome.status << ": " << outcome.message;
  for (const std::string& part : parts) {
    if (outcome.message.find(part) == std::string::npos)
      return testing::AssertionFailure() << part << "\nis not in\n" << outcome.message;
  }
  return testing::AssertionSuccess();
}

Inbox::~Inbox() {
  for (const Letter& letter : letters_) mlpk_request_refuse(letter.request, nullptr);
}

void Inbox::receive(void* self, const char* package, const char* importer, mlpk_request* request) {
  auto& inbox = *static_cast<Inbox*>(self);
  const std::scoped_lock lock(inbox.mutex_);
  inbox.letters_.push_back({package, importer == nullptr ? "" : importer, request});
  ++inbox.received_;
  inbox.arrived_.notify_all();
}

Inbox::Letter Inbox::next() {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, kPatiently * 1s, [&] { return !letters_.empty(); }))
    throw std::runtime_error("the provider was not asked");
  Letter letter = letters_.front();
  letters_.pop_front();
  return letter;
}

Session::Session(const std::vector<const char*>& folders, mlpk_session_options options) {
  options.search_path = folders.data();
  options.search_path_count = folders.size();
  mlpk_session* session = nullptr;
  check_status(mlpk_session_create(&options, &session));
  handle_.reset(session, mlpk_session_destroy);
}

mlpk_session_counts Session::counts() const {
  mlpk_session_counts counts;
  check_status(mlpk_session_count(get(), &counts));
  return counts;
}

Outcome Session::look_up(const std::string& name, double seconds) const {
  const size_t dot = name.find('.');
  Outcome outcome = {.function = dot == std::string::npos ? "" : name.substr(dot + 1), .key = name};
  mlpk_package* package = nullptr;
  outcome.status =
      mlpk_session_lookup(get(), name.substr(0, dot).c_str(),
                          outcome.function.empty() ? nullptr : outcome.function.c_str(), seconds, &package);
  if (outcome.status != MLPK_OK) outcome.message = mlpk_last_error();
  if (package != nullptr) outcome.package.emplace(package);
  return outcome;
}

std::future<Outcome> Session::start(const std::string& name, double seconds) const {
  return std::async(std::launch::async, [=, this] { return look_up(name, seconds); });
}

std::vector<Outcome> Session::at_once(const std::vector<std::string>& names, double seconds) const {
  std::vector<Outcome> outcomes(names.size());
  std::latch ready(std::ssize(names));
  std::vector<std::thread> threads;
  for (size_t i = 0; i < names.size(); ++i) {
    threads.emplace_back([&, i] {
      ready.arrive_and_wait();
      outcomes[i] = look_up(names[i], seconds);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return outcomes;
}

void Session::until(uint64_t mlpk_session_counts::* count, uint64_t least) const {
  const auto deadline = std::chrono::steady_clock::now() + kPatiently * 1s;
  while (counts().*count < least) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the count was not reached");
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace mlpk::test
