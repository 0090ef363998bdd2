#include "ring/placement.h"

#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/bytes.h"

namespace roundel::ring {
namespace {

constexpr uint64_t kVirtualNodes = 64;

using Points = std::map<Token, const Host*>;

Points VirtualNodes(const std::vector<Host>& hosts) {
  Points points;
  for (const Host& host : hosts) {
    std::string id;
    AppendFixed64(id, host.id.value);
    for (uint64_t i = 0; i < kVirtualNodes; ++i) {
      points.emplace(Token{XXH3_64bits_withSeed(id.data(), id.size(), i)}, &host);
    }
  }
  return points;
}

// Every host, in the order in which a walk round the ring from `start` meets it.
std::vector<const Host*> Preference(const Points& points, Token start, size_t host_count) {
  std::vector<const Host*> order;
  for (auto point = points.lower_bound(start); order.size() < host_count; ++point) {
    if (point == points.end()) point = points.begin();
    if (std::ranges::find(order, point->second) == order.end()) order.push_back(point->second);
  }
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
  const Points points = VirtualNodes(hosts);
  std::map<NodeId, int> held;
  std::map<NodeId, int> led;
  std::vector<Partition> partitions;
  for (size_t i = 0; i < count; ++i) {
    const Token first{i * width};
    const Token last{i + 1 == count ? kLastToken : first.value + width - 1};
    std::vector<NodeId> replicas = Choose(Preference(points, first, hosts.size()), held);
    std::iter_swap(replicas.begin(),
                   std::ranges::min_element(replicas, {}, [&](NodeId node) { return led[node]; }));
    ++led[replicas.front()];
    partitions.push_back({first, last, std::move(replicas)});
  }
  return partitions;
}

}  // namespace roundel::ring
