#include "base/time_text.h"

#include <gtest/gtest.h>

namespace roundel {
namespace {

TEST(TimeText, KeepsTrailingZeros) {
  const absl::Time time = absl::FromUnixMillis(1'583'055'000'250);
  EXPECT_EQ(TimeToText(time, Precision::kSeconds), "2020-03-01T09:30:00Z");
  EXPECT_EQ(TimeToText(time, Precision::kMillis), "2020-03-01T09:30:00.250Z");
  EXPECT_EQ(TimeToText(time, Precision::kMicros), "2020-03-01T09:30:00.250000Z");
}

TEST(TimeText, SortsAsTheTimesDo) {
  const auto text = [](int64_t micros) {
    return TimeToText(absl::FromUnixMicros(1'583'055'000'000'000 + micros), Precision::kMicros);
  };
  for (int64_t micros = -1000; micros < 1000; ++micros) ASSERT_LT(text(micros), text(micros + 1));
}

}  // namespace
}  // namespace roundel
