#include "node/store/wal_packing.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "node/store/little_endian.h"

namespace roundel::store {
namespace {

// Only *anchors* are remembered and looked up: places that their own bytes choose, so that a repeat
// has the same ones. The hash of an anchor covers this many bytes.
constexpr size_t kAnchorBytes = 16;
constexpr int kSightingBits = 15;
// Far into a large value few anchors do, and so it does not crowd out the others.
constexpr size_t kDenseAnchorBytes = 2048;
constexpr uint64_t kSparseAnchorMask = 0xf0000;
constexpr size_t kShortestCopy = 24;

uint64_t WordAt(std::string_view bytes, size_t at) { return LoadLittle<uint64_t>(bytes, at); }

// The top bit of a byte for each of the next eight places that is an anchor, as one in 32 is.
uint64_t AnchorsAt(std::string_view bytes, size_t at) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const uint64_t mixed =
      WordAt(bytes, at) ^ (WordAt(bytes, at + 1) << 1) ^ (WordAt(bytes, at + 3) << 2);
  // These five bits come from no neighbour's byte. The pattern keeps zeros from being anchors.
  const uint64_t misfit = (mixed ^ (0x54 * kEachByte)) & (0x7c * kEachByte);
  return ~(misfit + (0x7f * kEachByte)) & (0x80 * kEachByte);
}

uint64_t HashOfAnchor(std::string_view bytes, size_t at) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return (std::rotl(WordAt(bytes, at) * kGoldenRatio, 32) ^ WordAt(bytes, at + 8)) * kGoldenRatio;
}

size_t CommonPrefix(std::string_view a, std::string_view b) {
  constexpr size_t kStride = 32;
  const size_t most = std::min(a.size(), b.size());
  size_t size = 0;
  while (size + kStride <= most && std::memcmp(&a[size], &b[size], kStride) == 0) size += kStride;
  while (size < most && a[size] == b[size]) ++size;
  return size;
}

}  // namespace

WalPacker::WalPacker(size_t window)
    : window_(window),
      ring_(std::make_unique_for_overwrite<char[]>(window)),
      sightings_(size_t{1} << kSightingBits) {
  CHECK(window > 0 && window <= kMaxPackingWindow, "no reader keeps such a window");
}

std::string_view WalPacker::Pack(std::string_view bytes) {
  steps_.clear();
  while (!bytes.empty()) {
    const size_t offset = piece_start_ % window_;
    const size_t size = bytes.copy(&ring_[offset], std::min(kMaxStepPart, window_ - offset));
    PackPiece({&ring_[offset], size});
    piece_start_ += size;
    bytes.remove_prefix(size);
  }
  return steps_;
}

void WalPacker::PackPiece(std::string_view piece) {
  size_t unpacked = 0;
  for (size_t at = 0; at + sizeof(uint64_t) + kAnchorBytes <= piece.size();) {
    const uint64_t anchors = AnchorsAt(piece, at);
    if (anchors == 0) {
      at += sizeof(uint64_t);
      continue;
    }
    const size_t anchor = at + (std::countr_zero(anchors) / 8);
    const Copy copy = CopyAround(piece, anchor, unpacked);
    at = anchor + sizeof(uint64_t);
    if (copy.end - copy.begin < kShortestCopy) continue;
    AppendSized(steps_, piece.substr(unpacked, copy.begin - unpacked));
    AppendVarint(steps_, copy.end - copy.begin);
    AppendVarint(steps_, copy.distance);
    at = unpacked = copy.end;
  }
  if (unpacked == piece.size()) return;
  AppendSized(steps_, piece.substr(unpacked));
  AppendVarint(steps_, 0);
}

// Notes the anchor. If it was seen before, gives all around it that is the same as it was there.
WalPacker::Copy WalPacker::CopyAround(std::string_view piece, size_t anchor, size_t unpacked) {
  const uint64_t hash = HashOfAnchor(piece, anchor);
  if (anchor - unpacked > kDenseAnchorBytes && (hash & kSparseAnchorMask) != 0) return {};
  const uint64_t position = piece_start_ + anchor;
  const Sighting now{static_cast<uint32_t>(position), static_cast<uint32_t>(hash >> 20)};
  const Sighting last = std::exchange(sightings_[hash >> (64 - kSightingBits)], now);
  if (last.tag != now.tag) return {};

  // The piece has overwritten the oldest bytes of the ring.
  const uint64_t piece_end = piece_start_ + piece.size();
  const uint64_t oldest = std::max(file_start_, piece_end - std::min<uint64_t>(piece_end, window_));
  const uint32_t distance = now.position - last.position;
  if (distance == 0 || distance > position - oldest) return {};

  const std::string_view ring(ring_.get(), window_);
  const size_t source = (position - distance) % window_;
  const size_t most_before = std::min({anchor - unpacked, source, position - distance - oldest});
  size_t before = 0;
  while (before < most_before && ring[source - before - 1] == piece[anchor - before - 1]) ++before;
  return {anchor - before, anchor + CommonPrefix(ring.substr(source), piece.substr(anchor)),
          distance};
}

std::string_view WalUnpacker::Unpack(ByteReader& steps) {
  const std::string_view bytes = steps.Sized();
  const uint64_t copied = steps.Varint();
  const uint64_t distance = copied > 0 ? steps.Varint() : 0;
  if (!steps.ok() || bytes.size() > kMaxStepPart || copied > kMaxStepPart) return {};
  if (unpacked_.size() > 2 * kMaxPackingWindow) unpacked_.erase(0, kMaxPackingWindow);
  const size_t begin = unpacked_.size();
  const size_t reach = std::min(begin + bytes.size(), kMaxPackingWindow);
  if (copied > 0 && (distance == 0 || distance > reach)) return {};

  unpacked_ += bytes;
  // A copy may overlap its source, which then repeats.
  const size_t source = unpacked_.size() - distance;
  for (const size_t end = unpacked_.size() + copied; unpacked_.size() < end;) {
    unpacked_.append(unpacked_, source, end - unpacked_.size());
  }
  return std::string_view(unpacked_).substr(begin);
}

}  // namespace roundel::store
