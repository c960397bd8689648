#include "runtime/jit/catalogue.h"

#include <algorithm>
#include <cctype>

#include "formats/base/suggest.h"
#include "runtime/jit/search_path.h"

namespace mlpk::jit {

using loader::Failure;
using loader::OpenPackage;
using loader::refuse;

// Guarded by the catalogue's lock.
struct Tentative {
  bool searching = false;
  bool announced = false;                                 // the provider has been asked
  Clock::time_point searched = Clock::time_point::min();  // when the last finished search began

  // The files that it found, if they would not open, and since when they have been as they are.
  std::vector<FoundFile> files;
  std::optional<Failure> damage;
  Clock::time_point unchanged_since;

  // For its waiters, even if the catalogue forgets it again before they wake.
  std::shared_ptr<Definition> arrived;

  // The provider's last word.
  std::optional<Failure> bad_answer;
  std::optional<std::string> refusal;
};

namespace {

using namespace std::chrono_literals;

// Polling needs no folder to exist, and sees what another machine writes to a shared one.
constexpr auto kSearchInterval = 10ms;

// Until a damaged file has been left alone for this long, it is taken for one that is still being copied.
constexpr auto kSettlingTime = 2s;

constexpr double kLongestWaitSeconds = 1e9;  // beyond which the clock would overflow

// Releases a lock until the end of a scope.
class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  std::unique_lock<std::mutex>& lock_;
};

std::vector<std::string> names_of(const OpenPackage& package) {
  std::vector<std::string> names = package.member_names();
  names.push_back(package.name());
  return names;
}

// A manifest holds the digest of everything else.
bool is_same_build(const OpenPackage& a, const OpenPackage& b) {
  return a.file() != nullptr && a.manifest_text() == b.manifest_text();
}

[[noreturn]] void refuse_duplicate(const OpenPackage& first, const OpenPackage& second) {
  const std::vector<std::string> names = names_of(first);
  const std::string name = *std::ranges::find_first_of(names, names_of(second));
  refuse(MLPK_ERROR_IMPORT,
         "duplicate definition: the package {} is in both {} and {}\n"
         "  a name stands for one package: remove one, or build it under another name",
         quote(name), first.origin(), second.origin());
}

void require_name(const OpenPackage& package, const std::string& wanted) {
  if (std::ranges::count(names_of(package), wanted) > 0) return;
  refuse(MLPK_ERROR_PACKAGE, "{} holds the package {}, not {}\n  a package gets its name when it is built",
         package.origin(), quote(package.name()), quote(wanted));
}

// It becomes part of a path, and reaches the provider.
void check_name(const Need& need) {
  const auto is_word = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  if (!need.package.empty() && std::ranges::all_of(need.package, is_word)) return;
  throw needed_by(need, {MLPK_ERROR_NAME,
                         fmt::format("{} is not the name of a package\n  expected a C identifier, not a path",
                                     quote(need.package))});
}

// A search counts for a look-up only if it began after the look-up did, so that what was published before is
// always seen. Likewise a look-up gives up only on a search that began at its deadline or later.
bool needs_search(const Tentative& tentative, const Waiter& waiter) {
  const Clock::time_point now = Clock::now();
  return tentative.searched < waiter.start || tentative.searched + kSearchInterval <= now ||
         (tentative.searched < waiter.deadline && waiter.deadline <= now);
}

std::string near_names(const std::string& wanted, std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::erase(names, wanted);
  std::string lines = did_you_mean(wanted, names);
  // Such as backbone-1.2.mlpk.
  const auto renamed = std::ranges::find_if(names, [&](const std::string& name) {
    return name.size() > wanted.size() && name.starts_with(wanted) &&
           !std::isalpha(name[wanted.size()] & 0xff);
  });
  if (renamed != names.end())
    lines += fmt::format("\n  there is a {}.mlpk, but the file must be called {}.mlpk", printable(*renamed),
                         wanted);
  return lines;
}

}  // namespace

Failure needed_by(const Need& need, const Failure& failure) {
  if (need.importer.empty()) return failure;
  return {failure.status(), fmt::format("{}\n  needed by {}, which imports {}", failure.what(),
                                        printable(need.importer), quote(need.package + "." + need.function))};
}

Waiter::Waiter(double wait_seconds) : seconds(wait_seconds) {
  if (!(seconds >= 0)) refuse(MLPK_ERROR_ARGUMENT, "the time to wait must be 0 or more, but is {}", seconds);
  deadline = start + std::chrono::duration_cast<Clock::duration>(
                         std::chrono::duration<double>(std::min(seconds, kLongestWaitSeconds)));
}

Catalogue::Catalogue(Sources sources) : sources_(std::move(sources)) {}

