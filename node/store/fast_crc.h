// Private to this folder.
#pragma once

#include <cstddef>
#include <cstdint>

namespace roundel::store {

// The CRC32C of some bytes, whose own is `crc`, and `size` more. Debian's RocksDB computes it in
// software, over every byte of its log, so the linker sends its calls of crc32c::Extend here.
uint32_t ExtendCrc(uint32_t crc, const char* bytes,
                   size_t size) asm("__wrap__ZN7rocksdb6crc32c6ExtendEjPKcm");

}  // namespace roundel::store
