#include "net/core_chooser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <optional>

namespace roundel::net {
namespace {

using testing::ElementsAre;
using testing::Pair;

// How often each choice is made, among 300 values of chance.
std::map<std::optional<int>, int> Choices(const CoreUse& use, std::optional<int> bound = {}) {
  std::map<std::optional<int>, int> counts;
  for (uint64_t chance = 0; chance < 300; ++chance) ++counts[ChooseCore(use, bound, chance)];
  return counts;
}

auto Always(std::optional<int> core) { return ElementsAre(Pair(core, 300)); }

CoreUse Starved(std::map<int, double> idle) {
  return {.running = 0.3, .waiting = 0.5, .core = 0, .idle = std::move(idle)};
}

TEST(ChooseCore, SomeOfTheLoopsOnAFullCoreSpreadOverThoseWithRoom) {
  EXPECT_THAT(Choices(Starved({{0, 0}, {1, 0.6}, {2, 0.1}, {5, 1}})),
              ElementsAre(Pair(std::nullopt, 200), Pair(1, 50), Pair(5, 50)));
  EXPECT_THAT(Choices(Starved({{0, 0}, {1, 0.6}}), 0), ElementsAre(Pair(0, 200), Pair(1, 100)));
}

TEST(ChooseCore, StaysWhereMovingWouldNotHelp) {
  EXPECT_THAT(Choices(Starved({{0, 0}, {1, 0.2}})), Always({}));
  EXPECT_THAT(Choices(Starved({{0, 0}, {1, 0.2}}), 0),
              ElementsAre(Pair(std::nullopt, 3), Pair(0, 297)));
  EXPECT_THAT(Choices(Starved({})), Always({}));
  // It has a core to itself.
  EXPECT_THAT(Choices({.running = 1, .core = 0, .idle = {{0, 0}, {1, 1}}}), Always({}));
  // It waits for its quota.
  EXPECT_THAT(Choices(Starved({{0, 0.6}, {1, 1}})), Always({}));
}

TEST(ChooseCore, IsFreedWhenItsLoadFalls) {
  EXPECT_THAT(Choices({.running = 0.3, .core = 1}, 1), Always(1));
  EXPECT_THAT(Choices({.running = 0.1, .waiting = 0.1, .core = 1}, 1), Always({}));
}

}  // namespace
}  // namespace roundel::net
