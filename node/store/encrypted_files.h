// Encrypts RocksDB's files on their way to the disk. Private to this folder.
//
// A file begins with a header that names its cipher and has a random nonce, from which and the
// folder's data key its own key is derived. Nothing here authenticates. A changed byte, in the
// header too, garbles what is read, and the checksums above find that as they find any damage.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "encryption/key.h"

namespace rocksdb {
class FileSystem;
}

namespace roundel::store {

// Wraps `files` so that every new file is encrypted. One without a header is read as it is, so a
// folder can be converted while it is in use. Sizes and offsets leave the header out.
//
// A file whose name ends in ".log" takes only what HoldWalUntilSync gives it: whole blocks, which
// may be written again. All others can only be appended to.
std::shared_ptr<rocksdb::FileSystem> EncryptFiles(const std::shared_ptr<rocksdb::FileSystem>& files,
                                                  const encryption::Key& data_key);

// Whether the file has such a header.
absl::StatusOr<bool> IsEncrypted(rocksdb::FileSystem& files, const std::string& path);

}  // namespace roundel::store
