#pragma once

#include <fmt/core.h>

#include <compare>
#include <cstdint>
#include <utility>

namespace roundel {

// An integer that converts to no other, so that swapping two ids is a compile error.
template <typename Tag>
struct Id {
  uint64_t value = 0;

  auto operator<=>(const Id&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Id id) {
    return Hash::combine(std::move(hash), id.value);
  }
};

// Drawn at random when a data folder is made, so an emptied folder is another node. Never zero.
using NodeId = Id<struct NodeTag>;
using ClusterId = Id<struct ClusterTag>;
// Names a Raft group.
using PartitionId = Id<struct PartitionTag>;
// Never reused, even for a table of the same name.
using TableId = Id<struct TableTag>;
// A position on the ring.
using Token = Id<struct TokenTag>;

}  // namespace roundel

template <typename Tag>
struct fmt::formatter<roundel::Id<Tag>> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(roundel::Id<Tag> id, format_context& context) const {
    return fmt::format_to(context.out(), "{}", id.value);
  }
};
