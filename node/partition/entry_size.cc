#include "node/partition/entry_size.h"

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/limits.h"
#include "node/replica/leadership.h"

namespace roundel::node {
namespace {

// An index entry's old and new keys, in which every byte may be escaped, and the rows' own framing.
constexpr size_t kRowOverheadBytes = 32 << 10;
constexpr size_t kLargestRowBytes = item::kMaxEncodedItemBytes + kRowOverheadBytes;
// The item and its undo row, its index entries, two images each in the stream and in the retry
// record, and one for each backup that is being taken.
constexpr size_t kMostRowsOfWrite = 2 + cluster::kMaxLocalIndexes + cluster::kMaxGlobalIndexes +
                                    cluster::kMaxVectorIndexes + 2 + 2 + cluster::kMaxCaptures;
// Only the old key is extra here. The new one's attributes take their size once in the item and at
// most twice in the key, which is the three times that an item's encoding is allowed.
static_assert(kFullEntryBytes +
                  (kMostRowsOfWrite * (item::kMaxEncodedItemBytes + (kRowOverheadBytes / 2))) <=
              kMaxEntryBytes);

constexpr size_t kPortableWriteBytes =
    net::kPortableFrameBytes - kFrameMarginBytes - kFullEntryBytes;

size_t MostBytesOf(const Effect& effect, const wire::Reply& reply) {
  size_t bytes = kRowOverheadBytes + reply.ByteSizeLong();
  if (effect.next) bytes += effect.next->item().size();
  if (effect.record) bytes += effect.record->ByteSizeLong();
  for (const Effect::OnIndex& change : effect.indexes) {
    bytes += kRowOverheadBytes + (change.next ? change.next->content.item().size() : 0);
  }
  return bytes + (effect.table->entry.captures().size() * kLargestRowBytes);
}

}  // namespace

absl::Status CheckEntrySize(const Effect& effect, const wire::Reply& reply,
                            const cluster::Catalog& catalog) {
  if (catalog.level() > 1 || MostBytesOf(effect, reply) <= kPortableWriteBytes) {
    return absl::OkStatus();
  }
  return Invalid(
      "The item, with its index entries and its stream record, takes over {} MB as it is stored. "
      "That needs `roundel upgrade finish`",
      kPortableWriteBytes >> 20);
}

}  // namespace roundel::node
