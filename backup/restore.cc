#include "backup/restore.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "backup/record_file.h"
#include "base/check.h"
#include "base/interruption.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/terminal.h"
#include "transfer/remote.h"
#include "transfer/worker_group.h"

namespace roundel::backup {
namespace {

// As CreateTableRequest.loader.
constexpr const char* kRestoreLoader = "roundel restore";
constexpr uint32_t kLevelWithLoaders = 2;
constexpr uint64_t kLoadingThreads = 16;
constexpr int kItemsPerLoad = 25;
constexpr size_t kBytesPerLoad = 256 << 10;

// Shares one object's records among threads, until it ends or one of them fails.
class ObjectLoad {
 public:
  ObjectLoad(client::Client& client, const v1::TableDescription& table, uint64_t loading_id,
             const ChainObject& object, RecordReader& reader, Progress& progress)
      : client_(client),
        table_(table),
        loading_id_(loading_id),
        object_(object),
        progress_(progress),
        reader_(reader) {}

  absl::Status Run() {
    const auto work = [this](size_t /*member*/, const std::stop_token& stop) -> absl::Status {
      while (!stop.stop_requested()) {
        ASSIGN_OR_RETURN(v1::BatchWriteItemRequest batch, NextBatch());
        if (batch.writes().empty()) break;
        RETURN_IF_ERROR(Write(std::move(batch)));
      }
      return absl::OkStatus();
    };
    const uint64_t threads =
        std::min(kLoadingThreads, object_.listed.records() / kItemsPerLoad + 1);
    RETURN_IF_ERROR(transfer::WorkerGroup(threads, work).Join());
    return reader_.CheckAgainst(object_.listed);  // It may have changed since it was checked.
  }

 private:
  // Empty if there is no more to do.
  absl::StatusOr<v1::BatchWriteItemRequest> NextBatch() {
    RETURN_IF_ERROR(InterruptionStatus());
    const std::lock_guard lock(mutex_);
    v1::BatchWriteItemRequest batch;
    std::set<std::pair<std::string, std::string>> keys;
    for (size_t bytes = 0; batch.writes_size() < kItemsPerLoad && bytes < kBytesPerLoad;) {
      v1::WriteRequest write;
      if (more_.value_or(false)) more_ = reader_.Next(write);
      RETURN_IF_ERROR(more_.status());
      if (!*more_) break;
      progress_.Advance(1, 1);
      // A split can make the cluster give a change twice, and a batch may name a key only once.
      if (object_.changes && !keys.insert(KeyOf(write)).second) continue;
      bytes += write.ByteSizeLong();
      write.set_table_name(table_.table_name());
      *batch.add_writes() = std::move(write);
    }
    return batch;
  }

  std::pair<std::string, std::string> KeyOf(const v1::WriteRequest& write) const {
    const auto& attributes =
        (write.has_put_item() ? write.put_item() : write.delete_key()).attributes();
    const auto value_of = [&](const v1::KeyAttribute& key) {
      const auto found = attributes.find(key.name());
      return found == attributes.end() ? "" : found->second.SerializeAsString();
    };
    return {value_of(table_.partition_key()), value_of(table_.sort_key())};
  }

  // A batch that makes no headway at all is an error, so this ends.
  absl::Status Write(v1::BatchWriteItemRequest batch) {
    while (!batch.writes().empty()) {
      batch.set_loading_table_id(loading_id_);
      ASSIGN_OR_RETURN(auto response, transfer::Explain(client_.BatchWriteItem(std::move(batch))));
      std::this_thread::sleep_for(std::chrono::milliseconds(response.retry_after_millis()));
      batch = {};
      batch.mutable_writes()->Swap(response.mutable_unprocessed());
    }
    return absl::OkStatus();
  }

