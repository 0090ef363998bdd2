// How an operation finds a stream and reads its shards.
//
// A position in a shard is the least sequence number still wanted. Zero is the oldest record kept,
// whichever that is by the time of the read.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/catalog.h"
#include "router/ops/operations.h"

namespace roundel::router {

using cluster::Shard;
using cluster::ShardNumber;

// A stream as one catalog knows it. The pointers are into that catalog.
struct Stream {
  TableId id() const { return {entry->id()}; }
  const std::string& table_name() const { return PublicNameOf(table->entry); }
  StreamSummary summary() const { return SummaryOf(table->entry, *entry); }
  ClusterId cluster() const { return {catalog->cluster().id()}; }

  // Null unless the stream has that shard. It lacks those from before it began and after it ended.
  const Shard* FindShard(ShardNumber number) const;
  // Whether the stream goes on in the children of that shard.
  bool HasChildren(const Shard& shard) const { return FindShard(shard.children[0]) != nullptr; }
  // Parents come before their children.
  std::vector<const Shard*> shards() const;

  cluster::CatalogPtr catalog;
  const cluster::Table* table = nullptr;
  const wire::Stream* entry = nullptr;
};

// None of these finds a stream that is being deleted.
std::vector<Stream> StreamsIn(const cluster::CatalogPtr& catalog);
absl::StatusOr<Stream> StreamWithId(const cluster::CatalogPtr& catalog, TableId id);
// An empty label is the table's latest.
absl::StatusOr<Stream> StreamNamed(const cluster::CatalogPtr& catalog, const StreamName& name);
// With `confirm`, its state is current. Without, the cached catalog does if it has the stream.
Answer<Stream> FindStream(Context context, StreamName name, bool confirm);
// The cached catalog does if it has the stream and, unless that is zero, the shard.
Answer<Stream> FindStream(Context context, TableId id, ShardNumber shard = {});

// Waits until the catalog has the split that closed the shard, and so its children.
Answer<Stream> AwaitChildren(Context context, TableId stream, ShardNumber shard);

std::string ShardIdOf(const Stream& stream, ShardNumber shard);
// Nothing unless the text has the form of one of the stream's ids.
std::optional<ShardNumber> ShardNumberIn(const Stream& stream, std::string_view shard_id);
absl::Status ShardNotFound();

struct ShardRead {
  ShardNumber shard;
  uint64_t position = 0;
  // With zero, the page only describes the shard.
  uint32_t limit = 0;
  bool eventual = false;
  // Wait a moment for a record if there is none.
  bool wait = false;
  bool without_images = false;
};

// Fails if records from the position on have been trimmed. `stream` must have the shard, and
// outlast the task.
Answer<wire::StreamPage> ReadShard(Context context, const Stream& stream, ShardRead read);
// Where to go on after a page that was read from `position` with a limit.
uint64_t PositionAfter(const wire::StreamPage& page, uint64_t position);
// Whether the shard has nothing after this page, and never will.
inline bool IsLast(const wire::StreamPage& page) { return page.closed() && !page.more(); }

absl::Status AppendRecords(const Stream& stream, ShardNumber shard, const wire::StreamPage& page,
                           std::vector<StreamRecord>& records);

}  // namespace roundel::router
