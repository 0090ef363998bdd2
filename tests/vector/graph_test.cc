#include "node/vector/graph.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace roundel::vector {
namespace {

using enum item::Distance;

Point At(std::vector<float> values) { return Point(std::move(values)); }

TEST(Kernels, AgreeWithALoopAtEveryLength) {
  std::mt19937 random(1);
  for (size_t length = 1; length <= 100; ++length) {
    std::vector<float> a;
    std::vector<float> b;
    double dot = 0;
    double squares = 0;
    while (a.size() < length) {
      const double x = a.emplace_back(static_cast<float>(random() % 41) - 20);
      const double y = b.emplace_back(static_cast<float>(random() % 41) - 20);
      dot += x * y;
      squares += (x - y) * (x - y);
    }
    EXPECT_EQ(Dot(a, b), dot);
    EXPECT_EQ(QuickDot(a, b), dot);
    EXPECT_EQ(SquaredDistance(a, b), squares);
    EXPECT_EQ(QuickSquaredDistance(a, b), squares);
  }
}

TEST(Distance, HoldsForTheLargestAndTheSmallestFloats) {
  for (const float unit : {3e38F, 1e-44F}) {
    const Point east = At({unit, 0});
    for (const auto measure : {ExactDistance, QuickDistance}) {
      EXPECT_EQ(measure(kCosine, east, At({-unit, 0})), 2);
      EXPECT_NEAR(measure(kCosine, east, At({unit, unit})), 1 - std::sqrt(0.5), 1e-12);
      EXPECT_LT(measure(kEuclidean, east, At({0, 0})), measure(kEuclidean, east, At({-unit, 0})));
      EXPECT_LT(measure(kDotProduct, east, east), 0);
    }
  }
  EXPECT_EQ(ExactDistance(kCosine, At({0.1F, 0.7F, 0.3F}), At({0.1F, 0.7F, 0.3F})), 0);
  EXPECT_EQ(ExactDistance(kCosine, At({0, 0}), At({0, 0})), 1);
}

// Clusters of points in a graph.
class Cloud {
 public:
  Cloud(item::Distance kind, size_t points) : graph(kind), centres_(12) {
    for (std::vector<float>& centre : centres_) centre = Around(std::vector<float>(12), 1);
    while (slots.size() < points) slots.push_back(graph.Add(AnyPoint(), random()));
    Settle();
  }

  Point AnyPoint() { return Point(Around(centres_[random() % centres_.size()], 0.4F)); }
  void Settle() {
    for (bool busy = true; busy;) busy = graph.Tend();
  }

  // Of the ten nearest among those that are `wanted`. It fails if a walk gives any other.
  double Recall(Graph::Filter wanted = kAll) {
    std::vector<Graph::Slot> candidates;
    std::ranges::copy_if(slots, std::back_inserter(candidates), wanted);
    constexpr int kQueries = 30;
    int found = 0;
    for (int i = 0; i < kQueries; ++i) {
      const Point query = AnyPoint();
      const double tenth = graph.Scan(query, 10, candidates).back().distance;
      for (const auto [distance, slot] : graph.Walk(query, 10, wanted)) {
        EXPECT_EQ(std::ranges::count(candidates, slot), 1);
        found += distance <= tenth ? 1 : 0;
      }
    }
    return found / (10.0 * kQueries);
  }

  static constexpr auto kAll = [](Graph::Slot) { return true; };

  std::mt19937_64 random{1};
  Graph graph;
  std::vector<Graph::Slot> slots;

 private:
  std::vector<float> Around(std::vector<float> centre, float spread) {
    for (float& element : centre) element += std::normal_distribution<float>(0, spread)(random);
    return centre;
  }

