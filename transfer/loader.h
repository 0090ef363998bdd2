#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "transfer/table.h"
#include "transfer/worker_group.h"

namespace roundel::transfer {

// Writes records to a table in parallel, and reports the bad ones. A key always takes the same
// lane, and a lane sends one batch at a time, so of the records with one key the last stays.
// Any thread may call Add.
class Loader {
 public:
  // Hears of a bad record, from any thread. Its error ends the load.
  using OnBadRecord =
      std::function<absl::Status(std::string_view place, const absl::Status& cause)>;

  // Prints the bad records, and stops after `max_errors` of them.
  Loader(Table& table, size_t lanes, uint64_t max_errors, Progress& progress);
  Loader(Table& table, size_t lanes, OnBadRecord on_bad_record, Progress& progress);

  // Takes an item, or what is wrong with a record. `place` says where it is from. Waits while the
  // item's lane is full, and fails once the load is to end.
  absl::Status Add(std::string place, const absl::StatusOr<item::Item>& record);
  // Waits until all that was added is written. Fails if any bad record was printed.
  absl::Status Finish();

 private:
  struct Batch {
    bool full() const;

    std::vector<std::string> places;
    std::vector<size_t> key_hashes;
    std::vector<std::string> items;
    size_t bytes = 0;
  };

  struct Lane {
    std::mutex mutex;
    std::condition_variable_any changed;
    // The rest is guarded by `mutex`.
    Batch filling;
    std::optional<Batch> ready;
    bool closed = false;
  };

  // Makes the batch that is being filled the lane's next. False if the load has failed.
  bool HandOver(Lane& lane, std::unique_lock<std::mutex>& lock);
  absl::Status Drain(Lane& lane, const std::stop_token& stop);
  absl::Status Write(const Batch& batch, const std::stop_token& stop);
  absl::Status PrintBadRecord(std::string_view place, const absl::Status& cause,
                              uint64_t max_errors);

  Table& table_;
  Progress& progress_;
  const OnBadRecord on_bad_record_;
  std::atomic<uint64_t> rejected_ = 0;
  std::vector<Lane> lanes_;
  WorkerGroup workers_;
};

}  // namespace roundel::transfer
