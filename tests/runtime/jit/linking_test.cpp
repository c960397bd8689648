// Look-ups among packages that are there.
#include <cmath>
#include <filesystem>
#include <sstream>

#include "tests/runtime/jit/fixture.h"

namespace mlpk::test {
namespace {

using testing::HasSubstr;

void publish_all(const std::vector<std::string>& names) {
  for (const std::string& name : names) publish(name);
}

TEST(Linking, NothingIsLinkedUntilItIsLookedUp) {
  const Session session;
  for (const char* name : {"app", "mid", "leaf", "ping"}) ASSERT_EQ(session.add(name), MLPK_OK);
  EXPECT_EQ(session.counts().held, 4);
  EXPECT_EQ(session.counts().linked, 0);
  EXPECT_TRUE(works(session.look_up("app.alone")));
  EXPECT_EQ(session.counts().linked, 1);
  EXPECT_TRUE(works(session.look_up("app.f")));
  EXPECT_TRUE(works(session.look_up("leaf.g")));
  EXPECT_EQ(session.counts().linked, 3);
}

TEST(Linking, OfAHundredPackagesOnlyThoseThatAreNeededAreRead) {
  publish_all({"app", "mid", "leaf"});
  for (int i = 0; i < 97; ++i)
    std::filesystem::create_symlink(built("ping"), "lib/spare" + std::to_string(i) + ".mlpk");
  const Session session;
  EXPECT_TRUE(works(session.look_up("mid.f")));
  EXPECT_EQ(session.counts().opened, 2);
  EXPECT_EQ(session.counts().linked, 2);
}

TEST(Linking, ManyThreadsReadAndLinkEachPackageOnce) {
  publish_all({"app", "mid", "leaf"});
  std::vector<std::string> names;
  for (int i = 0; i < 4; ++i) names.insert(names.end(), {"app.f", "mid.f", "leaf.f", "leaf.g"});
  for (int round = 0; round < 5; ++round) {
    const Session session;
    std::vector<std::future<testing::AssertionResult>> calls;
    for (const Outcome& outcome : session.at_once(names))
      calls.push_back(std::async(std::launch::async, works, outcome));
    for (auto& call : calls) EXPECT_TRUE(call.get());
    EXPECT_EQ(session.counts().opened, 3);
    EXPECT_EQ(session.counts().linked, 3);
  }
}

TEST(Linking, PackagesThatImportFromEachOtherDoNotDeadlock) {
  publish_all({"ping", "pong"});
  for (int round = 0; round < 10; ++round) {
    const Session session;
    for (const Outcome& outcome : session.at_once({"ping.f", "pong.f", "ping.f", "pong.f"}))
      EXPECT_TRUE(works(outcome));
    EXPECT_EQ(session.counts().linked, 2);
  }
}

TEST(Linking, RecursionIsRefusedBeforeAnythingIsLinked) {
  publish_all({"ping", "pong"});
  const Session session;
  const std::vector<Outcome> outcomes = session.at_once({"ping.again", "pong.again", "ping"});
  EXPECT_TRUE(fails(outcomes[0], MLPK_ERROR_IMPORT, {"recursion", "ping.again -> pong.again -> ping.again"}));
  EXPECT_TRUE(fails(outcomes[1], MLPK_ERROR_IMPORT, {"pong.again -> ping.again -> pong.again"}));
  EXPECT_TRUE(fails(outcomes[2], MLPK_ERROR_IMPORT, {"recursion"}));
  EXPECT_EQ(session.counts().linked, 0);
  EXPECT_TRUE(works(session.look_up("ping.f")));
}

TEST(Linking, ADuplicateDefinitionIsRefusedAndTheFirstStays) {
  const Session session;
  ASSERT_EQ(session.add("leaf"), MLPK_OK);
  EXPECT_EQ(session.add("other/leaf"), MLPK_ERROR_IMPORT);
  EXPECT_THAT(mlpk_last_error(), HasSubstr("duplicate definition: the package \"leaf\" is in both " +
                                           built("leaf") + " and " + built("other/leaf")));
  EXPECT_EQ(session.add("leaf"), MLPK_ERROR_IMPORT);
  EXPECT_TRUE(works(session.look_up("leaf.f")));
}

TEST(Linking, TwoFoldersMayHoldAPackageOnlyIfItIsTheSame) {
  publish_all({"mid", "leaf"});
  publish("other/leaf", "more");
  const Session session({"lib", "more", "./lib"});
  EXPECT_TRUE(fails(session.look_up("mid.f"), MLPK_ERROR_IMPORT,
                    {"duplicate definition", "lib/leaf.mlpk and more/leaf.mlpk", "needed by mid.f"}));
  publish("leaf", "more");
  EXPECT_TRUE(works(session.look_up("mid.f")));
}

TEST(Linking, ADifferingSignatureIsRefusedUntilTheFileIsReplaced) {
  publish_all({"mid", "wide/leaf"});
  const Session session;
  for (const Outcome& outcome : session.at_once(std::vector<std::string>(8, "mid.f"))) {
    EXPECT_TRUE(fails(outcome, MLPK_ERROR_IMPORT,
                      {"needed by mid.f", "expected: f(x: f32[1,4]) -> (y: f32[1,4])", "(y: f32[1,6])"}));
  }
  EXPECT_EQ(session.counts().linked, 0);
  publish("leaf");
  EXPECT_TRUE(works(session.look_up("mid.f")));
}

TEST(Linking, AMissingFunctionIsNamedWithItsImporter) {
  publish_all({"app", "mid", "other/leaf"});
  const Session session;
  EXPECT_TRUE(fails(session.look_up("app.f"), MLPK_ERROR_IMPORT,
                    {"leaf.mlpk has no function \"g\"", "needed by app.f"}));
  EXPECT_TRUE(fails(session.look_up("app.alnoe"), MLPK_ERROR_NAME, {"did you mean \"alone\"?"}));
}

TEST(Linking, ADamagedPackageFailsOnlyWhatDependsOnIt) {
  publish_all({"app", "mid"});
  const Session session;
  for (const std::string& bytes : {damaged("leaf"), read(built("leaf")).substr(0, 5000), std::string()}) {
    write("lib/leaf.mlpk", bytes);
    EXPECT_TRUE(
        fails(session.look_up("mid.f"), MLPK_ERROR_PACKAGE, {"needed by mid.f", "searched: lib/leaf.mlpk"}));
    EXPECT_TRUE(works(session.look_up("app.alone")));
  }
  EXPECT_EQ(session.counts().linked, 1);
  publish("leaf");
  EXPECT_TRUE(works(session.look_up("app.f")));
}

TEST(Linking, CodeThatDoesNotLinkLeavesNothingBehind) {
  publish("mid");
  const Session session;
  publish("incomplete/leaf");
  EXPECT_TRUE(fails(session.look_up("mid.f"), MLPK_ERROR_PACKAGE,
                    {"cannot link the code of lib/leaf.mlpk", "leaf_", "needed by mid.f"}));
  publish("garbled/leaf");
  EXPECT_TRUE(fails(session.look_up("mid.f"), MLPK_ERROR_PACKAGE, {"cannot link the code of lib/leaf.mlpk"}));
  publish("foreign/leaf");
  EXPECT_TRUE(
      fails(session.look_up("mid.f"), MLPK_ERROR_CPU, {"has no code for this machine", "needed by mid.f"}));
  publish("leaf");
  EXPECT_TRUE(works(session.look_up("mid.f")));
}

TEST(Linking, CodeThatIsOverwrittenAfterItsCheckDoesNotRun) {
  std::string bytes = read(built("leaf"));
  const mlpk_bytes given = {bytes.data(), bytes.size()};
  const Session session;
  ASSERT_EQ(mlpk_session_add_memory(session.get(), &given), MLPK_OK);
  bytes.at(bytes.find("\177ELF") + 100) ^= 1;
  EXPECT_TRUE(fails(session.look_up("leaf.f"), MLPK_ERROR_PACKAGE, {"has changed since it was opened"}));
}

TEST(Linking, OnePackageNeverStandsInForAnother) {
  publish("mid");
  write("lib/leaf.mlpk", read(built("ping")));
  const Session session;
  EXPECT_TRUE(
      fails(session.look_up("mid.f"), MLPK_ERROR_PACKAGE, {"holds the package \"ping\", not \"leaf\""}));
  EXPECT_EQ(session.counts().held, 1);
}

TEST(Linking, AMergedPackageDefinesItsMembers) {
  publish("app");
  const Session session;
  ASSERT_EQ(session.add("merged"), MLPK_OK);
  EXPECT_TRUE(works(session.look_up("app.f")));
  Runner member(session.look_up("mid.f").package.value());
  EXPECT_TRUE(gives(member, "mid.f", "mid.f"));
  EXPECT_EQ(session.counts().linked, 2);
  EXPECT_EQ(session.add("leaf"), MLPK_ERROR_IMPORT);
}

TEST(Linking, AKeyHoldsForEveryPackage) {
  const std::string key = read(std::filesystem::path(built("leaf")).replace_filename("public.pem"));
  const mlpk_open_options open = {.public_key = key.c_str()};
  Inbox inbox;
  mlpk_session_options options = inbox.options();
  options.open = &open;
  const Session session({"lib"}, options);
  EXPECT_EQ(session.add("mid"), MLPK_ERROR_PACKAGE);
  ASSERT_EQ(session.add("signed/mid"), MLPK_OK);

  std::future<Outcome> asked = session.start("mid.f");
  EXPECT_EQ(mlpk_request_answer(inbox.next().request, built("leaf").c_str()), MLPK_ERROR_PACKAGE);
  EXPECT_TRUE(fails(asked.get(), MLPK_ERROR_PACKAGE, {"not signed"}));
  publish("leaf");
  EXPECT_TRUE(fails(session.look_up("mid.f"), MLPK_ERROR_PACKAGE, {"not signed", "needed by mid.f"}));
  EXPECT_EQ(session.counts().linked, 0);
  publish("signed/leaf");
  EXPECT_TRUE(works(session.look_up("mid.f")));
}

TEST(Linking, WeightsAreTrustedOnlyOnRequest) {
  write("lib/leaf.mlpk", damaged("leaf"));
  const mlpk_open_options open = {.flags = MLPK_OPEN_TRUST_WEIGHTS};
  EXPECT_EQ(Session({"lib"}, {.open = &open}).look_up("leaf.f").status, MLPK_OK);
  EXPECT_EQ(Session().look_up("leaf.f").status, MLPK_ERROR_PACKAGE);
}

TEST(Linking, OnlyTheImportsOfWhatWasLookedUpAreBound) {
  publish_all({"app", "mid", "leaf", "counter"});
  const Session session;
  Runner narrow(session.look_up("app.alone").package.value());
  Runner plain(Package(built("app")));
  for (Runner* runner : {&narrow, &plain}) {
    EXPECT_THAT([&] { gives(*runner, "f", "app.f"); },
                testing::ThrowsMessage<LoaderError>(HasSubstr("imports \"mid.f\", which is not bound")));
    EXPECT_TRUE(gives(*runner, "alone", "app.alone"));
  }
  Runner whole(session.look_up("app").package.value(), {.threads = 3});
  EXPECT_TRUE(gives(whole, "f", "app.f"));
  EXPECT_TRUE(gives(whole, "count", "app.count"));
}

TEST(Linking, EachRunnerHasItsOwnCalleesAndResetsThem) {
  publish_all({"app", "counter"});
  const Package package = Session().look_up("app.count").package.value();  // which outlives the session
  Runner first(package);
  Runner second(package);
  EXPECT_TRUE(gives(first, "count", "app.count"));
  EXPECT_TRUE(gives(first, "count", "twice"));
  EXPECT_TRUE(gives(second, "count", "app.count"));
  first.reset();
  EXPECT_TRUE(gives(first, "count", "app.count"));
  EXPECT_TRUE(gives(second, "count", "twice"));
}

TEST(Linking, BytesAreFreedOnceNothingUsesThem) {
  const std::string bytes = "?" + read(built("leaf"));  // off their boundary
  int freed = 0;
  const mlpk_bytes given = {bytes.data() + 1, bytes.size() - 1,
                            [](void* count) { ++*static_cast<int*>(count); }, &freed};
  Outcome outcome;
  {
    const Session session;
    ASSERT_EQ(mlpk_session_add_memory(session.get(), &given), MLPK_OK);
    EXPECT_EQ(mlpk_session_add_memory(session.get(), &given), MLPK_ERROR_IMPORT);
    outcome = session.look_up("leaf.f");
  }
  EXPECT_EQ(freed, 1);
  EXPECT_TRUE(works(outcome));
  outcome = {};
  EXPECT_EQ(freed, 2);
}

TEST(Linking, SessionsLeaveNoCodeOrFileMapped) {
  publish_all({"ping", "pong"});
  const auto mappings = [] {
    std::istringstream maps(read("/proc/self/maps"));
    int count = 0;
    for (std::string line; std::getline(maps, line);)
      count += line.ends_with(".mlpk") || line.find(" r-xp 00000000 00:00 0") != std::string::npos ? 1 : 0;
    return count;
  };
  const int before = mappings();
  {
    const Outcome outcome = Session().look_up("ping.f");
    EXPECT_GE(mappings(), before + 4);
  }
  EXPECT_EQ(mappings(), before);
}

TEST(Linking, WrongArgumentsAreRefused) {
  mlpk_session* none = nullptr;
  const auto status_of = [&](const mlpk_session_options& options) {
    return mlpk_session_create(&options, &none);
  };
  const mlpk_open_options listing = {.flags = MLPK_OPEN_LIST_ONLY};
  const mlpk_open_options keyless = {.public_key = "no key"};
  const char* const empty = "";
  EXPECT_EQ(status_of({.search_path_count = 1}), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(status_of({.search_path = &empty, .search_path_count = 1}), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(status_of({.open = &listing}), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(status_of({.open = &keyless}), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(status_of({.reserved = {&none}}), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(none, nullptr);
  mlpk_session_destroy(nullptr);

  publish("leaf", "lib/inner");
  const Session session;
  mlpk_package* package = nullptr;
  EXPECT_EQ(mlpk_session_lookup(nullptr, "leaf", "f", 0, &package), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(mlpk_session_lookup(session.get(), nullptr, "f", 0, &package), MLPK_ERROR_ARGUMENT);
  EXPECT_EQ(mlpk_session_add(session.get(), "absent.mlpk"), MLPK_ERROR_IO);
  EXPECT_EQ(mlpk_request_answer(nullptr, "leaf.mlpk"), MLPK_ERROR_ARGUMENT);
  EXPECT_TRUE(fails(session.look_up("leaf.f", -1), MLPK_ERROR_ARGUMENT, {"time to wait"}));
  EXPECT_TRUE(fails(session.look_up("leaf.f", NAN), MLPK_ERROR_ARGUMENT, {"time to wait"}));
  EXPECT_TRUE(fails(session.look_up("inner/leaf.f"), MLPK_ERROR_NAME, {"not the name of a package"}));
  EXPECT_EQ(session.counts().opened, 0);
}

}  // namespace
}  // namespace mlpk::test