  std::vector<std::vector<float>> centres_;
};

TEST(Graph, FindsTheNearestWithoutMeasuringMost) {
  for (const item::Distance kind : {kCosine, kEuclidean, kDotProduct}) {
    Cloud cloud(kind, 1000);
    EXPECT_GE(cloud.Recall(), 0.99);
    EXPECT_GE(cloud.Recall([](Graph::Slot slot) { return slot % 10 == 0; }), 0.99);
    const uint64_t before = cloud.graph.measurements();
    for (int i = 0; i < 10; ++i) cloud.graph.Walk(cloud.AnyPoint(), 10, Cloud::kAll);
    EXPECT_LT(cloud.graph.measurements() - before, 10 * 500);
  }
}

TEST(Graph, NeitherReturnsARemovedPointNorDecaysAsPointsAreReplaced) {
  Cloud cloud(kEuclidean, 500);
  for (int round = 0; round < 6; ++round) {
    for (size_t i = round % 3; i < cloud.slots.size(); i += 3) {
      cloud.graph.Remove(cloud.slots[i]);
      cloud.slots[i] = cloud.graph.Add(cloud.AnyPoint(), cloud.random());
      // So that walks meet new points, removed ones and a sweep half done.
      if (round % 2 == 0) cloud.graph.Tend();
    }
    EXPECT_GE(cloud.Recall(), 0.99);
    if (round % 3 == 1) cloud.Settle();
  }
  cloud.Settle();
  EXPECT_GE(cloud.Recall(), 0.99);
  EXPECT_LE(cloud.graph.held(), 625);
}

TEST(Graph, OutlivesTheRemovalOfNearlyAllAndOfAll) {
  Cloud cloud(kCosine, 400);
  for (const size_t left : {20, 0}) {
    for (; cloud.slots.size() > left; cloud.slots.pop_back())
      cloud.graph.Remove(cloud.slots.back());
    EXPECT_EQ(cloud.graph.Walk(cloud.AnyPoint(), 100, Cloud::kAll).size(), left);
    cloud.Settle();
    EXPECT_EQ(cloud.graph.Walk(cloud.AnyPoint(), 100, Cloud::kAll).size(), left);
    EXPECT_EQ(cloud.graph.held(), left);
  }
}

TEST(Graph, ManyCopiesOfOnePointDoNotHideTheOthers) {
  Cloud cloud(kEuclidean, 0);
  const Point copied = cloud.AnyPoint();
  for (int i = 0; i < 600; ++i) {
    cloud.slots.push_back(cloud.graph.Add(i % 2 == 0 ? copied : cloud.AnyPoint(), cloud.random()));
  }
  cloud.Settle();
  EXPECT_GE(cloud.Recall(), 0.99);
}

TEST(Graph, FindsEveryCopyOfAPoint) {
  Cloud cloud(kCosine, 1000);
  const Point copied = cloud.AnyPoint();
  for (int i = 0; i < 200; ++i) cloud.graph.Add(copied, cloud.random());
  cloud.Settle();
  const Graph::Neighbours found = cloud.graph.Walk(copied, 150, Cloud::kAll);
  ASSERT_EQ(found.size(), 150);
  EXPECT_EQ(cloud.graph.PointAt(found.back().slot), copied);
}

// In many dimensions a short vector is nearer to each long one than those are to each other.
TEST(Graph, ShortVectorsHideNoOther) {
  for (const int short_ones : {0, 1, 10, 300}) {
    std::mt19937_64 random(short_ones);
    Graph graph(kEuclidean);
    std::vector<Graph::Slot> slots;
    for (int i = 0; i < 2000; ++i) {
      std::vector<float> values(48);
      const float scale = i < short_ones ? static_cast<float>(i) / 3000 : 1;
      for (float& value : values) value = scale * std::normal_distribution<float>()(random);
      slots.push_back(graph.Add(Point(std::move(values)), random()));
    }
    for (bool busy = true; busy;) busy = graph.Tend();
    EXPECT_TRUE(short_ones > 1 || graph.stranded() < 40) << graph.stranded();
    int missed = 0;
    for (size_t i = 0; i < slots.size(); i += 10) {
      if (graph.Walk(graph.PointAt(slots[i]), 10, Cloud::kAll).front().slot != slots[i]) ++missed;
    }
    EXPECT_LE(missed, 2) << short_ones << " " << graph.stranded();
  }
}

}  // namespace
}  // namespace roundel::vector
