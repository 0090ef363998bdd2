// Scenarios of vector search: what it sees, what it costs, and how an index is built.
#include "tests/sim/scenario.h"
#include "tests/sim/searches.h"

namespace roundel::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The item of value n is at n on a line.
class Line : public Scenario {
 public:
  explicit Line(const Shape& shape, int items) : Scenario(shape) {
    router::CreateTableRequest create = Create("line");
    *create.table.add_indexes() = VectorIndex("near", 1);
    Do(create);
    for (int n = 0; n < items; ++n) Do(PutVector(KeyOf(n), n, {static_cast<float>(n)}, n % 2));
    Wait(200ms);
  }

  static Key KeyOf(int n) { return {"line", std::to_string(n)}; }

  std::vector<int64_t> Nearest(float place, int top_k, int router = 0) {
    std::vector<int64_t> values;
    for (const auto& result : Do(Search("line", "near", {place}, top_k), router).results) {
      values.push_back(*ValueOf(result.item.Decode()));
    }
    return values;
  }

  uint64_t RowsScanned() const { return Metric("roundel_vector_rows_scanned_total"); }

  std::vector<v1::VectorCacheStatus> Caches() {
    std::vector<v1::VectorCacheStatus> caches;
    const v1::DescribeClusterResponse health = Do(v1::DescribeClusterRequest());
    for (const v1::NodeStatus& node : health.nodes()) {
      caches.insert(caches.end(), node.vector_caches().begin(), node.vector_caches().end());
    }
    return caches;
  }

  uint64_t CachedVectors() {
    uint64_t sum = 0;
    for (const v1::VectorCacheStatus& cache : Caches()) sum += cache.vectors();
    return sum;
  }
};

TEST(Vectors, ASearchSeesTheWriteThatWasJustAnswered) {
  Line s({.partitions = 4}, 20);
  s.Do(Delete(Line::KeyOf(7)), 1);
  EXPECT_THAT(s.Nearest(7.1F, 2), ElementsAre(8, 6));
  s.Do(PutVector(Line::KeyOf(19), 19, {7}), 1);
  EXPECT_THAT(s.Nearest(7.1F, 2), ElementsAre(19, 8));
  EXPECT_THAT(s.Nearest(100, 1), ElementsAre(18));
  EXPECT_EQ(s.RowsScanned(), 0);
}

TEST(Vectors, ASearchAsksEachLoopOnceAndOnlyLeadersHoldVectors) {
  Line s({.partitions = 24, .loops = 2}, 60);
  s.Nearest(0, 1);
  int requests = 0;
  EditRequests(s, [&](const Network::Hop&, wire::Request& sent) { requests += sent.has_search(); });
  EXPECT_THAT(s.Nearest(30.1F, 3), ElementsAre(30, 31, 29));
  EXPECT_EQ(requests, 3 * 2);
  EXPECT_EQ(s.CachedVectors(), 60);
}

TEST(Vectors, ALeaderThatIsCutOffServesNoSearch) {
  Line s({.partitions = 1}, 3);
  EXPECT_THAT(s.Nearest(0, 1, 1), ElementsAre(0));
  NodeHost& leader = s.Leader();
  s.Isolate({leader.address(), s.routers()[1].address()});
  leader.process().Pause(4s);
  const Instant resumes_at = s.world().now() + 4s;
  s.Do(Delete(Line::KeyOf(0)));
  s.Wait(resumes_at - 100ms - s.world().now());
  EXPECT_FALSE(s.Execute(Search("line", "near", {0}, 1), 1, 1s).ok());
  EXPECT_THAT(s.Nearest(0, 1), ElementsAre(1));
}

TEST(Vectors, SearchesAreRightAtOnceAfterAKillAndThenComeFromMemory) {
  Line s({.partitions = 6}, 60);
  s.Leader().Kill();
  EXPECT_EQ(s.Nearest(0, 100).size(), 60);
  s.Wait(1s);
  const uint64_t scanned = s.RowsScanned();
  EXPECT_EQ(s.Nearest(0, 100).size(), 60);
  EXPECT_EQ(s.RowsScanned(), scanned);

  // The node that returns must not trust what it held, nor the others keep what they hand back.
  s.Do(Delete(Line::KeyOf(0)));
  s.Heal();
  s.Wait(10s);
  EXPECT_THAT(s.Nearest(0, 1), ElementsAre(1));
  EXPECT_EQ(s.CachedVectors(), 59);
}

TEST(Vectors, EntriesFollowSplitsAndMoves) {
  Line s({.partitions = 1}, 40);
  // The second router never hears of the split from the catalog.
  s.LoseReplies([&s](const Network::Hop& hop, const wire::Reply& reply) {
    return hop.to == s.routers()[1].address() && reply.has_catalog_update();
  });
  v1::SplitPartitionRequest split;
  split.set_partition(kFirstPartition.value);
  EXPECT_TRUE(s.Do(split).finished());
  const auto stale = s.Execute(Search("line", "near", {0}, 100), 1, 1s);
  EXPECT_TRUE(!stale.ok() || stale->results.size() == 40) << "half an answer";
  s.RemoveTap();
  EXPECT_EQ(s.Nearest(0, 100).size(), 40);

  for (int i = 0; i < 3; ++i) s.AddNode();
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(s.Nearest(0, 100, 1).size(), 40);
  s.Wait(1s);
  EXPECT_EQ(s.CachedVectors(), 40);
}

