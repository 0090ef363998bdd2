roundel_library(store roundel_base roundel_encryption)
target_link_libraries(roundel_store PRIVATE RocksDB::rocksdb absl::btree Boost::headers
                                            PkgConfig::isal)
# See fast_crc.h.
target_link_options(roundel_store INTERFACE LINKER:--wrap=_ZN7rocksdb6crc32c6ExtendEjPKcm)
