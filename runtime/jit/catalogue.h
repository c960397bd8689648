// Which packages a session has, and which it is waiting for.
//
// A name is defined, tentative or unknown. A look-up that needs an unknown name makes it tentative, and later
// ones join it. Whichever of them finds the work undone materialises it with the lock released: it searches
// the folders, and then asks the provider. There is no thread of the session's own, and no look-up holds
// anything that another needs while it waits, so packages that import from each other cannot deadlock.
//
// A tentative definition lasts only while some look-up waits for it, and its failures go with it. That is why
// a later look-up starts afresh.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "mlpk/session.h"
#include "runtime/loader/failure.h"
#include "runtime/loader/package.h"

namespace mlpk::jit {

using Clock = std::chrono::steady_clock;

// A package that a look-up cannot do without.
struct Need {
  std::string package;
  std::string importer;  // "app.classify"; empty for the package that was looked up
  std::string function;  // what the importer calls
};

// `failure`, with a line that says who needed the package.
loader::Failure needed_by(const Need& need, const loader::Failure& failure);

// The package was not there in time.
class Absent : public loader::Failure {
 public:
  Absent(std::string package, const std::string& message)
      : Failure(MLPK_ERROR_NAME, message), package_(std::move(package)) {}
  const std::string& package() const { return package_; }

 private:
  std::string package_;
};

// A package that has arrived.
struct Definition {
  std::shared_ptr<const loader::OpenPackage> package;
  bool added = false;    // by the user; otherwise the session found it, and may find it again
  bool settled = false;  // a look-up has relied on it; guarded by the catalogue's lock

  std::mutex linking;
  std::shared_ptr<const loader::Code> code;  // null until it is linked; guarded by `linking`
};
using Definitions = std::vector<std::shared_ptr<Definition>>;

class Request;
struct Tentative;

struct Sources {
  std::vector<std::string> folders;
  std::function<void(Request)> provider;
  uint32_t open_flags = 0;
  std::optional<std::string> public_key;
  std::function<void(const Need&)> on_wait;  // told of each package that a look-up begins to wait for
};

// One look-up's time, and its hold on tentative definitions.
struct Waiter {
  explicit Waiter(double wait_seconds);

  double seconds;
  Clock::time_point start = Clock::now();
  Clock::time_point deadline;
  std::map<std::string, std::shared_ptr<Tentative>> holds;
};

class Catalogue : public std::enable_shared_from_this<Catalogue> {
 public:
  explicit Catalogue(Sources sources);

  // With the session's flags and key.
  std::shared_ptr<const loader::OpenPackage> open(const Bytes& bytes, const std::string& origin);

  uint32_t open_flags() const { return sources_.open_flags; }
  Bytes read(const std::string& path) const { return loader::package_bytes(path, open_flags()); }

  // Fails if one of its names is defined already.
  void add(std::shared_ptr<const loader::OpenPackage> package);

  // Asks for all of `needs` at once, and gives the first to be defined with its position among them.
  std::pair<size_t, std::shared_ptr<Definition>> await(const std::vector<Need>& needs, Waiter& waiter);

  // Makes these the definitions of their names for good. False if another has taken the place of one.
  bool settle(const Definitions& definitions);

  // Drops those that were found and that nothing relies on, so that a corrected file can take their place.
  void forget(const Definitions& definitions);

  // The same for one that has proved unlinkable, on which nothing can rely.
  void forget_unlinkable(const std::shared_ptr<Definition>& definition);

  mlpk_session_counts counts() const;  // but for `linked`

 private:
  friend class Request;
  using Lock = std::unique_lock<std::mutex>;

  std::shared_ptr<Definition> holder_of_a_name(const loader::OpenPackage& package) const;
  void define(const std::shared_ptr<Definition>& definition);
  void define_found(const std::shared_ptr<const loader::OpenPackage>& package);
  std::shared_ptr<Tentative> join(const std::string& package, Waiter& waiter);
  std::shared_ptr<Definition> take(const std::string& package, Waiter& waiter) const;
  void materialise(const Need& need, const std::shared_ptr<Tentative>& tentative, const Waiter& waiter,
                   Lock& lock);
  void search(const std::string& package, Tentative& tentative, Lock& lock);
  void give_up_if_due(const Need& need, const Waiter& waiter, Lock& lock) const;

  const Sources sources_;
  std::atomic<size_t> opened_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Definition>>
      defined_;  // a linked package under each member's name too
  std::map<std::string, std::weak_ptr<Tentative>> tentative_;
};

// What a provider is asked. Any thread may end it, at any time, even when the session is gone.
class Request {
 public:
  const Need& need() const { return need_; }

  // If `read` or the package fails, so do this call and the look-ups that are waiting.
  void answer(const std::function<Bytes(uint32_t open_flags)>& read, const std::string& origin) const;
  void refuse(const std::string& reason) const;

 private:
  friend class Catalogue;
  Request(Need need, std::weak_ptr<Catalogue> catalogue, std::weak_ptr<Tentative> tentative)
      : need_(std::move(need)), catalogue_(std::move(catalogue)), tentative_(std::move(tentative)) {}

  void end_waiting(const std::function<void(Tentative&)>& record) const;

  Need need_;
  std::weak_ptr<Catalogue> catalogue_;
  std::weak_ptr<Tentative> tentative_;
};

}  // namespace mlpk::jit
