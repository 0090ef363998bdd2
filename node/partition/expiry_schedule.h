#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/id.h"
#include "node/raft/types.h"

namespace roundel::node {

// Where a leader need next look in each table's expiry rows, so that it neither polls the store nor
// walks over the rows that it has deleted.
class ExpirySchedule {
 public:
  // For a row that is about to be committed at `index`.
  void Add(TableId table, std::string row_key, raft::LogIndex index);
  void Advance(raft::LogIndex applied);
  // No row of the table that is applied, and still there, comes before this key. The caller moves
  // it on. It is empty at first.
  std::string& Earliest(TableId table) { return earliest_[table]; }
  void Clear() { *this = {}; }

 private:
  struct Unapplied {
    TableId table;
    std::string row_key;
    raft::LogIndex index;
  };

  std::deque<Unapplied> unapplied_;
  std::map<TableId, std::string> earliest_;
};

}  // namespace roundel::node