std::shared_ptr<const OpenPackage> Catalogue::open(const Bytes& bytes, const std::string& origin) {
  ++opened_;
  const mlpk_open_options options = {
      .flags = sources_.open_flags,
      .public_key = sources_.public_key ? sources_.public_key->c_str() : nullptr};
  return std::make_shared<OpenPackage>(bytes, origin, options);
}

std::shared_ptr<Definition> Catalogue::holder_of_a_name(const OpenPackage& package) const {
  for (const std::string& name : names_of(package)) {
    if (const auto found = defined_.find(name); found != defined_.end()) return found->second;
  }
  return nullptr;
}

void Catalogue::define(const std::shared_ptr<Definition>& definition) {
  for (const std::string& name : names_of(*definition->package)) {
    defined_[name] = definition;
    const auto entry = tentative_.extract(name);
    if (const auto tentative = entry ? entry.mapped().lock() : nullptr) tentative->arrived = definition;
  }
  changed_.notify_all();
}

void Catalogue::add(std::shared_ptr<const OpenPackage> package) {
  const Lock lock(mutex_);
  if (const auto first = holder_of_a_name(*package)) refuse_duplicate(*first->package, *package);
  define(std::make_shared<Definition>(std::move(package), /*added=*/true));
}

// The search path and the provider may both deliver, so the same build again is no error.
void Catalogue::define_found(const std::shared_ptr<const OpenPackage>& package) {
  const Lock lock(mutex_);
  const auto first = holder_of_a_name(*package);
  if (!first) return define(std::make_shared<Definition>(package));
  if (!is_same_build(*first->package, *package)) refuse_duplicate(*first->package, *package);
}

