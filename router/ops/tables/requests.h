// The requests and responses of the operations on tables. Both doors build a table as the catalog
// keeps it, a wire::Table, and describe it from that.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/id.h"
#include "roundel/v1/table.pb.h"
#include "roundel/wire/request.pb.h"

namespace roundel::router {

inline constexpr int64_t kMaxTablesListed = 100;
inline constexpr size_t kMaxTimeToLiveAttributeLength = 255;

using TableChange = wire::CatalogChange::AlterTable;
using RateChange = wire::CatalogChange::Rates;

// What the partitions hold of a table or an index.
struct Size {
  uint64_t item_count = 0;
  uint64_t bytes = 0;
  // From 0 to 1, for an index that is being created.
  double backfilled = 0;
};

struct TableDescription {
  // Takes the table's entry or an index's. Only DescribeTable measures.
  Size SizeOf(const auto& part) const {
    const auto found = sizes.find(part.id());
    return found != sizes.end() ? found->second : Size();
  }

  // Its `decreases` are today's.
  wire::Table entry;
  ClusterId cluster;
  // For its recovery window.
  int64_t now_unix_micros = 0;
  std::map<uint64_t, Size> sizes;
};

struct CreateTableRequest {
  // The catalog adds the ids and times.
  wire::Table table;
  std::string request_id;
};

// All of it is done, or none.
struct UpdateTableRequest {
  TableChange change;
  std::string request_id;
};

using DeleteTableRequest = v1::DeleteTableRequest;

using CreateTableResponse = TableDescription;
using UpdateTableResponse = TableDescription;
using DeleteTableResponse = TableDescription;

struct DescribeTableRequest {
  // Each costs more than the one before, and includes it.
  enum class Detail : uint8_t { kEntry, kSizes, kUsage };

  std::string table_name;
  Detail detail = Detail::kUsage;
};

struct DescribeTableResponse {
  TableDescription table;
  v1::TableUsage usage;
  // Of each global index, by name.
  std::map<std::string, v1::TableUsage> index_usage;
};

// Sets a table's or a change's tags, in the order that the catalog keeps.
inline void AddTags(const std::map<std::string, std::string>& tags,
                    google::protobuf::RepeatedPtrField<wire::Tag>& out) {
  for (const auto& [key, value] : tags) {
    wire::Tag& tag = *out.Add();
    tag.set_key(key);
    tag.set_value(value);
  }
}

// Null if it has none, or only one that is being deleted.
inline const wire::Stream* LatestStreamOf(const wire::Table& table) {
  const auto& streams = table.streams();
  if (streams.empty() || streams.rbegin()->state() == wire::Stream::DELETING) return nullptr;
  return &*streams.rbegin();
}

}  // namespace roundel::router
