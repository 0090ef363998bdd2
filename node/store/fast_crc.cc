#include "node/store/fast_crc.h"

#include <isa-l/crc.h>

#include <limits>

#include "base/check.h"

namespace roundel::store {

// ISA-L leaves both inversions to its caller, and only reads the bytes.
uint32_t ExtendCrc(uint32_t crc, const char* bytes, size_t size) {
  CHECK(size <= std::numeric_limits<int>::max(), "no record or block is so long");
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes));
  return ~crc32_iscsi(data, static_cast<int>(size), ~crc);
}

}  // namespace roundel::store
