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

// A stream as one catalog knows it. The pointers are into that catalog.
struct Stream {
  TableId id() const { return {entry->id()}; }
  const std::string& table_name() const { return PublicNameOf(table->entry); }
  StreamSummary summary() const { return SummaryOf(table->entry, *entry); }
  ClusterId cluster() const { return {catalog->cluster().id()}; }

  cluster::CatalogPtr catalog;
  const cluster::Table* table = nullptr;
  const wire::Stream* entry = nullptr;
};

// None of these finds a stream that is being deleted.
std::vector<Stream> StreamsIn(const cluster::CatalogPtr& catalog);
// With `confirm`, its state is current. Without, the cached catalog does if it has the stream.
Answer<Stream> FindStream(Context context, StreamName name, bool confirm);
Answer<Stream> FindStream(Context context, TableId id);

std::string ShardIdOf(const Stream& stream, PartitionId partition);
absl::StatusOr<PartitionId> FindShard(const Stream& stream, std::string_view shard_id);

struct ShardRead {
  PartitionId partition;
  uint64_t position = 0;
  // With zero, the page only describes the shard.
  uint32_t limit = 0;
  bool eventual = false;
  // Wait a moment for a record if there is none.
  bool wait = false;
};

// Fails if records from the position on have been trimmed. `stream` must outlast the task.
Answer<wire::StreamPage> ReadShard(Context context, const Stream& stream, ShardRead read);
// Where to go on after a page that was read from `position` with a limit.
uint64_t PositionAfter(const wire::StreamPage& page, uint64_t position);
// Whether the shard has nothing after this page, and never will.
inline bool IsLast(const wire::StreamPage& page) { return page.closed() && !page.more(); }

absl::Status AppendRecords(const Stream& stream, PartitionId partition,
                           const wire::StreamPage& page, std::vector<StreamRecord>& records);

}  // namespace roundel::router
