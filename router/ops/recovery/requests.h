// The requests and responses of point-in-time recovery. The fields mean what their namesakes in
// proto/roundel/v1/recovery.proto do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/recovery.h"
#include "item/encoded.h"
#include "item/value.h"
#include "roundel/v1/recovery.pb.h"
#include "router/ops/backups/requests.h"

namespace roundel::router {

inline constexpr int64_t kMaxTablesRewound = 100;

// Nothing unless the table's window is open. It has no size.
std::optional<v1::RecoveryWindow> RecoveryWindowOf(const wire::Table& entry, cluster::Stamp now);

struct RestoreTableToPointInTimeRequest {
  std::string source_table_name;
  std::optional<cluster::Stamp> time;
  RestoreTarget target;
  std::string request_id;
};

using RestoreTableToPointInTimeResponse = TableDescription;

struct RewindTablesRequest {
  std::vector<std::string> table_names;
  cluster::Stamp time = 0;
  std::optional<item::Value> partition_key;
  std::string request_id;
};

using RewindTablesResponse = std::vector<TableDescription>;

struct PreviewRewindRequest {
  std::string table_name;
  cluster::Stamp time = 0;
  std::optional<item::Value> partition_key;
  std::string position;
};

using PreviewRewindResponse = v1::PreviewRewindResponse;

struct ListItemVersionsRequest {
  std::string table_name;
  item::Item key;
  cluster::Stamp before = 0;
};

struct ListItemVersionsResponse {
  struct Version {
    std::optional<item::EncodedItem> item;
    cluster::Stamp since = 0;
  };
  std::vector<Version> versions;
  cluster::Stamp next_before = 0;
};

using ReadTableAtRequest = v1::ReadTableAtRequest;

struct ReadTableAtResponse {
  std::vector<item::EncodedItem> items;
  std::vector<item::EncodedItem> deleted_keys;
  std::string next_position;
};

}  // namespace roundel::router