  client::Client& client_;
  const v1::TableDescription& table_;
  const uint64_t loading_id_;
  const ChainObject& object_;
  Progress& progress_;
  std::mutex mutex_;
  RecordReader& reader_;              // Guarded by mutex_.
  absl::StatusOr<bool> more_ = true;  // Guarded by mutex_.
};

absl::StatusOr<std::optional<v1::TableDescription>> TableNamed(client::Client& client,
                                                               const std::string& name) {
  v1::DescribeTableRequest request;
  request.set_table_name(name);
  const absl::StatusOr<v1::DescribeTableResponse> found = client.DescribeTable(request);
  if (absl::IsNotFound(found.status())) return std::nullopt;
  RETURN_IF_ERROR(transfer::Explain(found.status()));
  return found->table();
}

absl::Status DeleteTableNamed(client::Client& client, const std::string& name) {
  v1::DeleteTableRequest request;
  request.set_table_name(name);
  const absl::Status status = client.DeleteTable(request).status();
  return absl::IsNotFound(status) ? absl::OkStatus() : transfer::Explain(status);
}

// The request for a table without what would hinder or notice the load: rates, global indexes, a
// stream, expiry, recovery and deletion protection. An item may even be one that its global indexes
// would now refuse.
v1::CreateTableRequest BareTableRequest(const v1::TableDescription& table) {
  v1::TableDescription bare = table;
  bare.clear_throughput();
  bare.clear_indexes();
  bare.clear_deletion_protection();
  bare.clear_recovery_period_seconds();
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
  return request;
}

v1::UpdateAutoScalingRequest ScalingRequestOf(const v1::TableDescription& table) {
  v1::UpdateAutoScalingRequest request;
  request.set_table_name(table.table_name());
  for (const v1::ScalingTarget& target : table.scaling_targets()) {
    v1::ScalingChange& change = *request.add_changes();
    change.set_index_name(target.index_name());
    change.set_kind(target.kind());
    change.set_min_units(target.min_units());
    change.set_max_units(target.max_units());
    if (target.has_policy()) *change.mutable_policy() = target.policy();
    change.set_scale_in_suspended(target.scale_in_suspended());
    change.set_scale_out_suspended(target.scale_out_suspended());
    change.set_schedule_suspended(target.schedule_suspended());
    change.set_role_arn(target.role_arn());
    *change.mutable_add_tags() = target.tags();
  }
  return request;
}

class RestoreRun {
 public:
  RestoreRun(client::Client& client, transfer::Storage& destination, bool hidden)
      : client_(client), destination_(destination), hidden_(hidden) {}

  absl::Status Run(const std::vector<SavedTable>& tables) {
    for (const SavedTable& table : tables) RETURN_IF_ERROR(Create(table.description));
    {
      const RecordCounts counts = CountRecords(tables);
      Progress progress("restoring", counts.items + counts.changes);
      for (const SavedTable& table : tables) {
        RETURN_IF_ERROR(Load(table, progress));
        RETURN_IF_ERROR(AddRatesAndIndexes(table.description));
      }
    }
    const Progress waiting("filling indexes", 0);
    for (const SavedTable& table : tables) RETURN_IF_ERROR(AwaitIndexes(table.description));
    for (const SavedTable& table : tables) RETURN_IF_ERROR(Finish(table.description));
    return absl::OkStatus();
  }

  // So that half a table is not taken for a whole one.
  void DeleteUnfinished() {
    for (const auto& [name, id] : unfinished_) {
      const auto found = TableNamed(client_, name);
      absl::Status status = found.status();
      // Another restore may have replaced it, or the request that finished it lost its answer.
      if (status.ok() && *found && (*found)->table_id() == id &&
          (!hidden_ || !(*found)->loader().empty())) {
        status = DeleteTableNamed(client_, name);
      }
      if (status.ok()) continue;
      PrintNote(fmt::format("the table {} is unfinished, and could not be deleted: {}", name,
                            MessageOf(status)));
    }
  }

 private:
  uint64_t LoadingIdOf(const v1::TableDescription& table) const {
    return hidden_ ? unfinished_.at(table.table_name()) : 0;
  }

  v1::UpdateTableRequest UpdateOf(const v1::TableDescription& table) const {
    v1::UpdateTableRequest request;
    request.set_table_name(table.table_name());
    request.set_loading_table_id(LoadingIdOf(table));
    return request;
  }

  absl::Status Create(const v1::TableDescription& table) {
    RETURN_IF_ERROR(InterruptionStatus());
    ASSIGN_OR_RETURN(const auto left, TableNamed(client_, table.table_name()));
    if (left && left->loader() == kRestoreLoader) {
      PrintNote(fmt::format("replacing {}, which a restore left unfinished", table.table_name()));
      RETURN_IF_ERROR(DeleteTableNamed(client_, table.table_name()));
    }
    v1::CreateTableRequest request = BareTableRequest(table);
    request.set_loader(hidden_ ? kRestoreLoader : "");
    ASSIGN_OR_RETURN(const auto made, transfer::Explain(client_.CreateTable(request)));
    unfinished_[table.table_name()] = made.table().table_id();
    return absl::OkStatus();
  }

  absl::Status Load(const SavedTable& table, Progress& progress) {
    for (const ChainObject& object : table.objects) {
      if (object.listed.records() == 0) continue;
      ASSIGN_OR_RETURN(const auto reader,
                       RecordReader::Open(destination_, object.name, object.changes, object.key));
      ObjectLoad load(client_, table.description, LoadingIdOf(table.description), object, *reader,
                      progress);
      RETURN_IF_ERROR(load.Run());
    }
    return absl::OkStatus();
  }

  // The global indexes then fill by themselves.
  absl::Status AddRatesAndIndexes(const v1::TableDescription& table) {
    v1::UpdateTableRequest request = UpdateOf(table);
    *request.mutable_throughput() = table.throughput();
    for (const v1::IndexDescription& each : table.indexes()) {
      if (each.index().kind() != v1::INDEX_KIND_LOCAL &&
          each.status() != v1::INDEX_STATUS_DELETING) {
        *request.add_add_indexes() = each.index();
      }
    }
    return transfer::Explain(client_.UpdateTable(request).status());
  }

