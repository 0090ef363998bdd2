#pragma once

#include <rocksdb/env.h>

#include <memory>

namespace roundel::store {

// Passes RocksDB's warnings and errors to our log, up to 20 in a minute, and cuts each short where
// it may name a key. It has no file: RocksDB's own logger would write keys in the clear, and
// asserts when the disk is full.
std::shared_ptr<rocksdb::Logger> MakeRocksLog();

}  // namespace roundel::store
