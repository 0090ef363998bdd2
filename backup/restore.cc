#include "backup/restore.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/interruption.h"
#include "transfer/remote.h"

namespace roundel::backup {
namespace {

constexpr int kLoadingThreads = 16;
constexpr int kItemsPerLoad = 25;
constexpr size_t kBytesPerLoad = 256 << 10;

// Shares a file's items among threads, until it ends or one of them fails.
class TableLoad {
 public:
  TableLoad(client::Client& client, const std::string& table, ItemFileReader& items,
            Progress& progress)
      : client_(client), table_(table), progress_(progress), items_(items) {}

  absl::Status Run() {
    std::vector<std::jthread> threads;
    threads.reserve(kLoadingThreads);
    for (int i = 0; i < kLoadingThreads; ++i) threads.emplace_back([this] { Work(); });
    threads.clear();
    return status_;
  }

 private:
  void Work() {
    for (absl::Status written;;) {
      v1::BatchWriteItemRequest batch = NextBatch(written);
      const int count = batch.writes_size();
      if (count == 0) return;
      written = Write(std::move(batch));
      progress_.Advance(count, count);
    }
  }

  // Empty if there is no more to do.
  v1::BatchWriteItemRequest NextBatch(const absl::Status& written) {
    const std::lock_guard lock(mu_);
    status_.Update(written);
    status_.Update(InterruptionStatus());
    v1::BatchWriteItemRequest batch;
    for (size_t bytes = 0;
         status_.ok() && batch.writes_size() < kItemsPerLoad && bytes < kBytesPerLoad;) {
      v1::Item item;
      const absl::StatusOr<bool> more = items_.Next(item);
      status_.Update(more.status());
      if (!more.value_or(false)) break;
      bytes += item.ByteSizeLong();
      v1::WriteRequest& write = *batch.add_writes();
      write.set_table_name(table_);
      *write.mutable_put_item() = std::move(item);
    }
    return batch;
  }

  // A batch that makes no headway at all is an error, so this ends.
  absl::Status Write(v1::BatchWriteItemRequest batch) {
    while (!batch.writes().empty()) {
      ASSIGN_OR_RETURN(auto response, transfer::Explain(client_.BatchWriteItem(std::move(batch))));
      std::this_thread::sleep_for(std::chrono::milliseconds(response.retry_after_millis()));
      batch = {};
      batch.mutable_writes()->Swap(response.mutable_unprocessed());
    }
    return absl::OkStatus();
  }

  client::Client& client_;
  const std::string& table_;
  Progress& progress_;
  std::mutex mu_;
  ItemFileReader& items_;  // Guarded by mu_.
  absl::Status status_;    // Guarded by mu_.
};

}  // namespace

absl::Status CreateBareTable(client::Client& client, const v1::TableDescription& table) {
  v1::TableDescription bare = table;
  bare.clear_throughput();
  bare.clear_indexes();
  bare.clear_deletion_protection();
  // The request gets every other field that has the same name in both.
  namespace util = google::protobuf::util;
  util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  std::string json;
  v1::CreateTableRequest request;
  CHECK(util::MessageToJsonString(bare, &json).ok() &&
            util::JsonStringToMessage(json, &request, options).ok(),
        "a table's description and its request disagree on a field's type");
  for (const v1::IndexDescription& each : table.indexes()) {
    if (each.index().kind() == v1::INDEX_KIND_LOCAL) *request.add_indexes() = each.index();
  }
  return transfer::Explain(client.CreateTable(request).status());
}

absl::Status LoadItems(client::Client& client, const std::string& table, ItemFileReader& items,
                       Progress& progress) {
  return TableLoad(client, table, items, progress).Run();
}

absl::Status AddRatesAndIndexes(client::Client& client, const v1::TableDescription& table) {
  v1::UpdateTableRequest request;
  request.set_table_name(table.table_name());
  *request.mutable_throughput() = table.throughput();
  for (const v1::IndexDescription& each : table.indexes()) {
    if (each.index().kind() != v1::INDEX_KIND_LOCAL) *request.add_add_indexes() = each.index();
  }
  return transfer::Explain(client.UpdateTable(request).status());
}

absl::Status AwaitFilledIndexes(client::Client& client, const std::string& table) {
  v1::DescribeTableRequest request;
  request.set_table_name(table);
  const auto filling = [](const v1::IndexDescription& index) {
    return index.status() == v1::INDEX_STATUS_CREATING;
  };
  for (;; std::this_thread::sleep_for(100ms)) {
    RETURN_IF_ERROR(InterruptionStatus());
    ASSIGN_OR_RETURN(const auto response, transfer::Explain(client.DescribeTable(request)));
    if (std::ranges::none_of(response.table().indexes(), filling)) return absl::OkStatus();
  }
}

absl::Status AddLastSettings(client::Client& client, const v1::TableDescription& table) {
  if (table.has_latest_stream() || table.deletion_protection()) {
    v1::UpdateTableRequest request;
    request.set_table_name(table.table_name());
    if (table.has_latest_stream()) request.set_enable_stream(table.latest_stream().view());
    request.set_deletion_protection(table.deletion_protection());
    RETURN_IF_ERROR(transfer::Explain(client.UpdateTable(request).status()));
  }
  if (table.time_to_live_attribute().empty()) return absl::OkStatus();
  v1::UpdateTimeToLiveRequest request;
  request.set_table_name(table.table_name());
  request.mutable_time_to_live()->set_enabled(true);
  request.mutable_time_to_live()->set_attribute_name(table.time_to_live_attribute());
  return transfer::Explain(client.UpdateTimeToLive(request).status());
}

}  // namespace roundel::backup
