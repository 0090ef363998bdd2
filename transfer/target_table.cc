#include "transfer/target_table.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/terminal.h"
#include "item/codec.h"
#include "item/index.h"
#include "router/item_message.h"
#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

constexpr size_t kTargetBatchItems = 25;
constexpr size_t kTargetBatchBytes = size_t{256} << 10;

// Without its projection.
item::IndexSchema KeysOfIndex(const v1::Index& index) {
  item::IndexSchema schema;
  for (const auto& key : index.partition_key()) schema.partition.push_back(ToAttribute(key));
  for (const auto& key : index.sort_key()) schema.sort.push_back(ToAttribute(key));
  if (index.has_vector()) {
    schema.vector = item::VectorSchema{index.vector().attribute(), index.vector().dimensions()};
    for (const auto& key : index.vector().filters())
      schema.vector->filters.push_back(ToAttribute(key));
  }
  return schema;
}

bool FitsIndex(const item::Item& item, const v1::Index& index) {
  return item::ValidateIndexKeyOfItem(index.index_name(), KeysOfIndex(index), item).ok();
}

// An item has no line, so it is known by its key.
std::string PlaceOfItem(const item::Item& item, const item::KeySchema& schema) {
  item::Item key;
  for (const auto& [name, value] : item) {
    if (schema.Has(name)) key.Put(name, value);
  }
  v1::Item message;
  router::Fill(std::move(key), message);
  return "item " + ItemToJson(message);
}

}  // namespace

TargetTable::TargetTable(const TableOptions& options)
    : options_(options), table_(options), client_(options.remote.Connect()) {}

absl::Status TargetTable::Open(const v1::CreateTableRequest& design) {
  design_ = design;
  RETURN_IF_ERROR(table_.Open(design));
  RETURN_IF_ERROR(table_.Create());
  return Describe().status();
}

absl::StatusOr<v1::TableDescription> TargetTable::Describe() {
  v1::DescribeTableRequest request;
  request.set_table_name(options_.name);
  ASSIGN_OR_RETURN(const auto response, Explain(client_.DescribeTable(request)));
  const v1::TableDescription& table = response.table();
  // Another cluster gives out the same ids.
  const std::string identity = fmt::format("{} {}", table.table_id(), table.created_unix_millis());
  if (identity_.empty()) identity_ = identity;
  if (identity == identity_) return table;
  return absl::FailedPreconditionError(
      fmt::format("table {} was deleted and created again during the copy", options_.name));
}

absl::StatusOr<bool> TargetTable::IsEmpty() {
  v1::ScanRequest request;
  request.set_table_name(options_.name);
  request.set_consistent_read(true);
  request.set_limit(1);
  bool empty = true;
  RETURN_IF_ERROR(Explain(client_.ScanPages(request, [&empty](const v1::ScanResponse& page) {
    empty = page.items().empty();
    return empty;
  })));
  return empty;
}

absl::Status TargetTable::Put(std::span<const item::Item> items, Checkpoint& checkpoint,
                              const Refused& refused, const std::stop_token& stop) {
  while (!items.empty()) {
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    std::vector<std::string> batch;
    const size_t most = std::min(items.size(), kTargetBatchItems);
    for (size_t bytes = 0; batch.size() < most && bytes < kTargetBatchBytes;) {
      bytes += batch.emplace_back(item::EncodeItem(items[batch.size()])).size();
    }
    const absl::Status status = table_.Put(batch, stop);
    if (!absl::IsInvalidArgument(status)) RETURN_IF_ERROR(status);
    // The refusal does not say which item it is for.
    for (size_t i = 0; !status.ok() && i < batch.size(); ++i) {
      absl::Status alone = table_.Put({&batch[i], 1}, stop);
      if (absl::IsInvalidArgument(alone)) alone = PutUnfit(items[i], checkpoint, stop);
      if (absl::IsInvalidArgument(alone)) {
        alone = refused(WithContext(alone, PlaceOfItem(items[i], key())));
      }
      RETURN_IF_ERROR(alone);
    }
    items = items.subspan(batch.size());
  }
  return absl::OkStatus();
}

