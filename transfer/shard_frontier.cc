#include "transfer/shard_frontier.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace roundel::transfer {
namespace {

// Those that are listed, and the parent of the oldest.
std::set<std::string> AncestorsOf(std::string id, const ShardListing& listing) {
  std::set<std::string> ancestors;
  for (auto shard = listing.shards.find(id); shard != listing.shards.end();
       shard = listing.shards.find(id)) {
    id = shard->second.parent;
    if (id.empty() || !ancestors.insert(id).second) break;
  }
  return ancestors;
}

bool DescendsFrom(const ShardFrontier& frontier, const std::string& id,
                  const ShardListing& listing) {
  return std::ranges::any_of(AncestorsOf(id, listing),
                             [&](const std::string& each) { return frontier.contains(each); });
}

std::set<std::string> ParentsIn(const ShardListing& listing) {
  std::set<std::string> parents;
  for (const auto& [id, shard] : listing.shards) parents.insert(shard.parent);
  return parents;
}

// By a number and not at the oldest record, so that the source tells us if some were trimmed.
ShardPosition StartOfChild(const ListedShard& child, const ShardListing& listing) {
  // Roundel lists the first record that is left, which would hide a trim.
  const auto parent = listing.shards.find(child.parent);
  if (listing.contiguous && parent != listing.shards.end() &&
      !parent->second.last_sequence.empty()) {
    return {.sequence = parent->second.last_sequence, .after = true};
  }
  return {.sequence = child.first_sequence};
}

}  // namespace

ShardFrontier OpenFrontier(const ShardListing& listing) {
  const std::set<std::string> parents = ParentsIn(listing);
  ShardFrontier candidates;
  for (const auto& [id, shard] : listing.shards) {
    const bool closed = !shard.last_sequence.empty();
    if (closed && parents.contains(id)) continue;
    candidates[id] = {.sequence = shard.first_sequence, .ended = closed};
  }
  // A listing of several pages can show a shard as open, and then its children.
  ShardFrontier frontier = candidates;
  std::erase_if(frontier,
                [&](const auto& entry) { return DescendsFrom(candidates, entry.first, listing); });
  return frontier;
}

absl::Status AdvanceFrontier(ShardFrontier& frontier, const ShardListing& listing) {
  const std::set<std::string> parents = ParentsIn(listing);
  ShardFrontier next;
  std::set<std::string> finished;
  for (const auto& [id, position] : frontier) {
    if (position.ended && parents.contains(id)) {
      finished.insert(id);
    } else if (listing.shards.contains(id)) {
      next[id] = position;
    } else {
      return absl::OutOfRangeError(fmt::format("{} is no longer listed", id));
    }
    finished.merge(AncestorsOf(id, listing));
  }
  // This also finds a child that is listed later than its sibling.
  for (const auto& [id, shard] : listing.shards) {
    if (finished.contains(shard.parent) && !finished.contains(id)) {
      next.emplace(id, StartOfChild(shard, listing));
    }
  }
  for (const auto& [id, shard] : listing.shards) {
    if (shard.last_sequence.empty() && !finished.contains(id) && !next.contains(id) &&
        !DescendsFrom(next, id, listing)) {
      return absl::OutOfRangeError(fmt::format("the parent of {} is no longer listed", id));
    }
  }
  frontier = std::move(next);
  return absl::OkStatus();
}

}  // namespace roundel::transfer
