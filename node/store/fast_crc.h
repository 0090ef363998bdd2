// Private to this folder.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace roundel::store {

// The CRC32C of some bytes, whose own is `crc`, and `size` more. Debian's RocksDB computes it in
// software, over every byte of its log, so the linker sends its calls of crc32c::Extend here.
uint32_t ExtendCrc(uint32_t crc, const char* bytes,
                   size_t size) asm("__wrap__ZN7rocksdb6crc32c6ExtendEjPKcm");

// A checksum as RocksDB writes it to a file: scrambled, as it may come to be checksummed in turn.
inline uint32_t StoredCrc(std::string_view bytes) {
  return std::rotr(ExtendCrc(0, bytes.data(), bytes.size()), 15) + 0xa282ead8;
}

}  // namespace roundel::store
