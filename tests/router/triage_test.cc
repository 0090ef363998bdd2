#include "router/triage.h"

#include <gtest/gtest.h>

namespace roundel::router {
namespace {

constexpr Instant kMissedAt{1h};
constexpr size_t kMany = 1000;

Triage AfterSuccessesOf(Duration taken) {
  Triage triage;
  for (int i = 0; i < 1000; ++i) triage.NoteSuccess(taken);
  return triage;
}

TEST(Triage, RefusesNothingWhileDeadlinesAreMet) {
  Triage triage = AfterSuccessesOf(50ms);
  EXPECT_FALSE(triage.IsHopeless(kMissedAt, 1ms, kMany));
  triage.NoteMissedDeadline(kMissedAt);
  EXPECT_TRUE(triage.IsHopeless(kMissedAt + 4s, 1ms, kMany));
  EXPECT_FALSE(triage.IsHopeless(kMissedAt + 5s, 1ms, kMany));
}

TEST(Triage, AsksForSixTimesWhatIsUsual) {
  Triage triage = AfterSuccessesOf(50ms);
  triage.NoteMissedDeadline(kMissedAt);
  EXPECT_TRUE(triage.IsHopeless(kMissedAt, 290ms, kMany));
  EXPECT_FALSE(triage.IsHopeless(kMissedAt, 310ms, kMany));
}

TEST(Triage, PassesAFewAndAllThatHaveASecondHoweverSlowTheCluster) {
  Triage triage = AfterSuccessesOf(9s);
  triage.NoteMissedDeadline(kMissedAt);
  EXPECT_FALSE(triage.IsHopeless(kMissedAt, 1s, kMany));
  EXPECT_FALSE(triage.IsHopeless(kMissedAt, 1ms, 64));
  EXPECT_TRUE(triage.IsHopeless(kMissedAt, 999ms, 65));
}

TEST(Triage, ForgetsASlowSpell) {
  Triage triage = AfterSuccessesOf(9s);
  triage.NoteMissedDeadline(kMissedAt);
  for (int i = 0; i < 500; ++i) triage.NoteSuccess(5ms);
  EXPECT_FALSE(triage.IsHopeless(kMissedAt, 100ms, kMany));
}

}  // namespace
}  // namespace roundel::router
