// Every key that a node stores. docs/disk-format.md says what each holds.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/id.h"
#include "node/store/store.h"

namespace roundel::store {

namespace key_detail {

inline void Append(std::string& key, uint64_t number) { AppendFixed64(key, number); }
inline void Append(std::string& key, std::string_view bytes) { key += bytes; }
inline size_t SizeOf(uint64_t number) { return sizeof number; }
inline size_t SizeOf(std::string_view bytes) { return bytes.size(); }

template <typename... Parts>
std::string Join(Keyspace keyspace, Parts... parts) {
  std::string key(1, static_cast<char>(keyspace));
  key.reserve((SizeOf(parts) + ... + 1));
  (Append(key, parts), ...);
  return key;
}

}  // namespace key_detail

inline Range Prefixed(std::string_view prefix) { return {std::string(prefix), PrefixEnd(prefix)}; }
inline Range Whole(Keyspace keyspace) { return Prefixed(key_detail::Join(keyspace)); }

// The node's own.
inline constexpr std::string_view kNodeIdKey = "nid";
inline constexpr std::string_view kGenesisKey = "ngenesis";
inline constexpr std::string_view kLastClusterKey = "ncluster";
inline constexpr std::string_view kOwnRecordKey = "nruns";
inline constexpr std::string_view kPeerPrefix = "npeer";
inline constexpr std::string_view kSavedCatalogKey = "nversion";
inline constexpr std::string_view kSavedTablePrefix = "ntable";
inline std::string PeerKey(NodeId id) {
  std::string key(kPeerPrefix);
  AppendFixed64(key, id.value);
  return key;
}
inline std::string SavedTableKey(std::string_view name) {
  return std::string(kSavedTablePrefix) += name;
}

// A replica's own.
inline std::string ReplicaKey(PartitionId id) {
  return key_detail::Join(Keyspace::kReplica, "r", id.value);
}
inline Range AllReplicaKeys() { return Prefixed(key_detail::Join(Keyspace::kReplica, "r")); }
inline std::string AppliedKey(PartitionId id) {
  return key_detail::Join(Keyspace::kReplica, "a", id.value);
}
inline std::string LostReplicaKey(PartitionId id) {
  return key_detail::Join(Keyspace::kReplica, "l", id.value);
}
inline std::string LogPrefix(PartitionId id) { return key_detail::Join(Keyspace::kLog, id.value); }
inline std::string LogKey(PartitionId id, uint64_t index) {
  return key_detail::Join(Keyspace::kLog, id.value, index);
}
inline std::string StagingPrefix(PartitionId id) {
  return key_detail::Join(Keyspace::kStaging, id.value);
}

// Replicated, and owned by the partition that holds the token with which `key` begins.
inline std::string ItemKey(TableId table, std::string_view key) {
  return key_detail::Join(Keyspace::kItem, table.value, key);
}
// These take an ItemKey apart.
inline TableId TableOf(std::string_view key) { return {ByteReader(key.substr(1)).Fixed64()}; }
inline std::string_view KeyInTable(std::string_view key) { return key.substr(1 + sizeof(TableId)); }
// A table's items with tokens from `first` through `last`.
inline Range ItemRange(TableId table, Token first, Token last) {
  return {key_detail::Join(Keyspace::kItem, table.value, first.value),
          PrefixEnd(key_detail::Join(Keyspace::kItem, table.value, last.value))};
}

// Replicated, and owned by the partition that they name.
inline std::string PartitionPrefix(PartitionId id) {
  return key_detail::Join(Keyspace::kPartition, id.value);
}
inline std::string FenceKey(PartitionId id) { return PartitionPrefix(id) + 'f'; }
inline std::string EpochKey(PartitionId id) { return PartitionPrefix(id) + 'e'; }
inline std::string ScrubKey(PartitionId id) { return PartitionPrefix(id) + 'v'; }
// Under the number of the shard that the split closed.
inline std::string SplitKey(PartitionId id, uint64_t shard) {
  return key_detail::Join(Keyspace::kPartition, id.value, "s", shard);
}
// Each of these two holds the number of a generation. That generation's rows go under the same
// prefix of the partition's origin; see node/replica/owned_data.h.
inline std::string RetryPrefix(PartitionId id) { return PartitionPrefix(id) + 'r'; }
inline std::string TokenPrefix(PartitionId id) { return PartitionPrefix(id) + 'k'; }
inline std::string TokenClockKey(PartitionId id) { return PartitionPrefix(id) + 'j'; }
inline std::string HybridClockKey(PartitionId id) { return PartitionPrefix(id) + 'h'; }
inline std::string OutboxPrefix(PartitionId id) { return PartitionPrefix(id) + 'o'; }
inline std::string OutboxKey(PartitionId id, uint64_t index) {
  return key_detail::Join(Keyspace::kPartition, id.value, "o", index);
}
inline std::string DeliveredKey(PartitionId id, PartitionId source) {
  return key_detail::Join(Keyspace::kPartition, id.value, "m", source.value);
}
inline std::string PreparedKey(PartitionId id, std::string_view attempt) {
  return key_detail::Join(Keyspace::kPartition, id.value, "x", attempt);
}
inline std::string CommitKey(PartitionId id, std::string_view attempt) {
  return key_detail::Join(Keyspace::kPartition, id.value, "d", attempt);
}

// What a partition keeps about one table, index, stream or history.
inline std::string TablePrefix(PartitionId id, TableId table) {
  return key_detail::Join(Keyspace::kPartition, id.value, "t", table.value);
}
inline std::string TablesPrefix(PartitionId id) { return PartitionPrefix(id) + 't'; }
// Takes a key that begins with a TablePrefix.
inline TableId TableIn(std::string_view key) {
  return {ByteReader(key.substr(2 + sizeof(PartitionId))).Fixed64()};
}
inline std::string TallyKey(PartitionId id, TableId table) { return TablePrefix(id, table) + 's'; }
inline std::string BackfillKey(PartitionId id, TableId index) {
  return TablePrefix(id, index) + 'b';
}
inline std::string CutKey(PartitionId id, TableId backup) { return TablePrefix(id, backup) + 'u'; }
inline std::string CollectionKey(PartitionId origin, TableId table,
                                 const std::string& partition_key) {
  return TablePrefix(origin, table) + 'c' + partition_key;
}
inline std::string StreamKey(PartitionId id, TableId stream, uint64_t sequence) {
  return key_detail::Join(Keyspace::kPartition, id.value, "t", stream.value, "r", sequence);
}
inline std::string TrimKey(PartitionId id, TableId stream) { return TablePrefix(id, stream) + 'm'; }
// Expiry rows, which are made afresh whenever expiry is turned on: at the catalog version `since`.
inline std::string ExpiryBackfillKey(PartitionId id, TableId table, uint64_t since) {
  return key_detail::Join(Keyspace::kPartition, id.value, "t", table.value, "e", since);
}
inline std::string ExpiryPrefix(PartitionId id, TableId table, uint64_t since) {
  return ExpiryBackfillKey(id, table, since) + 'r';
}
inline std::string ExpiryKey(std::string prefix, uint64_t unix_seconds, std::string_view key) {
  AppendFixed64(prefix, unix_seconds);
  return prefix += key;
}
// A history's index by time, and the mark of its rebuilding after a split.
inline std::string TimeIndexPrefix(PartitionId id, TableId history) {
  return TablePrefix(id, history) + 'w';
}
inline std::string TimeIndexMarkKey(PartitionId id, TableId history) {
  return TablePrefix(id, history) + 'i';
}
inline std::string SealKey(PartitionId id, TableId history) {
  return TablePrefix(id, history) + 'h';
}
// The mark of the rewind that began at the catalog version `since`.
inline std::string RewindKey(PartitionId id, TableId history, uint64_t since) {
  return key_detail::Join(Keyspace::kPartition, id.value, "t", history.value, "b", since);
}

// The catalog's, which is partition 0.
inline std::string CatalogHeadKey() { return PartitionPrefix({}) + 'h'; }
inline std::string CatalogClusterKey() { return PartitionPrefix({}) + 'c'; }
inline std::string CatalogBalancesKey() { return PartitionPrefix({}) + 'b'; }
inline std::string CatalogKeyUsesKey() { return PartitionPrefix({}) + 'K'; }
inline std::string CatalogNameKey(std::string_view name) {
  return key_detail::Join(Keyspace::kPartition, uint64_t{0}, "n", name);
}
inline std::string CatalogTableKey(uint64_t version) {
  return key_detail::Join(Keyspace::kPartition, uint64_t{0}, "t", version);
}
inline std::string CatalogTriggerPrefix(uint64_t trigger) {
  return key_detail::Join(Keyspace::kPartition, uint64_t{0}, "g", trigger);
}
inline std::string CatalogLeaseKey(uint64_t trigger, uint64_t shard) {
  return key_detail::Join(Keyspace::kPartition, uint64_t{0}, "g", trigger, shard);
}

}  // namespace roundel::store
