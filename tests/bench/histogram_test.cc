#include "bench/histogram.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace roundel::bench {
namespace {

TEST(Histogram, EmptyReportsZeros) {
  const Histogram histogram;
  EXPECT_EQ(histogram.Percentile(99), 0ns);
  EXPECT_EQ(histogram.Mean(), 0ns);
  EXPECT_EQ(histogram.max(), 0ns);
}

TEST(Histogram, SmallValuesAreExact) {
  Histogram histogram;
  for (int nanos = 1; nanos <= 199; ++nanos) histogram.Add(Duration(nanos));
  EXPECT_EQ(histogram.Percentile(0), 1ns);
  EXPECT_EQ(histogram.Percentile(50), 100ns);
  EXPECT_EQ(histogram.Percentile(99), 198ns);
  EXPECT_EQ(histogram.Percentile(100), 199ns);
  EXPECT_EQ(histogram.Mean(), 100ns);
}

TEST(Histogram, NeverUnderstatesAndOverstatesByLessThanOnePercent) {
  for (int bit = 0; bit < 62; ++bit) {
    for (const int64_t offset : {-1, 0, 1}) {
      const int64_t nanos = (int64_t{1} << bit) + offset;
      Histogram histogram;
      histogram.Add(Duration(nanos));
      histogram.Add(Duration::max());
      EXPECT_GE(histogram.Percentile(50).count(), nanos);
      EXPECT_LE(histogram.Percentile(50).count(), nanos + nanos / 128);
      EXPECT_EQ(histogram.Percentile(100), Duration::max());
    }
  }
}

TEST(Histogram, MergedPercentilesMatchSorting) {
  constexpr int kSeed = 1;
  SCOPED_TRACE(testing::Message() << "seed " << kSeed);
  std::mt19937_64 random(kSeed);
  std::lognormal_distribution<double> latency(14, 2);
  std::vector<int64_t> values(10'000);
  Histogram all;
  Histogram slow;
  for (int64_t& value : values) {
    value = std::llround(latency(random));
    (value > 1'000'000 ? slow : all).Add(Duration(value));
  }
  all.Merge(slow);

  std::ranges::sort(values);
  EXPECT_EQ(all.count(), values.size());
  EXPECT_EQ(all.max().count(), values.back());
  for (const size_t percent : {1, 25, 50, 90, 99}) {
    const int64_t exact = values[percent * 100 - 1];
    const int64_t reported = all.Percentile(static_cast<double>(percent)).count();
    EXPECT_GE(reported, exact) << percent;
    EXPECT_LE(reported, exact + exact / 128) << percent;
  }
}

}  // namespace
}  // namespace roundel::bench
