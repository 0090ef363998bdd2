# ThreadSanitizer cannot be combined with AddressSanitizer, so this suite is of the ordinary build.
# It compiles our parts of RocksDB itself, and calls them as RocksDB would: the sanitizer cannot see
# RocksDB's own synchronisation, and would take its absence for races.
if(ROUNDEL_SANITIZE)
  # Never built. clang-tidy reads this build's commands.
  add_library(threads_test OBJECT EXCLUDE_FROM_ALL threads_test.cc)
  target_link_libraries(threads_test PRIVATE roundel_store GTest::gmock)
  return()
endif()

set(parts tree_memtable.cc wal.cc wal_packing.cc fast_crc.cc)
list(TRANSFORM parts PREPEND ${PROJECT_SOURCE_DIR}/node/store/)
add_executable(threads_test threads_test.cc ${parts})
target_compile_options(threads_test PRIVATE -O1 -fsanitize=thread)
target_link_options(threads_test PRIVATE -fsanitize=thread)
target_link_libraries(threads_test PRIVATE roundel_base RocksDB::rocksdb absl::btree Boost::headers
                                           PkgConfig::isal GTest::gmock GTest::gtest_main)
add_test(NAME threads COMMAND threads_test)
