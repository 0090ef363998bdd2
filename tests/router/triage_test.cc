#include "router/triage.h"

#include <gtest/gtest.h>

namespace roundel::router {
namespace {

class TriageTest : public testing::Test {
 protected:
  static constexpr Instant kNow{1h};

  TriageTest() {
    for (int i = 0; i < 64; ++i) EXPECT_TRUE(triage_.Begin(kNow, 10s));
  }

  void Succeed(int times, Duration taken) {
    while (times-- > 0) triage_.NoteSuccess(taken);
  }
  void Miss(int times) {
    while (times-- > 0) triage_.NoteMissedDeadline(kNow);
  }

  Triage triage_;
};

TEST_F(TriageTest, RefusesNothingWhileMostDeadlinesAreMet) {
  for (int round = 0; round < 100; ++round) {
    Succeed(45, 50ms);
    Miss(5);
    ASSERT_TRUE(triage_.Begin(kNow, 1ms));
  }
}

TEST_F(TriageTest, AsksForSixTimesWhatIsUsualForAWhileAfterManyAreMissed) {
  Succeed(1000, 50ms);
  Miss(20);
  EXPECT_FALSE(triage_.Begin(kNow + 4s, 290ms));
  EXPECT_TRUE(triage_.Begin(kNow + 4s, 310ms));
  EXPECT_TRUE(triage_.Begin(kNow + 5s, 1ms));
}

TEST_F(TriageTest, PassesAFewAndAllThatHaveASecondHoweverSlowTheCluster) {
  Succeed(1000, 9s);
  Miss(1000);
  EXPECT_FALSE(triage_.Begin(kNow, 999ms));
  triage_.End();
  EXPECT_TRUE(triage_.Begin(kNow, 1ms));
  EXPECT_FALSE(triage_.Begin(kNow, 1ms));
  EXPECT_TRUE(triage_.Begin(kNow, 1s));
}

TEST_F(TriageTest, ForgetsASlowSpell) {
  Succeed(1000, 9s);
  Miss(1000);
  Succeed(500, 5ms);
  EXPECT_TRUE(triage_.Begin(kNow, 100ms));
}

}  // namespace
}  // namespace roundel::router
