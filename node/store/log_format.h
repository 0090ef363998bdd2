// How RocksDB frames the records of its write-ahead logs and its MANIFEST. Private to this folder.
//
// A file is a run of blocks of 32 KiB. A record is cut into fragments that each lie within a block,
// behind a header: a checksum, the length, and which part of its record the fragment is.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace rocksdb {
class Env;
}

namespace roundel::store {

inline constexpr size_t kFragmentHeaderBytes = 7;

// What follows the last record that can be reached from the start of a file.
enum class LogEnd : uint8_t {
  kUnwritten,  // Nothing, zeros, or a record that is cut short by the end of the file.
  kGarbled,
};

// Visits a file's records up to the first flaw. RocksDB's own reader takes zeros for padding, and
// reads on past them.
absl::StatusOr<LogEnd> ReadRecords(rocksdb::Env& env, const std::string& path,
                                   absl::FunctionRef<absl::Status(std::string_view)> visit);

// Lets `change` alter the records in `bytes`, though not their sizes, and renews the checksums. The
// bytes are whole records as RocksDB wrote them, and begin at `offset` in their file.
void ChangeRecords(std::string& bytes, uint64_t offset,
                   absl::FunctionRef<void(std::string&)> change);

}  // namespace roundel::store
