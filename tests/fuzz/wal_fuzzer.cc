// The input is taken both for a packed write-ahead log, and for bytes to be packed.
#include "base/check.h"
#include "node/store/wal_packing.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {

void Fuzz(std::string_view input) {
  ByteReader steps(input);
  store::WalUnpacker garbled;
  for (int count = 0; count < 20; ++count) {
    CHECK(garbled.Unpack(steps).size() <= 2 * store::kMaxStepPart, "a step has no bound");
  }

  store::WalPacker packer(/*window=*/500);
  store::WalUnpacker unpacker;
  for (const std::string_view bytes : {input, input.substr(input.size() / 3)}) {
    std::string unpacked;
    for (ByteReader packed(packer.Pack(bytes)); !packed.at_end();) {
      unpacked += unpacker.Unpack(packed);
    }
    CHECK(unpacked == bytes, "packing changed it");
  }
}

}  // namespace roundel
