// Private to this folder.
#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <string_view>
#include <thread>
#include <utility>

#include "node/store/checked_reads.h"
#include "node/store/folder.h"
#include "node/store/rocks_status.h"

namespace roundel::store {

// Hears of every fault of a database that is in use, and ends the process there and then: so no
// answer is given, and no compaction is kept, that lacks rows. It first marks a damaged folder.
// Only the thread that makes this object and opens the database has somebody to return a fault to.
class Faults {
 public:
  // `instead`, if there is one, is called in place of ending the process.
  Faults(const DataFolder& folder, FaultHandler instead)
      : folder_(folder), instead_(std::move(instead)) {}

  // Any thread may call it.
  void Report(const absl::Status& fault, std::string_view attempt) {
    if (opener_ == std::this_thread::get_id()) {
      while_opening_.Update(fault);
      return;
    }
    if (absl::IsDataLoss(fault)) folder_.MarkDamaged();
    instead_ ? instead_(fault) : Require(fault, attempt);
  }

  // Returns the opening thread's first fault.
  absl::Status EndOpening() {
    opener_ = std::thread::id();
    return while_opening_;
  }

 private:
  const DataFolder& folder_;
  FaultHandler instead_;
  std::atomic<std::thread::id> opener_ = std::this_thread::get_id();
  absl::Status while_opening_;
};

}  // namespace roundel::store
