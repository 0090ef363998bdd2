// RocksDB's memtable, indexed by a B-tree. Private to this folder.
#pragma once

#include <memory>

namespace rocksdb {
class MemTableRepFactory;
}

namespace roundel::store {

// How a family is mostly read.
struct Reading {
  bool lookups = false;
  bool cursors = false;
};

// RocksDB's own index is a skip list with the values inside its nodes. With values of a kilobyte,
// each of the thirty steps of an insert touches another page. This one keeps the beginnings of the
// keys side by side, and sorts them when a cursor needs them. That is often not before the flush,
// on its thread. For `cursors` it sorts in small batches too, so that none waits long; for
// `lookups` it also hashes the keys. It takes one writer at a time and bytewise order, and no
// prefix extractor, merge operator or update in place.
std::shared_ptr<rocksdb::MemTableRepFactory> TreeMemtables(Reading reading);

}  // namespace roundel::store