  absl::Status AwaitIndexes(const v1::TableDescription& table) {
    const auto filling = [](const v1::IndexDescription& index) {
      return index.status() == v1::INDEX_STATUS_CREATING;
    };
    for (;; std::this_thread::sleep_for(100ms)) {
      RETURN_IF_ERROR(InterruptionStatus());
      ASSIGN_OR_RETURN(const auto now, TableNamed(client_, table.table_name()));
      if (!now || now->table_id() != unfinished_.at(table.table_name())) {
        return absl::AbortedError(fmt::format("{} was deleted meanwhile", table.table_name()));
      }
      if (std::ranges::none_of(now->indexes(), filling)) return absl::OkStatus();
    }
  }

  absl::Status Finish(const v1::TableDescription& table) {
    v1::UpdateTableRequest request = UpdateOf(table);
    request.set_deletion_protection(table.deletion_protection());
    const v1::StreamStatus stream = table.latest_stream().status();
    if (stream == v1::STREAM_STATUS_ENABLED || stream == v1::STREAM_STATUS_ENABLING) {
      request.set_enable_stream(table.latest_stream().view());
    }
    if (hidden_) {
      v1::UpdateTableRequest::FinishLoading& last = *request.mutable_finish_loading();
      last.set_time_to_live_attribute(table.time_to_live_attribute());
      if (table.recovery_period_seconds() != 0) {
        last.set_recovery_period_seconds(table.recovery_period_seconds());
      }
    } else {
      RETURN_IF_ERROR(AddLastSettingsAtLevel1(table));
    }
    RETURN_IF_ERROR(transfer::Explain(client_.UpdateTable(request).status()));
    unfinished_.erase(table.table_name());
    if (!hidden_ && (!table.scaling_targets().empty() || !table.contributor_insights().empty())) {
      PrintNote(fmt::format("{} gets no auto scaling or Insights before `roundel upgrade finish`",
                            table.table_name()));
      return absl::OkStatus();
    }
    const absl::Status status = AddScalingAndInsights(table);
    return status.ok()
               ? status
               : WithContext(status,
                             table.table_name() +
                                 " is restored, but may lack its auto scaling and Insights");
  }

  absl::Status AddScalingAndInsights(const v1::TableDescription& table) {
    // No target can be made while a table is on demand.
    if (table.throughput().billing_mode() == v1::BILLING_MODE_PROVISIONED &&
        !table.scaling_targets().empty()) {
      RETURN_IF_ERROR(
          transfer::Explain(client_.UpdateAutoScaling(ScalingRequestOf(table)).status()));
    }
    for (const v1::ContributorInsights& insights : table.contributor_insights()) {
      v1::UpdateContributorInsightsRequest request;
      request.set_table_name(table.table_name());
      request.set_index_name(insights.index_name());
      request.set_mode(insights.mode());
      RETURN_IF_ERROR(transfer::Explain(client_.UpdateContributorInsights(request).status()));
    }
    return absl::OkStatus();
  }

  absl::Status AddLastSettingsAtLevel1(const v1::TableDescription& table) {
    if (table.recovery_period_seconds() != 0) {
      PrintNote(fmt::format("{} gets no point-in-time recovery before `roundel upgrade finish`",
                            table.table_name()));
    }
    if (table.time_to_live_attribute().empty()) return absl::OkStatus();
    v1::UpdateTimeToLiveRequest request;
    request.set_table_name(table.table_name());
    request.mutable_time_to_live()->set_enabled(true);
    request.mutable_time_to_live()->set_attribute_name(table.time_to_live_attribute());
    return transfer::Explain(client_.UpdateTimeToLive(request).status());
  }

  client::Client& client_;
  transfer::Storage& destination_;
  // Whether the tables have a loader, and so serve nobody else.
  const bool hidden_;
  // The ids of the tables that have been made, by their names.
  std::map<std::string, uint64_t> unfinished_;
};

}  // namespace

absl::Status CheckNamesAreFree(client::Client& client, const std::vector<SavedTable>& tables) {
  for (const SavedTable& table : tables) {
    const std::string& name = table.description.table_name();
    ASSIGN_OR_RETURN(const auto found, TableNamed(client, name));
    if (!found || found->loader() == kRestoreLoader) continue;
    return Invalid("the table {} exists; delete it, or give the restored ones a --prefix", name);
  }
  return absl::OkStatus();
}

absl::Status RestoreTables(client::Client& client, transfer::Storage& destination,
                           const std::vector<SavedTable>& tables) {
  ASSIGN_OR_RETURN(const auto cluster, transfer::Explain(client.DescribeCluster()));
  const bool hidden = cluster.level() >= kLevelWithLoaders;
  if (!hidden) {
    PrintNote(
        "keep applications away until this ends: before `roundel upgrade finish`, tables serve "
        "while they load");
  }
  RestoreRun run(client, destination, hidden);
  absl::Status status = run.Run(tables);
  run.DeleteUnfinished();
  return status;
}

}  // namespace roundel::backup
