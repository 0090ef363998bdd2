// The cache and a search on a store of their own, so that rows can change at any step.
#include <gmock/gmock.h>

#include <random>

#include "item/codec.h"
#include "node/partition/effect.h"
#include "node/partition/vector_search.h"
#include "node/store/keys.h"
#include "node/store/memory_store.h"

namespace roundel::node {
namespace {

using ::testing::ElementsAre;

TEST(Floats, SurviveTheirDecimals) {
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (!std::isfinite(value)) continue;
    EXPECT_EQ(item::ToFloat(*item::ListOf({&value, 1})[0].As<item::Number>()), value);
  }
  const auto parsed = [](const char* text) { return item::ToFloat(*item::Number::Parse(text)); };
  EXPECT_EQ(parsed("16777217"), 16777216);
  EXPECT_EQ(parsed("1.2345678901234567890123456789012345678e-130"), 0);
  EXPECT_EQ(parsed("-3.4e38"), -3.4e38F);
  EXPECT_EQ(parsed("3.5e38"), std::nullopt);
}

// Entry n has the token n, and at first the vector [n] and the filter n % 100.
class CacheTest : public ::testing::Test {
 protected:
  static cluster::Index LineIndex() {
    cluster::Index index;
    index.entry.set_id(7);
    index.schema.vector = {"e", 1, item::Distance::kEuclidean, {{"f", item::Type::kNumber}}};
    return index;
  }

  std::string KeyOf(uint64_t n) const {
    return store::ItemRange(index_.id(), {n}, {n}).begin + "k";
  }
  store::Range Rows() const { return store::ItemRange(index_.id(), {0}, {1'000'000}); }

  void Put(int n, float place) {
    const Content content = ContentOf(
        {{"e", item::PackVector(item::ListOf({&place, 1}))}, {"f", item::Number(n % 100)}});
    store::Batch batch;
    batch.Put(KeyOf(n), StoredItem{1, content.size(), content.item()}.ToRow());
    store_.Write(batch);
  }
  void Erase(int n) {
    store::Batch batch;
    batch.Delete(KeyOf(n));
    store_.Write(batch);
  }
  void Fill(int count) {
    for (int n = 0; n < count; ++n) Put(n, static_cast<float>(n));
    Lead(1);
  }
  void Lead(uint64_t leadership) { cache_.Follow({.sources = {{{{1}, leadership, Rows()}}}}); }
  void Settle() {
    for (bool busy = true; busy;) busy = cache_.Tend(1 << 20);
  }

  std::vector<uint64_t> Nearest(float place, uint32_t count, const item::Item& condition = {}) {
    wire::Search request;
    request.add_vector(place);
    request.set_top_k(count);
    request.set_condition(item::EncodeItem(condition));
    VectorSearch search = *VectorSearch::Of(index_, request, {Rows()});
    search.SearchCache(store_, cache_);
    for (scanned_ = 0; !search.finished();) scanned_ += search.ScanRows(store_, 10'000);
    const wire::Hits hits = std::move(search).Finish();
    std::vector<uint64_t> found;
    for (const auto& hit : hits.hits()) found.push_back(item::TokenOf(hit.key()).value);
    return found;
  }

  const cluster::Index index_ = LineIndex();
  store::MemoryStore store_;
  Budget memory_{1 << 30};
  VectorCache cache_{store_, index_, memory_};
  uint64_t scanned_ = 0;
};

TEST_F(CacheTest, ASearchIsRightAtEveryStepOfLoading) {
  Fill(40);
  uint64_t scanned_before = 41;
  do {
    EXPECT_THAT(Nearest(20.1F, 3), ElementsAre(20, 21, 19));
    EXPECT_LT(scanned_, std::exchange(scanned_before, scanned_));
    cache_.Tend(10'000);
  } while (scanned_ > 0);
}

TEST_F(CacheTest, ARowThatChangesUnderASearchDisplacesNoOther) {
  Fill(40);
  Settle();
  Erase(20);
  Put(21, 1000);
  EXPECT_THAT(Nearest(20.1F, 3), ElementsAre(19, 22, 18));
}

TEST_F(CacheTest, AfterAGapInTheNewsItReadsItsRowsAgainAndKeepsItsLinks) {
  Fill(40);
  Settle();
  for (const bool overflowed : {false, true}) {
    const int n = overflowed ? 5 : 39;
    Erase(n);
    Put(n - 1, -100.0F * static_cast<float>(n));
    overflowed ? cache_.Follow({.overflowed = true}) : Lead(2);
    EXPECT_THAT(Nearest(-100.0F * static_cast<float>(n), 1), ElementsAre(n - 1));
    while (cache_.Describe().loading()) cache_.Tend(1);
    EXPECT_LE(cache_.Describe().unlinked_vectors(), 1);
    Settle();
  }
  EXPECT_EQ(cache_.Describe().vectors(), 38);
  EXPECT_THAT(Nearest(-400, 2), ElementsAre(4, 0));
  EXPECT_EQ(scanned_, 0);
}

TEST_F(CacheTest, ALargeIndexIsSearchedWithAndWithoutAFilter) {
  Fill(2100);
  Settle();
  EXPECT_THAT(Nearest(1500.1F, 3), ElementsAre(1500, 1501, 1499));
  EXPECT_THAT(Nearest(1500.1F, 3, {{"f", item::Number(7)}}), ElementsAre(1507, 1407, 1607));
  EXPECT_THAT(Nearest(1500.1F, 3, {{"f", item::Number(100)}}), ElementsAre());
}

}  // namespace
}  // namespace roundel::node
