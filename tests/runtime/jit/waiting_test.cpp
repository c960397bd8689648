// Look-ups of packages that are not there yet. Nothing here depends on how long anything takes.
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/runtime/jit/fixture.h"

namespace mlpk::test {
namespace {

using Counts = mlpk_session_counts;

bool is_waiting(const std::future<Outcome>& lookup) {
  return lookup.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
}

TEST(Waiting, AnotherProcessPublishesTheFileWhileOtherLookUpsGoOn) {
  publish("mid");
  publish("app");
  const Session session({"lib", "later"});
  std::future<Outcome> lookup = session.start("mid.f", INFINITY);
  EXPECT_TRUE(works(session.look_up("app.alone")));
  session.until(&Counts::held, 2);
  session.until(&Counts::awaited, 1);
  EXPECT_TRUE(fails(session.look_up("leaf.g"), MLPK_ERROR_NAME, {"\"leaf\" was not found"}));
  EXPECT_TRUE(is_waiting(lookup));

  const std::string script =
      "mkdir later && cp '" + built("leaf") + "' later/part && mv later/part later/leaf.mlpk";
  ASSERT_EQ(std::system(script.c_str()), 0);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(works(lookup.get()));
  EXPECT_EQ(session.counts().awaited, 0);
}

TEST(Waiting, AFileThatIsStillBeingCopiedIsWaitedFor) {
  const std::string bytes = read(built("leaf"));
  write("lib/leaf.mlpk", bytes.substr(0, bytes.size() / 2));
  const Session session;
  std::future<Outcome> lookup = session.start("leaf.f");
  session.until(&Counts::opened, 1);
  std::ofstream("lib/leaf.mlpk", std::ios::app) << bytes.substr(bytes.size() / 2);
  EXPECT_TRUE(works(lookup.get()));
}

TEST(Waiting, ADamagedFileEndsEvenAnEndlessWaitAndIsReadOnce) {
  write("lib/leaf.mlpk", damaged("leaf"));
  const Session session;
  EXPECT_TRUE(fails(session.look_up("leaf.f", INFINITY), MLPK_ERROR_PACKAGE, {"digest"}));
  EXPECT_EQ(session.counts().opened, 1);
}

TEST(Waiting, ATimeOutNamesTheImporterThePlacesAndNearNamesAndARetrySucceeds) {
  publish("mid");
  write("lib/laef.mlpk", "");
  write("lib/leaf-1.2.mlpk", "");
  const Session session({"lib", "nowhere"});
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(fails(session.look_up("mid.f", 0.05), MLPK_ERROR_NAME,
                    {"mid.f imports \"leaf.f\"", "time-out of 0.05 s", "lib/leaf.mlpk",
                     "nowhere/leaf.mlpk (no such folder)", "did you mean", "\"laef\"", "leaf-1.2.mlpk"}));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(50));
  EXPECT_EQ(session.counts().awaited, 0);
  EXPECT_EQ(session.counts().linked, 0);
  publish("leaf");
  EXPECT_TRUE(works(session.look_up("mid.f")));
}

TEST(Waiting, OneLookUpsTimeOutLeavesAnotherWaiting) {
  publish("mid");
  Inbox inbox;
  const Session session({"lib"}, inbox.options());
  std::future<Outcome> patient = session.start("mid.f");
  const Inbox::Letter letter = inbox.next();
  EXPECT_TRUE(fails(session.look_up("mid.f", 0.02), MLPK_ERROR_NAME, {"time-out", "the provider was asked"}));
  EXPECT_TRUE(is_waiting(patient));
  EXPECT_EQ(mlpk_request_answer(letter.request, built("leaf").c_str()), MLPK_OK);
  EXPECT_TRUE(works(patient.get()));
  EXPECT_EQ(inbox.received(), 1);
}

TEST(Waiting, ALateAnswerServesAllWhoWaitAndTheSymbolsThatNobodyAskedFor) {
  const std::string bytes = read(built("leaf"));
  Inbox inbox;
  const Session session({}, inbox.options());
  ASSERT_EQ(session.add("mid"), MLPK_OK);
  std::vector<std::future<Outcome>> lookups;
  for (int i = 0; i < 8; ++i) lookups.push_back(session.start("mid.f"));
  const Inbox::Letter letter = inbox.next();
  EXPECT_EQ(letter.package, "leaf");
  EXPECT_EQ(letter.importer, "mid.f");

  const mlpk_bytes given = {bytes.data(), bytes.size()};
  EXPECT_EQ(mlpk_request_answer_memory(letter.request, &given), MLPK_OK);
  for (auto& lookup : lookups) EXPECT_TRUE(works(lookup.get()));
  EXPECT_TRUE(works(session.look_up("leaf.g")));
  EXPECT_EQ(inbox.received(), 1);
  EXPECT_EQ(session.counts().linked, 2);
}

TEST(Waiting, AllMissingPackagesAreAskedForBeforeAnyArrives) {
  Inbox inbox;
  const Session session({}, inbox.options());
  ASSERT_EQ(session.add("app"), MLPK_OK);
  std::future<Outcome> lookup = session.start("app.f");
  const std::vector<Inbox::Letter> letters = {inbox.next(), inbox.next()};
  EXPECT_EQ(session.counts().awaited, 2);
  for (const Inbox::Letter& letter : letters)
    EXPECT_EQ(mlpk_request_answer(letter.request, built(letter.package).c_str()), MLPK_OK);
  EXPECT_TRUE(works(lookup.get()));
  EXPECT_EQ(inbox.received(), 2);
}

TEST(Waiting, ACycleWhosePackagesBothArriveLate) {
  Inbox inbox;
  const Session session({}, inbox.options());
  std::future<Outcome> ping = session.start("ping.f");
  std::future<Outcome> pong = session.start("pong.f");
  for (const Inbox::Letter& letter : {inbox.next(), inbox.next()}) {
    EXPECT_EQ(letter.importer, "");
    EXPECT_EQ(mlpk_request_answer(letter.request, built(letter.package).c_str()), MLPK_OK);
  }
  EXPECT_TRUE(works(ping.get()));
  EXPECT_TRUE(works(pong.get()));
  EXPECT_EQ(inbox.received(), 2);
}

TEST(Waiting, AddingThePackageEndsTheWait) {
  const Session session;
  std::future<Outcome> lookup = session.start("leaf.f");
  session.until(&Counts::awaited, 1);
  ASSERT_EQ(session.add("leaf"), MLPK_OK);
  EXPECT_TRUE(works(lookup.get()));
}

// It would deadlock if the provider ran under the session's lock.
TEST(Waiting, AProviderMayBlockAndUseTheSession) {
  struct Context {
    const Session* session = nullptr;
    std::promise<void> entered;
    std::promise<void> released;
  } context;
  const auto provider = [](void* argument, const char* package, const char*, mlpk_request* request) {
    auto& shared = *static_cast<Context*>(argument);
    EXPECT_TRUE(works(shared.session->look_up("app.alone")));
    shared.entered.set_value();
    shared.released.get_future().wait();
    EXPECT_EQ(mlpk_request_answer(request, built(package).c_str()), MLPK_OK);
  };
  for (const char* name : {"app", "mid", "ping", "pong"}) publish(name);
  const Session session({"lib"}, {.provider = provider, .provider_argument = &context});
  context.session = &session;

  std::future<Outcome> lookup = session.start("mid.f", 0);
  context.entered.get_future().wait();
  EXPECT_TRUE(works(session.look_up("ping.f")));
  EXPECT_TRUE(fails(session.look_up("leaf.f", 0.01), MLPK_ERROR_NAME, {"time-out"}));
  context.released.set_value();
  EXPECT_TRUE(works(lookup.get()));
}

TEST(Waiting, ARefusalOrABadAnswerFailsAtOnceAndTheProviderIsAskedAgain) {
  publish("mid");
  write("downloads/leaf.mlpk", damaged("leaf"));
  Inbox inbox;
  const Session session({"lib"}, inbox.options());

  std::future<Outcome> lookup = session.start("mid.f", INFINITY);
  mlpk_request_refuse(inbox.next().request, "the store is closed");
  EXPECT_TRUE(fails(lookup.get(), MLPK_ERROR_NAME,
                    {"mid.f imports", "searched: lib/leaf.mlpk", "the store is closed"}));

  const std::vector<std::tuple<std::string, int, std::string>> answers = {
      {"downloads/leaf.mlpk", MLPK_ERROR_PACKAGE, "digest"},
      {"downloads/none.mlpk", MLPK_ERROR_IO, "cannot open"},
      {built("ping"), MLPK_ERROR_PACKAGE, "not \"leaf\""}};
  for (const auto& [path, status, cause] : answers) {
    lookup = session.start("mid.f", INFINITY);
    EXPECT_EQ(mlpk_request_answer(inbox.next().request, path.c_str()), status);
    EXPECT_TRUE(fails(lookup.get(), status, {cause, "it came from the provider", "needed by mid.f"}));
  }

  lookup = session.start("mid.f");
  EXPECT_EQ(mlpk_request_answer(inbox.next().request, built("leaf").c_str()), MLPK_OK);
  EXPECT_TRUE(works(lookup.get()));
}

TEST(Waiting, AnAnswerAfterTheTimeOutServesTheNextLookUp) {
  Inbox inbox;
  {
    const Session session({}, inbox.options());
    for (int i = 0; i < 4; ++i)
      EXPECT_TRUE(fails(session.look_up("leaf.f"), MLPK_ERROR_NAME, {"has not answered"}));
    EXPECT_EQ(mlpk_request_answer(inbox.next().request, built("leaf").c_str()), MLPK_OK);
    EXPECT_EQ(mlpk_request_answer(inbox.next().request, built("leaf").c_str()), MLPK_OK);
    EXPECT_EQ(mlpk_request_answer(inbox.next().request, built("other/leaf").c_str()), MLPK_ERROR_IMPORT);
    EXPECT_TRUE(works(session.look_up("leaf.f")));
  }
  EXPECT_EQ(mlpk_request_answer(inbox.next().request, built("leaf").c_str()), MLPK_OK);
}

}  // namespace
}  // namespace mlpk::test