TEST(Vectors, AnIndexThatDoesNotFitIsSearchedFromItsRowsUntilItDoes) {
  // Room for some twenty vectors.
  Line s({.partitions = 1, .vector_share = 12e3 / (1 << 30)}, 40);
  EXPECT_THAT(s.Nearest(30.1F, 2), ElementsAre(30, 31));
  EXPECT_EQ(s.RowsScanned(), 40);
  EXPECT_EQ(std::ranges::count_if(s.Caches(), &v1::VectorCacheStatus::short_of_memory), 1);
  EXPECT_EQ(s.CachedVectors(), 0);

  for (int n = 10; n < 40; ++n) s.Do(Delete(Line::KeyOf(n)));
  s.Wait(2s);
  EXPECT_THAT(s.Nearest(30.1F, 2), ElementsAre(9, 8));
  EXPECT_EQ(s.RowsScanned(), 40);
  EXPECT_EQ(s.CachedVectors(), 10);
}

TEST(Vectors, ARemovedIndexGivesBackItsMemoryAndItsRows) {
  Line s({.partitions = 2}, 10);
  s.Wait(1s);
  EXPECT_GT(s.Metric("roundel_vector_cache_bytes"), 0);
  s.Do(RemoveIndex("line", "near"));
  s.Wait(3s);
  EXPECT_EQ(s.Metric("roundel_vector_cache_bytes"), 0);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(Vectors, AnIndexNeedsLevelTwo) {
  Scenario s({.partitions = 1, .level = 1});
  router::CreateTableRequest create = Create("line");
  *create.table.add_indexes() = VectorIndex("near", 1);
  EXPECT_THAT(s.Execute(create).status().ToString(), HasSubstr("roundel upgrade finish"));
  EXPECT_THAT(s.Execute(AddIndex("items", VectorIndex("near", 1))).status().ToString(),
              HasSubstr("roundel upgrade finish"));
}

TEST(Vectors, APhasedBuildRefusesWhatDynamoDbDoes) {
  Scenario s({.partitions = 1, .clocks_agree = true});
  const auto error_of = [&s](auto request) {
    const absl::Status status = s.Execute(std::move(request)).status();
    return fmt::format("{}: {}", router::DescribeError(status).name, MessageOf(status));
  };
  const auto phased = [](const std::string& name) {
    wire::Index index = VectorIndex(name, 1);
    index.mutable_vector()->set_phased(true);
    return AddIndex("items", index);
  };
  const std::string in_use =
      "ResourceInUseException: Attempt to change a resource which is still in use: ";
  s.Do(phased("near"));
  EXPECT_EQ(error_of(Search("items", "near", {0}, 1)),
            "ValidationException: The table does not have the specified index: near");
  EXPECT_EQ(error_of(RemoveIndex("items", "near")),
            in_use +
                "Index creation is in resource allocation phase. Retry deletion during backfilling "
                "phase or when the index is active. Table: items Index: near");
  for (const auto& second :
       {phased("far"), AddIndex("items", GlobalIndex("by_g", NumberKey("g")))}) {
    EXPECT_EQ(error_of(second),
              "LimitExceededException: Subscriber limit exceeded: Only 1 online index can be "
              "created or deleted simultaneously per table");
  }

  s.Wait(5s);
  EXPECT_EQ(error_of(Search("items", "near", {0}, 1)),
            "ValidationException: Cannot search backfilling vector index: near");
  EXPECT_EQ(error_of(DeleteTable("items")),
            in_use + "Cannot delete table while indexes are being created, updated, or deleted.");
  s.Do(RemoveIndex("items", "near"));
  s.Do(DeleteTable("items"));
}

std::string SearchesWhileHitsAre(void (*tamper)(wire::Hits&)) {
  Cluster cluster(1, {});
  Searches workload(cluster);
  cluster.network().set_tap([tamper](const Network::Hop&, wire::Frame& frame) {
    for (wire::Reply& reply : *frame.mutable_replies()) {
      if (!reply.hits().hits().empty()) tamper(*reply.mutable_hits());
    }
  });
  workload.Start(4);
  cluster.world().RunFor(1500ms);
  return workload.Finish().ToString();
}

TEST(Vectors, TheWorkloadCatchesAWrongSearch) {
  EXPECT_EQ(SearchesWhileHitsAre([](wire::Hits&) {}), "OK");
  EXPECT_THAT(
      SearchesWhileHitsAre([](wire::Hits& all) { all.mutable_hits()->DeleteSubrange(0, 1); }),
      HasSubstr("missed item"));
  EXPECT_THAT(SearchesWhileHitsAre([](wire::Hits& all) { all.mutable_hits(0)->set_distance(-1); }),
              HasSubstr("no longer was"));
}

}  // namespace
}  // namespace roundel::sim
