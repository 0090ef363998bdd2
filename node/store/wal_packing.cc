#include "node/store/wal_packing.h"

#include <algorithm>
#include <array>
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
// The table of sightings must stay in the processor's cache. Its first half remembers the anchors
// of the last 256 KiB. The second is kept for one anchor in 32, and so finds large values further
// back.
constexpr int kSightingBits = 12;
constexpr uint64_t kRareAnchorMask = uint64_t{31} << 47;
constexpr size_t kShortestCopy = 24;
// One place in 64 is an anchor. Long repeats are found as well with one in 256, in half the time.
// So that is used while they make a third of the bytes, of the half that could be repeats.
constexpr uint8_t kDenseAnchorMask = 63;
constexpr uint8_t kSparseAnchorMask = 255;
constexpr size_t kLongCopy = 900;
constexpr size_t kSampleBytes = 1 << 20;
constexpr size_t kCacheLineBytes = 64;
// Fewer bytes than this have too few anchors to need most of the table.
constexpr size_t kWorthFetchingBytes = 4 << 10;

uint64_t WordAt(std::string_view bytes, size_t at) { return LoadLittle<uint64_t>(bytes, at); }

using Lanes = uint8_t __attribute__((vector_size(kAnchorBytes)));

Lanes LanesAt(std::string_view bytes, size_t at) {
  Lanes lanes;
  std::memcpy(&lanes, &bytes[at], sizeof lanes);
  return lanes;
}

// The first anchor from `at` on, or npos.
size_t NextAnchor(std::string_view bytes, size_t at, uint8_t mask) {
  for (; at + (2 * kAnchorBytes) <= bytes.size(); at += kAnchorBytes) {
    const Lanes mixed =
        LanesAt(bytes, at) + (LanesAt(bytes, at + 1) * 9) + (LanesAt(bytes, at + 3) * 33);
    const auto anchors = std::bit_cast<std::array<uint64_t, 2>>((mixed & mask) == 0x15);
    if (anchors[0] != 0) return at + (std::countr_zero(anchors[0]) / 8);
    if (anchors[1] != 0) return at + 8 + (std::countr_zero(anchors[1]) / 8);
  }
  return std::string_view::npos;
}

uint64_t HashOfAnchor(std::string_view bytes, size_t at) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return (std::rotl(WordAt(bytes, at) * kGoldenRatio, 32) ^ WordAt(bytes, at + 8)) * kGoldenRatio;
}

size_t CommonPrefix(std::string_view a, std::string_view b) {
  const size_t most = std::min(a.size(), b.size());
  size_t size = 0;
  while (size + kCacheLineBytes <= most && std::memcmp(&a[size], &b[size], kCacheLineBytes) == 0) {
    size += kCacheLineBytes;
  }
  while (size + sizeof(uint64_t) <= most && WordAt(a, size) == WordAt(b, size)) {
    size += sizeof(uint64_t);
  }
  while (size < most && a[size] == b[size]) ++size;
  return size;
}

// They have one size.
size_t CommonSuffix(std::string_view a, std::string_view b) {
  size_t rest = a.size();
  while (rest >= sizeof(uint64_t) &&
         WordAt(a, rest - sizeof(uint64_t)) == WordAt(b, rest - sizeof(uint64_t))) {
    rest -= sizeof(uint64_t);
  }
  while (rest > 0 && a[rest - 1] == b[rest - 1]) --rest;
  return a.size() - rest;
}

}  // namespace

WalPacker::WalPacker(size_t window) : window_(window), sightings_(size_t{2} << kSightingBits) {
  CHECK(window > 0 && window <= kMaxPackingWindow, "no reader keeps such a window");
  ring_.reserve(window);
}

std::string_view WalPacker::Pack(std::string_view bytes) {
  steps_.clear();
  // Since the last call, other threads have pushed the table out of this core's cache.
  for (size_t i = 0; bytes.size() >= kWorthFetchingBytes && i < sightings_.size() / 2;
       i += kCacheLineBytes / sizeof(Sighting)) {
    __builtin_prefetch(&sightings_[i]);
  }
  while (!bytes.empty()) {
    const size_t offset = piece_start_ % window_;
    const size_t size = std::min({bytes.size(), kMaxStepPart, window_ - offset});
    ring_.replace(offset, size, bytes.substr(0, size));
    PackPiece({&ring_[offset], size});
    piece_start_ += size;
    if (piece_start_ - sample_.start >= kSampleBytes) {
      sparse_ = 3 * sample_.long_copy_bytes > piece_start_ - sample_.start;
      sample_ = {.start = piece_start_};
    }
    bytes.remove_prefix(size);
  }
  return steps_;
}

void WalPacker::PackPiece(std::string_view piece) {
  const uint8_t mask = sparse_ ? kSparseAnchorMask : kDenseAnchorMask;
  size_t unpacked = 0;
  for (size_t anchor = NextAnchor(piece, 0, mask); anchor != std::string_view::npos;
       anchor = NextAnchor(piece, std::max(anchor + kAnchorBytes, unpacked), mask)) {
    const Copy copy = CopyAround(piece, anchor, unpacked);
    if (copy.end - copy.begin < kShortestCopy) continue;
    AppendSized(steps_, piece.substr(unpacked, copy.begin - unpacked));
    AppendVarint(steps_, copy.end - copy.begin);
    AppendVarint(steps_, copy.distance);
    unpacked = copy.end;
    if (copy.end - copy.begin >= kLongCopy) sample_.long_copy_bytes += copy.end - copy.begin;
  }
  if (unpacked == piece.size()) return;
  AppendSized(steps_, piece.substr(unpacked));
  AppendVarint(steps_, 0);
}

// Notes the anchor. If it was seen before, gives all around it that is the same as it was there.
WalPacker::Copy WalPacker::CopyAround(std::string_view piece, size_t anchor, size_t unpacked) {
  const uint64_t hash = HashOfAnchor(piece, anchor);
  const uint64_t position = piece_start_ + anchor;
  const Sighting now{static_cast<uint32_t>(position), static_cast<uint32_t>(hash >> 15)};
  const size_t half = (hash & kRareAnchorMask) == 0 ? sightings_.size() / 2 : 0;
  const Sighting last = std::exchange(sightings_[half + (hash >> (64 - kSightingBits))], now);
  if (last.tag != now.tag) return {};

  // The piece has overwritten the oldest bytes of the ring.
  const uint64_t piece_end = piece_start_ + piece.size();
  const uint64_t oldest = std::max(file_start_, piece_end - std::min<uint64_t>(piece_end, window_));
  const uint32_t distance = now.position - last.position;
  if (distance == 0 || distance > position - oldest) return {};

  const std::string_view ring = ring_;
  const size_t source = (position - distance) % window_;
  const size_t most_before = std::min({anchor - unpacked, source, position - distance - oldest});
  const size_t before = CommonSuffix(ring.substr(source - most_before, most_before),
                                     piece.substr(anchor - most_before, most_before));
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
