// Where RocksDB's errors become ours. Private to this folder.
//
// DataLoss means that the folder is damaged, and makes the node give it up. So nothing else may
// pass for it: not a newer format, a full disk, a lack of permission or of file descriptors.
#pragma once

#include <absl/strings/match.h>
#include <rocksdb/status.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include "base/log.h"
#include "base/status.h"

namespace roundel::store {

inline absl::Status Damaged(std::string_view how) {
  return absl::DataLossError(
      fmt::format("it is damaged ({}); keep it until the cluster is whole without it", how));
}

inline absl::Status Unsupported(std::string_view what) {
  return absl::FailedPreconditionError(
      fmt::format("it holds what this Roundel cannot read ({}); run a newer Roundel", what));
}

inline absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption() || status.IsPathNotFound()) return Damaged(status.ToString());
  if (status.IsNotSupported()) return Unsupported(status.ToString());
  return absl::UnavailableError(status.ToString() +
                                "; check the disk, its free space and the folder's permissions");
}

// For the opening or reading of a file that should be there. RocksDB keeps only the text of errno.
inline absl::Status FromRead(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  // File systems report their own failed checksums with the second and third.
  for (const int error : {EIO, EBADMSG, EUCLEAN, EISDIR, ENOTDIR}) {
    if (absl::EndsWith(status.ToString(), std::generic_category().message(error))) {
      return Damaged(status.ToString());
    }
  }
  return FromRocks(status);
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
