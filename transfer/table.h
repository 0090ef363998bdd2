#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "item/key.h"
#include "transfer/backoff.h"
#include "transfer/remote.h"

namespace roundel::transfer {

// What import, export and copy all take.
struct TableOptions {
  Backoff::Policy patience() const {
    return {.retry = !remote.no_retry, .timeout = remote.timeout};
  }

  std::string name;
  size_t parallel = 0;
  Remote remote;
  // As in BatchWriteItemRequest.
  uint64_t loading_table_id = 0;
};

item::KeyAttribute ToAttribute(const v1::KeyAttribute& key);

// The Roundel table that items move into or out of. Once it is open, any thread may use it.
class Table {
 public:
  using PageVisitor = std::function<absl::Status(std::vector<item::Item> items)>;

  explicit Table(const TableOptions& options);

  // Given a `design`, the table may be missing, and otherwise must have that key.
  absl::Status Open(std::optional<v1::CreateTableRequest> design = std::nullopt);
  // Makes the table if it is still missing. One thread calls it, before the first Put.
  absl::Status Create();

  const item::KeySchema& key() const { return key_; }
  // Those of the table, and then those of its indexes.
  const std::vector<item::KeyAttribute>& key_attributes() const { return key_attributes_; }
  uint64_t item_count() const { return item_count_; }

  // Writes up to 25 items with distinct keys, each in item::EncodeItem's form. Fails with
  // InvalidArgument if the table refuses one of them.
  absl::Status Put(std::span<const std::string> items, const std::stop_token& stop);
  // Deletes up to 25 items with distinct keys.
  absl::Status Erase(std::span<const item::Item> keys, const std::stop_token& stop);
  // Makes a stored item equal to `item` by updating the attributes that differ. Unlike a put, that
  // is allowed if both have the same value that does not fit an index. Fails with InvalidArgument
  // if there is no such item, or the table refuses the update.
  absl::Status Amend(const item::Item& item, const std::stop_token& stop);
  // Reads every item, and calls `visit` from several threads at once.
  absl::Status Scan(bool consistent, const PageVisitor& visit);

 private:
  absl::Status WriteBatch(v1::BatchWriteItemRequest request, const std::stop_token& stop);
  absl::Status ScanSegment(v1::ScanRequest request, const PageVisitor& visit,
                           const std::stop_token& stop);

  const TableOptions options_;
  // It never retries, as its patience with throttling would end at the timeout.
  client::Client client_;
  std::optional<v1::CreateTableRequest> missing_;
  item::KeySchema key_;
  std::vector<item::KeyAttribute> key_attributes_;
  uint64_t item_count_ = 0;
};

}  // namespace roundel::transfer
