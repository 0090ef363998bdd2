#include "bench/workload.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "base/status.h"

namespace roundel::bench {
namespace {

constexpr int kDraws = 100'000;

// The share of the draws that fell on each of the `existing` keys.
std::vector<double> Shares(Distribution distribution, uint64_t keys, uint64_t existing) {
  const KeyChooser chooser(distribution, keys);
  Random random(1);
  std::vector<double> shares(existing);
  for (int i = 0; i < kDraws; ++i) shares.at(chooser.Choose(random, existing)) += 1.0 / kDraws;
  return shares;
}

double SumOfFirst(const std::vector<double>& values, int count) {
  return std::accumulate(values.begin(), values.begin() + count, 0.0);
}

TEST(Keys, UniformIsEven) {
  EXPECT_THAT(Shares(Distribution::kUniform, 20, 20),
              testing::Each(testing::DoubleNear(0.05, 0.005)));
}

TEST(Keys, ZipfianFollowsItsLaw) {
  constexpr int kKeys = 5000;
  std::vector<double> weights(kKeys);
  for (int rank = 0; rank < kKeys; ++rank) weights[rank] = std::pow(rank + 1, -0.99);
  const double total = SumOfFirst(weights, kKeys);

  std::vector<double> shares = Shares(Distribution::kZipfian, kKeys, kKeys);
  std::ranges::sort(shares, std::greater());
  EXPECT_NEAR(shares[0], weights[0] / total, 0.003);
  EXPECT_NEAR(shares[1], weights[1] / total, 0.003);
  for (const int top : {10, 100, 1000}) {
    EXPECT_NEAR(SumOfFirst(shares, top), SumOfFirst(weights, top) / total, 0.025) << top;
  }
}

TEST(Keys, ZipfianScattersItsHotKeys) {
  // In order of rank, the first tenth of the keys would get over two thirds.
  EXPECT_LT(SumOfFirst(Shares(Distribution::kZipfian, 1000, 1000), 100), 0.25);
}

TEST(Keys, EveryKeyIsReachedAndNoOther) {
  for (const auto distribution :
       {Distribution::kUniform, Distribution::kZipfian, Distribution::kLatest}) {
    for (const uint64_t keys : {1, 2, 3, 60}) {
      EXPECT_THAT(Shares(distribution, keys, keys), testing::Each(testing::Gt(0))) << keys;
    }
  }
}

TEST(Keys, LatestFavoursTheNewest) {
  const std::vector<double> shares = Shares(Distribution::kLatest, 100, 150);
  EXPECT_GT(shares[149], 1.8 * shares[148]);
  EXPECT_GT(shares[148], 10 * shares[100]);
}

TEST(Workload, MixesAreYcsbs) {
  struct Case {
    std::string_view name;
    std::string_view distribution;
    std::map<Kind, double> shares;
  };
  const std::vector<Case> cases = {
      {"a", "zipfian", {{Kind::kRead, 0.5}, {Kind::kUpdate, 0.5}}},
      {"b", "zipfian", {{Kind::kRead, 0.95}, {Kind::kUpdate, 0.05}}},
      {"c", "zipfian", {{Kind::kRead, 1}}},
      {"d", "latest", {{Kind::kRead, 0.95}, {Kind::kInsert, 0.05}}},
      {"e", "zipfian", {{Kind::kScan, 0.95}, {Kind::kInsert, 0.05}}},
      {"f", "zipfian", {{Kind::kRead, 0.5}, {Kind::kReadModifyWrite, 0.5}}},
      {"put", "uniform", {{Kind::kUpdate, 1}}},
      {"get", "uniform", {{Kind::kRead, 1}}},
      {"counter", "uniform", {{Kind::kAdd, 1}}},
  };
  for (const Case& expected : cases) {
    SCOPED_TRACE(expected.name);
    const Workload workload = *Workload::Find(expected.name, "");
    EXPECT_EQ(workload.DistributionName(), expected.distribution);
    Generator generator(workload, 100, 0, 1);
    std::map<Kind, double> shares;
    for (int i = 0; i < kDraws; ++i) shares[generator.Next().kind] += 1.0 / kDraws;
    EXPECT_EQ(shares.size(), expected.shares.size());
    for (const auto& [kind, share] : expected.shares) EXPECT_NEAR(shares[kind], share, 0.005);
  }
}

TEST(Workload, NamesAreChecked) {
  EXPECT_EQ(Workload::Find("a", "uniform")->distribution, Distribution::kUniform);
  EXPECT_THAT(MessageOf(Workload::Find("g", "").status()), testing::HasSubstr("--workload"));
  EXPECT_THAT(MessageOf(Workload::Find("a", "hot").status()), testing::HasSubstr("--distribution"));
}

TEST(Generator, ScansAreOfOneToAHundredItems) {
  Generator generator(*Workload::Find("e", ""), 100, 0, 1);
  std::set<uint32_t> lengths;
  for (int i = 0; i < 5000; ++i) {
    const Operation operation = generator.Next();
    if (operation.kind == Kind::kScan) lengths.insert(operation.length);
  }
  EXPECT_EQ(lengths.size(), 100);
  EXPECT_EQ(*lengths.begin(), 1);
  EXPECT_EQ(*lengths.rbegin(), 100);
}

TEST(Generator, QueriesCoverTheSameHundredItemsInEitherDirection) {
  Generator forwards(*Workload::Find("query", ""), 1000, 0, 1);
  Generator backwards(*Workload::Find("reverse", ""), 1000, 0, 1);
  for (int i = 0; i < 100; ++i) {
    const Operation up = forwards.Next();
    const Operation down = backwards.Next();
    EXPECT_EQ(up.key % 100, 0);
    EXPECT_EQ(down.key, up.key + 99);
    EXPECT_EQ(std::pair(up.length, down.length), std::pair(100U, 100U));
  }
}

TEST(Generator, ReadsOnlyKeysWhoseInsertSucceeded) {
  Generator generator(*Workload::Find("d", ""), 1, 0, 1);
  Random random(2);
  std::set<uint64_t> stored = {0};
  std::vector<Operation> in_flight(16);
  uint64_t newest_read = 0;
  for (int i = 0; i < 20'000; ++i) {
    Operation& operation = in_flight[random() % in_flight.size()];
    const bool succeeded = random() % 3 != 0;
    if (succeeded && operation.kind == Kind::kInsert) {
      ASSERT_TRUE(stored.insert(operation.key).second) << "inserted twice: " << operation.key;
    }
    generator.Finished(operation, succeeded);

    operation = generator.Next();
    if (operation.kind != Kind::kRead) continue;
    ASSERT_TRUE(stored.contains(operation.key)) << operation.key;
    newest_read = std::max(newest_read, operation.key);
  }
  EXPECT_GT(newest_read, 500) << "failed inserts must not hold the readers back for good";
}

TEST(Generator, ValuesAreFreshAndUseEveryByte) {
  Generator generator(*Workload::Find("put", ""), 1, 4099, 1);
  const std::string first(generator.NextValue());
  EXPECT_EQ(first.size(), 4099);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 256);
  EXPECT_NE(generator.NextValue(), first);
}

}  // namespace
}  // namespace roundel::bench
