// Where RocksDB's errors become ours. Private to this folder.
#pragma once

#include <rocksdb/status.h>

#include <string_view>

#include "base/log.h"
#include "base/status.h"

namespace roundel::store {

inline absl::Status Damaged(std::string_view how) {
  return absl::DataLossError(
      fmt::format("it is damaged ({}); keep it until the cluster is whole without it", how));
}

// For an error that was met while opening or writing a data folder.
inline absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (!status.IsIOError() || status.IsPathNotFound()) return Damaged(status.ToString());
  return absl::UnavailableError(status.ToString() +
                                "; check the disk, its free space and the folder's permissions");
}

// Ends the process unless `status` is OK. A failed sync in particular must not be tried again: the
// kernel may have dropped the pages, and would report success.
inline void Require(const absl::Status& status, std::string_view attempt) {
  if (!status.ok()) [[unlikely]] {
    Fatal(
        fmt::format("stopping, because {} the data folder failed: {}", attempt, MessageOf(status)));
  }
}

inline void Require(const rocksdb::Status& status, std::string_view attempt) {
  if (!status.ok()) [[unlikely]] {
    Require(FromRocks(status), attempt);
  }
}

}  // namespace roundel::store
