#include <xxhash.h>

#include <utility>
#include <vector>

#include "base/bytes.h"
#include "item/validate.h"
#include "router/errors.h"
#include "router/ops/items/batch.h"
#include "router/ops/items/write.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxBatchWrites = 25;

struct PlannedWrite {
  const Table& table;
  wire::Write write;
  WriteOptions options;
};

absl::Status ValidateBatchWrite(const BatchWriteItemRequest& request) {
  if (request.writes.empty()) {
    return Invalid("The requestItems parameter is required for BatchWriteItem");
  }
  if (request.writes.size() > kMaxBatchWrites) {
    return Invalid("Too many items requested for the BatchWriteItem call: {} is more than {}",
                   request.writes.size(), kMaxBatchWrites);
  }
  RETURN_IF_ERROR(ValidateRequestId(request.request_id));
  for (const WriteRequest& write : request.writes) {
    RETURN_IF_ERROR(ValidateTableName(write.table_name));
    if (write.kind == WriteRequest::Kind::kPut) RETURN_IF_ERROR(item::ValidateItem(write.item));
  }
  return absl::OkStatus();
}

// It depends on the item and not on the write's place, so it holds when part of a batch is resent.
std::string IdOfWrite(std::string batch_id, const wire::Write& write) {
  if (!batch_id.empty()) {
    const std::string& key = write.key();
    AppendFixed64(batch_id, XXH3_64bits_withSeed(key.data(), key.size(), write.table()));
  }
  return batch_id;
}

item::Item KeyAttributesIn(const item::Item& item, const item::KeySchema& schema) {
  item::Item key;
  for (const auto& [name, value] : item) {
    if (schema.Has(name)) key.Put(name, value);
  }
  return key;
}

absl::StatusOr<wire::Write> MakeBatchWrite(const Table& table, const WriteRequest& write) {
  if (write.kind == WriteRequest::Kind::kDelete) return MakeDelete(table, write.item);
  const item::Item decoded = write.encoded ? write.encoded->Decode() : item::Item();
  const item::Item& item = write.encoded ? decoded : write.item;
  // Unlike PutItem, this does not say which key attribute is missing or of the wrong type.
  RETURN_IF_ERROR(item::ValidateKey(table.schema, KeyAttributesIn(item, table.schema)));
  return MakePut(table, item);
}

absl::StatusOr<std::vector<PlannedWrite>> PlanWrites(const cluster::Catalog& catalog,
                                                     const BatchWriteItemRequest& request) {
  std::vector<PlannedWrite> plan;
  DistinctKeys keys;
  for (const WriteRequest& asked : request.writes) {
    ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, asked.table_name));
    const bool from_loader = request.loading_table_id != 0;
    if (from_loader &&
        (table.entry.id() != request.loading_table_id || !cluster::IsBeingLoaded(table.entry))) {
      return ResourceNotFound();
    }
    ASSIGN_OR_RETURN(wire::Write write, MakeBatchWrite(table, asked));
    RETURN_IF_ERROR(keys.Add(table, write.key()));
    WriteOptions options{.request_id = IdOfWrite(request.request_id, write),
                         .from_loader = from_loader};
    plan.push_back({table, std::move(write), std::move(options)});
  }
  return plan;
}

Answer<BatchWriteItemResponse> WriteBatch(Context context, const cluster::Catalog& catalog,
                                          BatchWriteItemRequest& request) {
  CO_ASSIGN_OR_RETURN(std::vector<PlannedWrite> plan, PlanWrites(catalog, request));
  const std::optional<item::Condition> no_condition;
  std::vector<Answer<WriteResponse>> writes;
  writes.reserve(plan.size());
  for (auto& [table, write, options] : plan) {
    writes.push_back(SendWrite(ContextOfItem(context, writes.size()), table, std::move(write),
                               no_condition, options));
  }
  const auto results = co_await WhenAll(std::move(writes));

  BatchWriteItemResponse response;
  BatchTally tally;
  for (const auto& result : results) {
    if (result.ok()) {
      tally.Processed(result->consumed);
      AddCollection(result->collection, response.collections);
    } else {
      tally.Failed(result.status());
    }
  }
  CO_RETURN_IF_ERROR(tally.status());
  // Only now, since a batch that fails may be attempted again under a newer catalog.
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].ok()) response.unprocessed.push_back(std::move(request.writes[i]));
  }
  response.retry_after = tally.retry_after();
  response.consumed = tally.consumed();
  co_return response;
}

}  // namespace

Answer<BatchWriteItemResponse> Run(Context context, BatchWriteItemRequest request) {
  CO_RETURN_IF_ERROR(ValidateBatchWrite(request));
  const auto attempt = [&](const cluster::Catalog& catalog) {
    return WriteBatch(context, catalog, request);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
