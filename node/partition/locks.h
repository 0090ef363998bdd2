#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// A leader's index of its partition's prepared transactions, as of all that it has proposed. The
// records themselves are replicated; this spares a plain write from reading any.
class Locks {
 public:
  struct Holder {
    wire::Transaction transaction;
    // As store::ItemKey makes them.
    std::vector<std::string> keys;
    uint64_t bytes = 0;
    // When to ask its decider what became of it.
    Instant overdue_at;
    // These two are as in its record.
    uint64_t after_cut = 0;
    int64_t stamp = 0;
  };

  void Add(const wire::PreparedRecord& record, Instant overdue_at);
  void Remove(const std::string& attempt);
  void Clear() { *this = {}; }

  // Null if the item is free.
  const Holder* HolderOf(std::string_view key) const;
  // Whether a transaction that was prepared no later than `stamp` holds a key with this prefix.
  bool AnyHeld(std::string_view prefix, int64_t stamp) const;
  // By attempt.
  std::map<std::string, Holder>& holders() { return holders_; }
  const std::map<std::string, Holder>& holders() const { return holders_; }
  // Whether no more should be prepared.
  bool full() const;
  // The same, while the partition waits to split.
  bool closed() const { return closed_; }
  void set_closed(bool closed) { closed_ = closed; }

 private:
  std::map<std::string, Holder> holders_;
  absl::flat_hash_map<std::string_view, const Holder*> by_key_;
  uint64_t bytes_ = 0;
  bool closed_ = false;
};

}  // namespace roundel::node