absl::Status TargetTable::Erase(std::span<const item::Item> keys, const std::stop_token& stop) {
  for (size_t start = 0; start < keys.size(); start += kTargetBatchItems) {
    const size_t count = std::min(keys.size() - start, kTargetBatchItems);
    RETURN_IF_ERROR(table_.Erase(keys.subspan(start, count), stop));
  }
  return absl::OkStatus();
}

absl::Status TargetTable::PutUnfit(const item::Item& item, Checkpoint& checkpoint,
                                   const std::stop_token& stop) {
  // An item that was copied before needs no new backfill when its other attributes change.
  absl::Status status = table_.Amend(item, stop);
  if (!absl::IsInvalidArgument(status)) return status;
  ASSIGN_OR_RETURN(const bool removed, RemoveIndexesAgainst(item, checkpoint));
  const std::string encoded = item::EncodeItem(item);
  // A router may take a moment to hear of the removal.
  Backoff backoff({.timeout = options_.remote.timeout}, stop);
  do {
    status = table_.Put({&encoded, 1}, stop);
  } while (removed && absl::IsInvalidArgument(status) && backoff.Wait(Setback::kOutage));
  return status;
}

absl::StatusOr<bool> TargetTable::RemoveIndexesAgainst(const item::Item& item,
                                                       Checkpoint& checkpoint) {
  const std::lock_guard lock(indexes_mutex_);
  ASSIGN_OR_RETURN(const v1::TableDescription table, Describe());
  for (const v1::IndexDescription& each : table.indexes()) {
    const v1::Index& index = each.index();
    const std::string& name = index.index_name();
    if (index.kind() == v1::INDEX_KIND_LOCAL || each.status() == v1::INDEX_STATUS_DELETING ||
        FitsIndex(item, index)) {
      continue;
    }
    const auto is_same = [&](const v1::Index& other) {
      return other.index_name() == name && KeysOfIndex(other) == KeysOfIndex(index);
    };
    if (!checkpoint.state().began_empty || std::ranges::none_of(design_.indexes(), is_same)) {
      return Invalid(
          "it does not fit the index {}; remove that index from {}, copy again, and add it back",
          name, options_.name);
    }
    // Stored first, so that a kill cannot lose the index.
    RETURN_IF_ERROR(checkpoint.Change(
        [&](CopyState& state) { state.removed_indexes[name] = index.SerializeAsString(); }));
    v1::UpdateTableRequest request;
    request.set_table_name(options_.name);
    request.add_remove_indexes(name);
    RETURN_IF_ERROR(Explain(client_.UpdateTable(request).status()));
    PrintNote(fmt::format("some items do not fit the index {}, so it is built after them", name));
  }
  const CopyState state = checkpoint.state();
  return std::ranges::any_of(design_.indexes(), [&](const v1::Index& index) {
    return state.removed_indexes.contains(index.index_name()) && !FitsIndex(item, index);
  });
}

absl::StatusOr<bool> TargetTable::RestoreIndexes(Checkpoint& checkpoint) {
  ASSIGN_OR_RETURN(const v1::TableDescription table, Describe());
  const CopyState state = checkpoint.state();
  for (const auto& removed : state.removed_indexes) {
    const std::string& name = removed.first;
    const auto found = std::ranges::find_if(table.indexes(), [&](const v1::IndexDescription& each) {
      return each.index().index_name() == name;
    });
    if (found == table.indexes().end()) {
      v1::UpdateTableRequest request;
      request.set_table_name(options_.name);
      if (!request.add_add_indexes()->ParseFromString(removed.second)) {
        return absl::DataLossError("the copy's state has a damaged index");
      }
      RETURN_IF_ERROR(Explain(client_.UpdateTable(request).status()));
      PrintNote(fmt::format("building the index {}", name));
    } else if (found->status() != v1::INDEX_STATUS_DELETING) {
      RETURN_IF_ERROR(checkpoint.Change([&](CopyState& now) { now.removed_indexes.erase(name); }));
    }
  }
  const auto is_filling = [](const v1::IndexDescription& index) {
    return index.status() == v1::INDEX_STATUS_CREATING;
  };
  return !state.began_empty ||
         (state.removed_indexes.empty() && std::ranges::none_of(table.indexes(), is_filling));
}

}  // namespace roundel::transfer
