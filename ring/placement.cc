#include "ring/placement.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "ring/virtual_nodes.h"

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
