// How a write-ahead log is stored from format 2 on. Private to this folder.
//
// A write reaches the log twice: in its Raft entry, and a moment later as the rows that it changes.
// So a packed log has each stretch of bytes once, and refers back to it. It is a series of *steps*:
//
//   a varint and so many bytes | a varint: how many to copy | if any, a varint: from how far back
//
// A step with no bytes and no copy, such as zeros make, is the end. Nothing here has a checksum,
// since RocksDB's cover what is unpacked. LZ4 cannot refer back as far as a node's writes in flight
// reach, and zstd would look at each byte for longer than the disk takes to write it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace roundel::store {

// No plain log can begin like this, since it would have a fragment of an unknown type.
inline constexpr std::string_view kPackedWalMagic = "roundel packed\n";
// The most that a copy reaches back, and that either part of a step stands for.
inline constexpr size_t kMaxPackingWindow = 8 << 20;
inline constexpr size_t kMaxStepPart = 256 << 10;
inline constexpr size_t kMaxStepBytes = kMaxStepPart + 32;

// Its time grows with the bytes alone, whatever they are.
class WalPacker {
 public:
  // It finds what is repeated within `window` bytes, which is at most kMaxPackingWindow.
  explicit WalPacker(size_t window);

  // For another file. No copy is then from before this.
  void Restart() { file_start_ = piece_start_; }
  // The steps for a file's next bytes. They last until the next call.
  std::string_view Pack(std::string_view bytes);

 private:
  // Where some bytes were last seen: the low half of their position, and some of their hash.
  struct Sighting {
    uint32_t position = 0;
    uint32_t tag = 0;
  };
  struct Copy {
    size_t begin = 0;
    size_t end = 0;
    size_t distance = 0;
  };
  // The latest bytes, which decide how closely the next are searched.
  struct Sample {
    uint64_t start = 0;
    uint64_t long_copy_bytes = 0;
  };

  // These take a piece that lies in the ring, and places in that piece.
  void PackPiece(std::string_view piece);
  Copy CopyAround(std::string_view piece, size_t anchor, size_t unpacked);

  const size_t window_;
  // The byte at a position is at that modulo the window.
  std::string ring_;
  std::vector<Sighting> sightings_;
  // Positions among all the bytes that it has been given.
  uint64_t file_start_ = 0;
  uint64_t piece_start_ = 0;
  Sample sample_;
  bool sparse_ = false;
  std::string steps_;
};

class WalUnpacker {
 public:
  // Reads a step, and gives what it stands for, which lasts until the next call. It gives nothing
  // at the end, or if the step is cut short or impossible.
  std::string_view Unpack(ByteReader& steps);

 private:
  // The last kMaxPackingWindow bytes, or more.
  std::string unpacked_;
};

}  // namespace roundel::store
