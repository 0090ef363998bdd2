#include "ring/placement.h"

#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace roundel::ring {
namespace {

using Points = std::map<const Host*, VirtualNodes>;

// Every host, in the order in which a walk round the ring from `start` meets it.
std::vector<const Host*> Preference(const Points& points, Token start) {
  std::map<uint64_t, const Host*> by_distance;
  for (const auto& [host, nodes] : points) by_distance[nodes.DistanceFrom(start)] = host;
  std::vector<const Host*> order;
  order.reserve(by_distance.size());
  for (const auto& [distance, host] : by_distance) order.push_back(host);
  return order;
}

// Takes the most preferred of the candidates that crowd a zone least and hold the fewest replicas.
std::vector<NodeId> Choose(std::vector<const Host*> candidates, std::map<NodeId, int>& held) {
  std::vector<NodeId> chosen;
  std::map<std::string, int> in_zone;
  while (chosen.size() < kReplicas && !candidates.empty()) {
    const auto best = std::ranges::min_element(candidates, {}, [&](const Host* host) {
      return std::pair(host->zone.empty() ? 0 : in_zone[host->zone], held[host->id]);
    });
    chosen.push_back((*best)->id);
    ++held[(*best)->id];
    ++in_zone[(*best)->zone];
    candidates.erase(best);
  }
  return chosen;
}

}  // namespace

VirtualNodes::VirtualNodes(NodeId host) {
  constexpr uint64_t kPoints = 64;
  std::string id;
  AppendFixed64(id, host.value);
  for (uint64_t i = 0; i < kPoints; ++i) {
    points_.push_back(XXH3_64bits_withSeed(id.data(), id.size(), i));
  }
  std::ranges::sort(points_);
}

uint64_t VirtualNodes::DistanceFrom(Token start) const {
  const auto next = std::ranges::lower_bound(points_, start.value);
  return (next != points_.end() ? *next : points_.front()) - start.value;
}

std::vector<Partition> Place(const std::vector<Host>& hosts, size_t count) {
  constexpr uint64_t kLastToken = std::numeric_limits<uint64_t>::max();
  const uint64_t width = kLastToken / count;
  Points points;
  for (const Host& host : hosts) points.emplace(&host, host.id);
  std::map<NodeId, int> held;
  std::map<NodeId, int> led;
  std::vector<Partition> partitions;
  for (size_t i = 0; i < count; ++i) {
    const Token first{i * width};
    const Token last{i + 1 == count ? kLastToken : first.value + width - 1};
    std::vector<NodeId> replicas = Choose(Preference(points, first), held);
    std::iter_swap(replicas.begin(),
                   std::ranges::min_element(replicas, {}, [&](NodeId node) { return led[node]; }));
    ++led[replicas.front()];
    partitions.push_back({first, last, std::move(replicas)});
  }
  return partitions;
}

}  // namespace roundel::ring
