roundel_test(store roundel_store RocksDB::rocksdb)
