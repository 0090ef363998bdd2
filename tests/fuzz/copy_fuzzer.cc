// The input is tried as a profile file, as a copy's state, and as a listing of shards.
#include <string>

#include "base/check.h"
#include "tests/fuzz/fuzz.h"
#include "transfer/copy_state.h"
#include "transfer/ini.h"
#include "transfer/shard_frontier.h"

namespace roundel {
namespace {

void FuzzIni(std::string_view input) {
  const auto sections = transfer::ParseIni(input);
  if (!sections.ok()) return;
  for (const auto& [heading, section] : *sections) {
    for (const auto& [name, value] : section) {
      CHECK(!name.empty() && (name + value).find('\n') == std::string::npos, "a bad setting");
    }
  }
}

void FuzzState(std::string_view input) {
  const auto state = transfer::CopyState::FromJson(input);
  if (!state.ok()) return;
  const auto again = transfer::CopyState::FromJson(state->ToJson());
  CHECK(again.ok() && *again == *state, "storing changed it");
}

// Each byte is a shard, whose parent is an earlier one. Reading always ends the first shard.
void FuzzShards(std::string_view input) {
  constexpr size_t kMostShards = 24;
  transfer::ShardListing listing;
  listing.shards["0"] = {.first_sequence = "1"};
  transfer::ShardFrontier frontier = transfer::OpenFrontier(listing);
  for (size_t i = 0; i < input.size() && i < kMostShards; ++i) {
    const std::string parent = std::to_string(static_cast<unsigned char>(input[i]) % (i + 1));
    listing.shards[parent].last_sequence = "2";
    listing.shards[std::to_string(i + 1)] = {.parent = parent, .first_sequence = "3"};
  }
  std::map<std::string, int> readings;
  for (size_t turn = 0; turn < listing.shards.size(); ++turn) {
    for (auto& [id, position] : frontier) {
      if (position.ended) continue;
      const std::string& parent = listing.shards.at(id).parent;
      CHECK(parent.empty() || readings.contains(parent), "a child came before its parent");
      CHECK(++readings[id] == 1, "a shard came twice");
      position.ended = true;
      break;
    }
    CHECK(transfer::AdvanceFrontier(frontier, listing).ok(), "a whole listing was refused");
  }
  CHECK(readings.size() == listing.shards.size(), "a shard was missed");
}

}  // namespace

void Fuzz(std::string_view input) {
  FuzzIni(input);
  FuzzState(input);
  FuzzShards(input);
}

}  // namespace roundel
