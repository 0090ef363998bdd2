#include "node/partition/statistics.h"

#include <cmath>
#include <set>

#include "node/replica/owned_data.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr size_t kRecentTokens = 128;
constexpr Duration kShortestMeasure = 500ms;
// So that a new leader of the catalog hears of every partition.
constexpr Duration kRepeatReportAfter = 4500ms;

Statistics::Sizes ReadTallies(PartitionId partition, const store::Reader& store,
                              const Leadership& leadership) {
  const std::string prefix = store::TablesPrefix(partition);
  std::set<TableId> tables;
  for (const std::string& key : NumberedPrefixes(store, prefix)) tables.insert(store::TableIn(key));
  for (const std::string_view key : leadership.ProposedKeys(store::Prefixed(prefix))) {
    tables.insert(store::TableIn(key));
  }
  Statistics::Sizes bytes;
  for (const TableId table : tables) {
    bytes[table] = RowCount::FromRow(leadership.Latest(store::TallyKey(partition, table))).bytes;
  }
  return bytes;
}

}  // namespace

RowCount RowCount::FromRow(const std::optional<std::string>& row) {
  if (!row) return {};
  ByteReader reader(*row);
  const RowCount tally{reader.Varint(), reader.Varint()};
  CHECK(reader.ok(), "a stored tally is malformed");
  return tally;
}

std::string RowCount::ToRow() const {
  std::string row;
  AppendVarint(row, count);
  AppendVarint(row, bytes);
  return row;
}

RowCount RowCount::OfChange(std::optional<uint64_t> from, std::optional<uint64_t> to) {
  return {uint64_t{to.has_value()} - uint64_t{from.has_value()}, to.value_or(0) - from.value_or(0)};
}

void Statistics::Begin(Instant now) {
  *this = {};
  units_since_ = now;
}

void Statistics::NoteRequest(Token token, double units) {
  units_ += units;
  if (recent_tokens_.size() < kRecentTokens) recent_tokens_.emplace_back();
  recent_tokens_[requests_++ % kRecentTokens] = token;
}

void Statistics::NoteRow(TableId table, Token token, RowCount growth) {
  if (bytes_ && growth.bytes != 0) (*bytes_)[table] += growth.bytes;
  if (watched_from_ && token >= *watched_from_) watched_[table] += growth;
}

const Statistics::Sizes& Statistics::BytesByTable(PartitionId partition, const store::Reader& store,
                                                  const Leadership& leadership) {
  if (!bytes_) bytes_ = ReadTallies(partition, store, leadership);
  return *bytes_;
}

wire::PartitionLoad Statistics::Describe(const wire::Partition& group, const store::Reader& store,
                                         const Leadership& leadership) {
  wire::PartitionLoad load;
  load.set_partition(group.id());
  load.set_last_token(group.last_token());
  for (const auto& [table, bytes] : BytesByTable({group.id()}, store, leadership)) {
    load.set_bytes(load.bytes() + bytes);
  }
  load.set_units_per_second(units_per_second_);
  return load;
}

std::optional<wire::PartitionLoad> Statistics::Report(const wire::Partition& group,
                                                      const store::Reader& store,
                                                      const Leadership& leadership, Instant now) {
  if (now - units_since_ < kShortestMeasure) return std::nullopt;
  units_per_second_ = std::llround(std::exchange(units_, 0) / Seconds(now - units_since_));
  units_since_ = now;

  wire::PartitionLoad load = Describe(group, store, leadership);
  if (load.bytes() == reported_.bytes() &&
      load.units_per_second() == reported_.units_per_second() &&
      now < reported_at_ + kRepeatReportAfter) {
    return std::nullopt;
  }
  reported_at_ = now;
  return reported_ = std::move(load);
}

void Statistics::WatchFrom(Token first) {
  watched_from_ = first;
  watched_.clear();
}

void Statistics::StopWatching() {
  watched_from_.reset();
  watched_.clear();
}

}  // namespace roundel::node