std::shared_ptr<Tentative> Catalogue::join(const std::string& package, Waiter& waiter) {
  std::erase_if(tentative_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Tentative>& held = waiter.holds[package];
  if (held && (held->arrived || held->refusal || held->bad_answer)) return held;
  held = tentative_[package].lock();
  if (!held) tentative_[package] = held = std::make_shared<Tentative>();
  return held;
}

std::shared_ptr<Definition> Catalogue::take(const std::string& package, Waiter& waiter) const {
  std::shared_ptr<Definition> definition;
  if (const auto held = waiter.holds.find(package); held != waiter.holds.end())
    definition = held->second->arrived;
  if (const auto found = defined_.find(package); found != defined_.end()) definition = found->second;
  if (definition) waiter.holds.erase(package);
  return definition;
}

void Catalogue::search(const std::string& package, Tentative& tentative, Lock& lock) {
  const Clock::time_point began = Clock::now();
  const std::vector<FoundFile> before = tentative.files;
  std::vector<FoundFile> files;
  std::optional<Failure> damage;
  tentative.searching = true;
  try {
    const Unlocked unlocked(lock);
    files = find_files(sources_.folders, package);
    std::shared_ptr<const OpenPackage> first;
    for (size_t i = 0; files != before && i < files.size(); ++i) {
      const auto found = open(read(files[i].path), files[i].path);
      require_name(*found, package);
      if (!first) first = found;
      if (found != first && !is_same_build(*first, *found)) refuse_duplicate(*first, *found);
    }
    if (first) define_found(first);
  } catch (const std::exception&) {
    damage = loader::current_failure();
  }
  tentative.searching = false;
  tentative.searched = began;
  if (files != before || damage) {
    tentative.files = std::move(files);
    tentative.damage = std::move(damage);
    tentative.unchanged_since = began;
  }
  changed_.notify_all();
}

void Catalogue::materialise(const Need& need, const std::shared_ptr<Tentative>& tentative,
                            const Waiter& waiter, Lock& lock) {
  if (tentative->arrived || tentative->searching || !needs_search(*tentative, waiter)) return;
  search(need.package, *tentative, lock);
  if (tentative->arrived || !tentative->files.empty() || tentative->announced) return;
  tentative->announced = true;
  const Unlocked unlocked(lock);
  if (sources_.on_wait && Clock::now() < waiter.deadline) sources_.on_wait(need);
  if (sources_.provider) sources_.provider(Request(need, weak_from_this(), tentative));
}

void Catalogue::give_up_if_due(const Need& need, const Waiter& waiter, Lock& lock) const {
  const Tentative state = *waiter.holds.at(need.package);
  const bool is_late = state.searched >= waiter.deadline;
  const bool is_damaged = state.damage && state.searched >= waiter.start &&
                          (is_late || state.searched - state.unchanged_since >= kSettlingTime);
  if (!is_late && !is_damaged && !state.refusal && !state.bad_answer) return;

  std::vector<std::string> names;
  for (const auto& [name, definition] : defined_) names.push_back(name);
  std::vector<std::string> others;
  for (const auto& [name, held] : waiter.holds) {
    if (name != need.package && held->announced && !held->arrived) others.push_back(name);
  }

  const Unlocked unlocked(lock);
  std::string places = searched_line(sources_.folders, need.package);
  if (state.refusal) {
    places += "\n  the provider does not have it" +
              (state.refusal->empty() ? "" : ": " + printable(*state.refusal));
  } else if (state.announced && sources_.provider && !state.bad_answer) {
    places += "\n  the provider was asked, and has not answered";
  }
  for (std::string& name : package_names(sources_.folders)) names.push_back(std::move(name));
  places += near_names(need.package, std::move(names));
  if (!others.empty()) places += list_line("also missing", others);

  if (const std::optional<Failure>& cause = state.bad_answer ? state.bad_answer : state.damage)
    throw Failure(cause->status(), needed_by(need, *cause).what() + places);
  const std::string outcome =
      is_late && !state.refusal && waiter.seconds > 0
          ? fmt::format("did not arrive before the time-out of {:g} s", waiter.seconds)
          : "was not found";
  const std::string subject = need.importer.empty()
                                  ? ""
                                  : fmt::format("{} imports {}, but ", printable(need.importer),
                                                quote(need.package + "." + need.function));
  throw Absent(need.package,
               fmt::format("{}the package {} {}{}", subject, quote(need.package), outcome, places));
}

std::pair<size_t, std::shared_ptr<Definition>> Catalogue::await(const std::vector<Need>& needs,
                                                                Waiter& waiter) {
  for (const Need& need : needs) check_name(need);
  Lock lock(mutex_);
  while (true) {
    for (const Need& need : needs) {
      if (!defined_.contains(need.package)) materialise(need, join(need.package, waiter), waiter, lock);
    }
    for (size_t i = 0; i < needs.size(); ++i) {
      if (auto definition = take(needs[i].package, waiter)) return {i, std::move(definition)};
    }
    for (const Need& need : needs) {
      // There is no hold on one that was defined until a moment ago.
      if (waiter.holds.contains(need.package)) give_up_if_due(need, waiter, lock);
    }
    const Clock::time_point now = Clock::now();
    const bool is_searching =
        std::ranges::any_of(waiter.holds, [](const auto& hold) { return hold.second->searching; });
    changed_.wait_until(
        lock, is_searching ? now + kSearchInterval : std::min(now + kSearchInterval, waiter.deadline));
  }
}

bool Catalogue::settle(const Definitions& definitions) {
  const Lock lock(mutex_);
  for (const auto& definition : definitions) {
    const auto holder = holder_of_a_name(*definition->package);
    if (!holder) define(definition);  // another look-up has failed and forgotten it
    if (holder && holder != definition) return false;
  }
  for (const auto& definition : definitions) definition->settled = true;
  return true;
}

void Catalogue::forget(const Definitions& definitions) {
  const Lock lock(mutex_);
  std::erase_if(defined_, [&](const auto& entry) {
    return !entry.second->added && !entry.second->settled &&
           std::ranges::count(definitions, entry.second) > 0;
  });
}

void Catalogue::forget_unlinkable(const std::shared_ptr<Definition>& definition) {
  const Lock lock(mutex_);
  std::erase_if(defined_,
                [&](const auto& entry) { return entry.second == definition && !definition->added; });
}

mlpk_session_counts Catalogue::counts() const {
  const Lock lock(mutex_);
  mlpk_session_counts counts = {.opened = opened_};
  for (const auto& [name, definition] : defined_) counts.held += name == definition->package->name() ? 1 : 0;
  for (const auto& [name, tentative] : tentative_) counts.awaited += tentative.expired() ? 0 : 1;
  return counts;
}

void Request::answer(const std::function<Bytes(uint32_t open_flags)>& read, const std::string& origin) const {
  try {
    const std::shared_ptr<Catalogue> catalogue = catalogue_.lock();
    const Bytes bytes = read(catalogue ? catalogue->open_flags() : 0);
    if (!catalogue) return;
    const auto package = catalogue->open(bytes, origin);
    require_name(*package, need_.package);
    catalogue->define_found(package);
  } catch (const std::exception&) {
    const Failure failure = loader::current_failure();
    end_waiting([&](Tentative& tentative) {
      tentative.bad_answer.emplace(failure.status(),
                                   failure.what() + std::string("\n  it came from the provider"));
    });
    throw;
  }
}

void Request::refuse(const std::string& reason) const {
  end_waiting([&](Tentative& tentative) { tentative.refusal = reason; });
}

// The look-ups that hold the tentative definition see the outcome. Later ones make a new one.
void Request::end_waiting(const std::function<void(Tentative&)>& record) const {
  const std::shared_ptr<Catalogue> catalogue = catalogue_.lock();
  const std::shared_ptr<Tentative> tentative = tentative_.lock();
  if (!catalogue || !tentative) return;
  const Catalogue::Lock lock(catalogue->mutex_);
  record(*tentative);
  std::erase_if(catalogue->tentative_, [&](const auto& entry) { return entry.second.lock() == tentative; });
  catalogue->changed_.notify_all();
}

}  // namespace mlpk::jit
