#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "tests/raft/script.h"

namespace roundel::raft {
namespace {

const std::filesystem::path kScenarios =
    std::filesystem::path(__FILE__).parent_path() / "scenarios";

std::vector<std::string> ScenarioNames() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(kScenarios)) {
    if (file.path().extension() == ".txt") names.push_back(file.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

using Scenario = testing::TestWithParam<std::string>;

TEST_P(Scenario, GivesItsTranscript) {
  const std::filesystem::path path = kScenarios / (GetParam() + ".txt");
  std::ifstream file(path);
  const std::string script(std::istreambuf_iterator<char>(file), {});
  const std::string transcript = RunScript(script);

  EXPECT_THAT(transcript, Not(testing::ContainsRegex("VIOLATION|NO SUCH MESSAGE")));
  if (std::getenv("ROUNDEL_REWRITE") != nullptr) {
    std::ofstream(path) << transcript;
  } else {
    EXPECT_EQ(script, transcript);
  }
}

INSTANTIATE_TEST_SUITE_P(Raft, Scenario, testing::ValuesIn(ScenarioNames()),
                         [](const auto& scenario) { return scenario.param; });

}  // namespace
}  // namespace roundel::raft
