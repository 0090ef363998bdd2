#include "node/partition/locks.h"

#include <algorithm>

#include "base/check.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr size_t kMaxPrepared = 4096;
constexpr uint64_t kMaxPreparedBytes = 32 << 20;

}  // namespace

void Locks::Add(const wire::PreparedRecord& record, Instant overdue_at) {
  const auto [entry, added] = holders_.try_emplace(record.transaction().attempt());
  CHECK(added, "a transaction was prepared twice");
  Holder& holder = entry->second;
  holder = {record.transaction(), {}, record.ByteSizeLong(), overdue_at, record.after_cut(),
            record.stamp()};
  for (const wire::PreparedRecord::Change& change : record.changes()) {
    holder.keys.push_back(store::ItemKey({change.table()}, change.key()));
  }
  for (const std::string& key : holder.keys) {
    CHECK(by_key_.emplace(key, &holder).second, "an item was locked twice");
  }
  bytes_ += holder.bytes;
}

void Locks::Remove(const std::string& attempt) {
  const auto removed = holders_.extract(attempt);
  for (const std::string& key : removed.mapped().keys) by_key_.erase(key);
  bytes_ -= removed.mapped().bytes;
}

const Locks::Holder* Locks::HolderOf(std::string_view key) const {
  if (by_key_.empty()) return nullptr;
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : found->second;
}

bool Locks::AnyHeld(std::string_view prefix, int64_t stamp) const {
  return std::ranges::any_of(by_key_, [&](const auto& lock) {
    return lock.second->stamp <= stamp && lock.first.starts_with(prefix);
  });
}

bool Locks::full() const { return holders_.size() >= kMaxPrepared || bytes_ >= kMaxPreparedBytes; }

}  // namespace roundel::node
