#include "node/partition/split_rows.h"

#include <set>

#include "item/key.h"
#include "node/partition/stored_item.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

enum class Rule : uint8_t { kStays, kCopied, kDividedTally, kDividedCommit };

struct RowKind {
  Rule rule;
  // If not zero, all rows whose keys begin with so many of the same bytes stay too.
  size_t run_bytes = 0;
};

// These take what follows `t` and the id, and what follows the partition's prefix.
RowKind KindOfTableRow(std::string_view key) {
  constexpr size_t kExpiryMarkBytes = 1 + sizeof(uint64_t);
  switch (key.front()) {
    case 's':
      return {Rule::kDividedTally};
    case 'b':  // A backfill's or a rewind's mark, a backup's cut, and a history's seal.
    case 'u':
    case 'h':
      return {Rule::kCopied};
    case 'e':  // The same for expiry. Its rows are sent on as they fall due.
      if (key.size() == kExpiryMarkBytes) return {Rule::kCopied};
      return {Rule::kStays, kExpiryMarkBytes + 1};
    case 'c':  // Shared.
    case 'r':  // A stream's records, and how far they are trimmed.
    case 'm':
    case 'w':  // A history's index by time. The child lacks its mark, and so makes its own.
    case 'i':
      return {Rule::kStays, 1};
    default:
      CheckFailed(__FILE__, __LINE__, "every row has a rule for splits",
                  std::string(1, key.front()));
  }
}

RowKind KindOfRow(std::string_view key) {
  switch (key.front()) {
    case 'f':  // The fence, the two clocks, and what has been delivered here.
    case 'h':
    case 'j':
    case 'm':
      return {Rule::kCopied};
    case 'r':  // A generation's number. Its rows are shared.
    case 'k':
      return key.size() == 1 ? RowKind{Rule::kCopied} : RowKind{Rule::kStays, 1};
    case 'd':
      return {Rule::kDividedCommit};
    case 'e':  // The group's own affairs.
    case 's':
    case 'v':
    case 'o':  // The outbox has been delivered, and the locks released.
    case 'x':
      return {Rule::kStays, 1};
    case 't': {
      constexpr size_t kTableBytes = 1 + sizeof(TableId);
      const RowKind kind = KindOfTableRow(key.substr(kTableBytes));
      return {kind.rule, kind.run_bytes != 0 ? kTableBytes + kind.run_bytes : 0};
    }
    default:
      CheckFailed(__FILE__, __LINE__, "every row has a rule for splits",
                  std::string(1, key.front()));
  }
}

// Of the rows that do not simply stay.
std::set<std::string> KeysToDivide(const ParentRows& parent, const std::string& prefix) {
  std::set<std::string> keys;
  const auto note = [&](std::string_view key) {
    const RowKind kind = KindOfRow(key.substr(prefix.size()));
    if (kind.rule != Rule::kStays) keys.emplace(key);
    return kind.run_bytes;
  };
  for (const std::string_view key : parent.proposed) note(key);
  const std::string end = PrefixEnd(prefix);
  for (auto row = parent.store.Scan({prefix, end}, store::Direction::kForward); row->valid();) {
    if (const size_t run_bytes = note(row->key()); run_bytes == 0) {
      row->Next();
    } else {
      row = parent.store.Scan({PrefixEnd(row->key().substr(0, prefix.size() + run_bytes)), end},
                              store::Direction::kForward);
    }
  }
  return keys;
}

}  // namespace

Census::Census(const store::Reader& view, Token first, Token last, uint64_t sample_bytes)
    : view_(view), sample_bytes_(sample_bytes) {
  for (const std::string& table :
       NumberedPrefixes(view, store::Whole(store::Keyspace::kItem).begin)) {
    ranges_.push_back(store::ItemRange(store::TableOf(table), first, last));
  }
}

void Census::Advance(uint64_t bytes) {
  for (uint64_t read = 0; !ranges_.empty(); ranges_.pop_front()) {
    for (auto row = view_.Scan(ranges_.front(), store::Direction::kForward); row->valid();
         row->Next()) {
      if (read >= bytes) {
        ranges_.front().begin = row->key();
        return;
      }
      read += row->key().size() + row->value().size();
      const uint64_t size = StoredItem::FromRow(row->value()).size;
      counts_[store::TableOf(row->key())] += {1, size};
      for (unsampled_bytes_ += size; sample_bytes_ != 0 && unsampled_bytes_ >= sample_bytes_;
           unsampled_bytes_ -= sample_bytes_) {
        samples_.push_back(item::TokenOf(store::KeyInTable(row->key())));
      }
    }
  }
}

Token SplitPoint(const wire::Partition& group, std::vector<Token> samples) {
  const uint64_t first = group.first_token();
  if (samples.empty()) return {first + ((group.last_token() - first) / 2) + 1};
  std::ranges::sort(samples);
  return {std::max(samples[samples.size() / 2].value, first + 1)};
}

void DivideRows(const ParentRows& parent, const wire::Partition& child, const RowCounts& upper,
                store::Batch& changes) {
  const std::string prefix = store::PartitionPrefix(parent.id);
  for (const std::string& key : KeysToDivide(parent, prefix)) {
    const std::optional<std::string> row = parent.latest(key);
    if (!row) continue;
    const std::string childs_key = store::PartitionPrefix({child.id()}) + key.substr(prefix.size());
    const Rule rule = KindOfRow(std::string_view(key).substr(prefix.size())).rule;
    if (rule == Rule::kCopied) {
      changes.Put(childs_key, *row);
    } else if (rule == Rule::kDividedCommit) {
      // The child must see the commit through, since whoever asks about it asks there.
      if (!HoldsToken(child, {store::Decode<wire::Decide>(row).transaction().decider()})) continue;
      changes.Put(childs_key, *row);
      changes.Delete(key);
    } else if (const auto part = upper.find(store::TableIn(key)); part != upper.end()) {
      const RowCount whole = RowCount::FromRow(row);
      const auto& [count, bytes] = part->second;
      changes.Put(childs_key, part->second.ToRow());
      changes.Put(key, RowCount{whole.count - count, whole.bytes - bytes}.ToRow());
    }
  }
}

}  // namespace roundel::node
