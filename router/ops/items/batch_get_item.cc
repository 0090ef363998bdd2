#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "item/limits.h"
#include "router/ops/items/batch.h"
#include "router/ops/items/key_use.h"
#include "router/ops/items/read.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxBatchKeys = 100;
constexpr size_t kMaxBatchResponseBytes = size_t{16} << 20;

absl::Status ValidateTableKeys(const TableKeys& table) {
  RETURN_IF_ERROR(ValidateTableName(table.table_name));
  const std::string field = fmt::format("RequestItems.{}.member.Keys", table.table_name);
  Constraints constraints;
  if (table.keys.empty()) constraints.Add(field, "have length greater than or equal to 1");
  if (table.keys.size() > kMaxBatchKeys) {
    constraints.Add(field, fmt::format("have length less than or equal to {}", kMaxBatchKeys));
  }
  return constraints.status();
}

// Gives each table's options.
absl::StatusOr<std::vector<ReadOptions>> PrepareBatchGet(const BatchGetItemRequest& request) {
  if (request.tables.empty()) {
    return Invalid("The requestItems parameter is required for BatchGetItem");
  }
  std::vector<ReadOptions> all_options;
  absl::flat_hash_set<std::string_view> names;
  size_t keys = 0;
  for (const TableKeys& table : request.tables) {
    RETURN_IF_ERROR(ValidateTableKeys(table));
    if (!names.insert(table.table_name).second) {
      return Invalid("The table {} appears more than once in the request", table.table_name);
    }
    keys += table.keys.size();
    if (keys > kMaxBatchKeys) return Invalid("Too many items requested for the BatchGetItem call");
    ASSIGN_OR_RETURN(
        ReadOptions options,
        PrepareRead(table.consistent_read, table.projection_expression, table.names, table.trees));
    all_options.push_back(std::move(options));
  }
  return all_options;
}

// One attempt at a batch.
class BatchGet {
 public:
  BatchGet(const BatchGetItemRequest& request, const std::vector<ReadOptions>& options)
      : request_(request), options_(options) {}

  absl::Status Plan(const cluster::Catalog& catalog) {
    DistinctKeys distinct;
    for (const TableKeys& asked : request_.tables) {
      ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, asked.table_name));
      if (const auto& projection = options_[tables_.size()].projection) {
        RETURN_IF_ERROR(CheckKeyPaths(table, *projection));
      }
      for (const item::Item& key : asked.keys) {
        RETURN_IF_ERROR(item::ValidateKey(table.schema, key));
        reads_.push_back({tables_.size(), &key, item::EncodeKey(table.schema, key)});
        RETURN_IF_ERROR(distinct.Add(table, reads_.back().encoded_key));
      }
      tables_.emplace_back(table);
      response_.tables.push_back({.table_name = asked.table_name});
    }
    return absl::OkStatus();
  }

  // Reads in waves, each of as many keys as are sure to fit, so that no item is paid for and then
  // left out, and no more than a response's worth is ever held.
  Answer<BatchGetItemResponse> Execute(Context context) {
    std::span<Read> left = reads_;
    do {
      const size_t room = (kMaxBatchResponseBytes - bytes_) / item::kMaxItemBytes;
      if (room == 0 || text_.full()) break;
      const std::span<Read> wave = left.first(std::min(room, left.size()));
      co_await ReadWave(context, wave);
      left = left.subspan(wave.size());
    } while (!left.empty() && context.loop.Now() < context.deadline);

    CO_RETURN_IF_ERROR(tally_.status());
    for (const Read& read : left) LeaveUnprocessed(read);
    response_.retry_after = tally_.retry_after();
    response_.consumed = tally_.consumed();
    co_return std::move(response_);
  }

 private:
  struct Read {
    size_t table_index = 0;
    const item::Item* key = nullptr;
    std::string encoded_key;
  };

  Task<> ReadWave(Context context, std::span<Read> wave) {
    std::vector<Answer<GetItemResponse>> gets;
    gets.reserve(wave.size());
    for (Read& read : wave) {
      gets.push_back(ReadItem(ContextOfItem(context, &read - reads_.data()),
                              tables_[read.table_index], std::move(read.encoded_key),
                              options_[read.table_index]));
    }
    auto results = co_await WhenAll(std::move(gets));
    for (size_t i = 0; i < wave.size(); ++i) Record(wave[i], std::move(results[i]));
  }

  void Record(const Read& read, absl::StatusOr<GetItemResponse> result) {
    if (!result.ok()) {
      tally_.Failed(result.status());
      LeaveUnprocessed(read);
      return;
    }
    tally_.Processed(result->consumed);
    std::optional<item::EncodedItem>& item = result->item;
    if (!item) return;
    if (!text_.Takes(*item)) {
      LeaveUnprocessed(read);
      return;
    }
    bytes_ += options_[read.table_index].projection ? item::ItemSize(item->Decode())
                                                    : result->consumed.bytes;
    response_.tables[read.table_index].items.push_back(*std::move(item));
  }

  // Reads come here in the request's order, so those of one table are together.
  void LeaveUnprocessed(const Read& read) {
    const TableKeys& asked = request_.tables[read.table_index];
    std::vector<TableKeys>& unprocessed = response_.unprocessed;
    if (unprocessed.empty() || unprocessed.back().table_name != asked.table_name) {
      unprocessed.push_back(asked);
      unprocessed.back().keys.clear();
    }
    unprocessed.back().keys.push_back(*read.key);
  }

  const BatchGetItemRequest& request_;
  const std::vector<ReadOptions>& options_;
  std::vector<TableRef> tables_;
  std::vector<Read> reads_;
  BatchTally tally_;
  BatchGetItemResponse response_;
  size_t bytes_ = 0;
  AnswerText text_;
};

}  // namespace

Answer<BatchGetItemResponse> Run(Context context, BatchGetItemRequest request) {
  CO_ASSIGN_OR_RETURN(const std::vector<ReadOptions> options, PrepareBatchGet(request));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<BatchGetItemResponse> {
    BatchGet batch(request, options);
    CO_RETURN_IF_ERROR(batch.Plan(catalog));
    co_return co_await batch.Execute(context);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
