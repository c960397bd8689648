// Replays each file in findings/NAME/ through the fuzz target NAME.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "tests/fuzz/fuzzing.h"

#define MLPK_FUZZER(name) extern "C" int fuzz_##name(const uint8_t* data, size_t size);
#include "fuzzers.inc"
#undef MLPK_FUZZER

namespace mlpk::fuzz {
namespace {

namespace fs = std::filesystem;

struct Fuzzer {
  std::string name;
  int (*run)(const uint8_t* data, size_t size);
};

std::vector<Fuzzer> fuzzers() {
#define MLPK_FUZZER(name) {#name, fuzz_##name},
  return {
#include "fuzzers.inc"
  };
#undef MLPK_FUZZER
}

// "onnx/negative_axis.onnx"
std::vector<std::string> findings() {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(MLPK_FINDINGS)) {
    if (entry.is_regular_file()) paths.push_back(entry.path().lexically_relative(MLPK_FINDINGS));
  }
  std::ranges::sort(paths);
  return paths;
}

std::string test_name(const testing::TestParamInfo<std::string>& finding) {
  std::string name = finding.param;
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

using Finding = testing::TestWithParam<std::string>;

TEST_P(Finding, IsAcceptedOrRefused) {
  const std::vector<Fuzzer> all = fuzzers();
  const auto fuzzer = std::ranges::find(all, fs::path(GetParam()).parent_path().string(), &Fuzzer::name);
  ASSERT_NE(fuzzer, all.end()) << "no fuzz target has the name of this folder";
  const Bytes file = map_file(fs::path(MLPK_FINDINGS) / GetParam());
  // On the heap, where a sanitiser knows its end.
  const std::vector<uint8_t> input(file.text().begin(), file.text().end());
  EXPECT_NO_THROW(fuzzer->run(input.data(), input.size()));
}

INSTANTIATE_TEST_SUITE_P(Fuzzing, Finding, testing::ValuesIn(findings()), test_name);

TEST(Fuzzing, EveryTargetTakesAnEmptyInput) {
  const uint8_t unread = 0;
  for (const Fuzzer& fuzzer : fuzzers()) EXPECT_NO_THROW(fuzzer.run(&unread, 0)) << fuzzer.name;
}

}  // namespace
}  // namespace mlpk::fuzz
