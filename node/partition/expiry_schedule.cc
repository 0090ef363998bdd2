#include "node/partition/expiry_schedule.h"

#include <algorithm>
#include <utility>

namespace roundel::node {

void ExpirySchedule::Add(TableId table, std::string row_key, raft::LogIndex index) {
  unapplied_.push_back({table, std::move(row_key), index});
}

void ExpirySchedule::Advance(raft::LogIndex applied) {
  for (; !unapplied_.empty() && unapplied_.front().index <= applied; unapplied_.pop_front()) {
    std::string& earliest = earliest_[unapplied_.front().table];
    earliest = std::min(earliest, unapplied_.front().row_key);
  }
}

}  // namespace roundel::node
