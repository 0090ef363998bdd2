#include "backup/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "backup/manifest.h"
#include "base/status.h"
#include "base/terminal.h"
#include "transfer/remote.h"

namespace roundel::backup {
namespace {

// Of a table. Beyond that they grow instead.
constexpr uint64_t kMostSegments = 4096;
// Changes are mostly a small part of a table, and each segment is an object even if it has none.
constexpr uint64_t kSegmentsPerSegmentOfChanges = 16;
// A time that is this close to the start of a window would leave it before it had been read.
constexpr Duration kWindowMargin = 1s;
constexpr int kMostLooksAtClock = 100;

// Whether ReadTableAt can read `then`, as it is `now`, at this time. Another cluster has other
// tables under the same ids.
bool CanBeReadAt(int64_t time, const v1::TableDescription& then, const v1::TableDescription& now) {
  const v1::RecoveryWindow& window = now.recovery_window();
  const int64_t period = int64_t{now.recovery_period_seconds()} * 1'000'000;
  return now.has_recovery_window() && then.table_id() == now.table_id() &&
         then.created_unix_millis() == now.created_unix_millis() &&
         then.recovery_window().history_id() == window.history_id() &&
         time >= window.earliest_unix_micros() &&
         time >= window.latest_unix_micros() - period + kWindowMargin / 1us;
}

// The cluster's time, once that is later than the backup `after`, if it soon is.
absl::StatusOr<int64_t> ClusterTimeAfter(client::Client& client, const std::string& table,
                                         const std::string& after) {
  v1::DescribeContinuousBackupsRequest request;
  request.set_table_name(table);
  for (int looks = 1;; ++looks) {
    ASSIGN_OR_RETURN(const auto response,
                     transfer::Explain(client.DescribeContinuousBackups(request)));
    if (!response.has_window()) {
      return absl::AbortedError(fmt::format("the recovery of {} has just been turned off", table));
    }
    const int64_t time = response.window().latest_unix_micros();
    if (BackupNameAt(time) > after || looks == kMostLooksAtClock) return time;
    std::this_thread::sleep_for(20ms);
  }
}

// The newest finished backup, if its chain is whole, has the same key and has room for another at
// this time.
absl::StatusOr<std::optional<v1::BackupManifest>> BackupToFollow(
    transfer::Storage& destination, const std::vector<std::string>& earlier, int64_t time,
    const BackupOptions& options) {
  ASSIGN_OR_RETURN(BackupSummary link, InspectLastFinished(destination, earlier));
  if (link.encryption_key != (options.key ? options.key->fingerprint() : "")) return std::nullopt;
  const std::string newest = link.name;
  for (int length = 1; link.state == BackupSummary::State::kGood; ++length) {
    if (length == kMostBackupsInChain ||
        time - link.time_unix_micros > options.longest_chain / 1us) {
      break;
    }
    if (link.follows.empty()) {
      ASSIGN_OR_RETURN(v1::BackupManifest manifest, ReadManifest(destination, newest));
      return manifest;
    }
    ASSIGN_OR_RETURN(link, InspectBackup(destination, std::string(link.follows)));
  }
  return std::nullopt;
}

template <typename Tables>
std::map<std::string, const v1::TableDescription*> ByName(const Tables& tables) {
  std::map<std::string, const v1::TableDescription*> named;
  for (const v1::TableDescription& table : tables) named[table.table_name()] = &table;
  return named;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> AllTableNames(client::Client& client) {
  std::vector<std::string> names;
  v1::ListTablesRequest list;
  do {
    ASSIGN_OR_RETURN(const v1::ListTablesResponse page, transfer::Explain(client.ListTables(list)));
    names.insert(names.end(), page.table_names().begin(), page.table_names().end());
    list.set_exclusive_start_table_name(page.last_evaluated_table_name());
  } while (!list.exclusive_start_table_name().empty());
  return names;
}

absl::StatusOr<std::vector<v1::TableDescription>> DescribeTables(
    client::Client& client, const std::vector<std::string>& names) {
  const bool all = names.empty();
  std::vector<std::string> wanted = names;
  if (all) {
    ASSIGN_OR_RETURN(wanted, AllTableNames(client));
  }
  std::set<std::string> seen;
  std::vector<v1::TableDescription> tables;
  for (const std::string& name : wanted) {
    if (!seen.insert(name).second) return Invalid("the table {} is named twice", name);
    v1::DescribeTableRequest request;
    request.set_table_name(name);
    absl::StatusOr<v1::DescribeTableResponse> found = client.DescribeTable(request);
    if (all && absl::IsNotFound(found.status())) continue;
    RETURN_IF_ERROR(transfer::Explain(found.status()));
    if (found->table().status() == v1::TABLE_STATUS_ACTIVE) {
      tables.push_back(std::move(*found->mutable_table()));
    } else if (all) {
      PrintNote(fmt::format("{} is left out: it is being restored or deleted", name));
    } else {
      return absl::FailedPreconditionError(fmt::format("{} is being restored or deleted", name));
    }
  }
  if (tables.empty()) return absl::NotFoundError("there are no tables to back up");
  return tables;
}

absl::StatusOr<std::optional<v1::BackupManifest>> PlanAtOneTime(
    client::Client& client, std::vector<v1::TableDescription> tables,
    transfer::Storage& destination, const std::vector<std::string>& earlier,
    const BackupOptions& options) {
  if (!std::ranges::all_of(tables, &v1::TableDescription::has_recovery_window)) return std::nullopt;
  ASSIGN_OR_RETURN(const int64_t time, ClusterTimeAfter(client, tables.front().table_name(),
                                                        earlier.empty() ? "" : earlier.back()));
  std::optional<v1::BackupManifest> base;
  if (options.incremental) {
    ASSIGN_OR_RETURN(base, BackupToFollow(destination, earlier, time, options));
  }
  std::map<std::string, const v1::TableDescription*> in_base;
  if (base && base->time_unix_micros() != 0) in_base = ByName(base->tables());

  v1::BackupManifest plan;
  plan.set_time_unix_micros(time);
  plan.set_created_unix_millis(time / 1000);
  for (v1::TableDescription& table : tables) {
    v1::BackupContents& contents = *plan.add_contents();
    uint64_t segments = table.size_bytes() / std::max<uint64_t>(options.segment_bytes, 1);
    const auto before = in_base.find(table.table_name());
    if (before != in_base.end() && CanBeReadAt(base->time_unix_micros(), *before->second, table)) {
      contents.set_since_unix_micros(base->time_unix_micros());
      plan.set_follows(BackupNameAt(base->time_unix_micros()));
      segments /= kSegmentsPerSegmentOfChanges;
    }
    for (uint64_t i = 0; i < std::min(segments + 1, kMostSegments); ++i) contents.add_objects();
    *plan.add_tables() = std::move(table);
  }
  return plan;
}

absl::StatusOr<bool> CanResume(const v1::BackupManifest& plan,
                               const std::vector<v1::TableDescription>& tables,
                               transfer::Storage& destination) {
  if (plan.time_unix_micros() == 0 || plan.tables_size() != std::ssize(tables)) return false;
  const auto now = ByName(tables);
  for (int i = 0; i < plan.tables_size(); ++i) {
    const int64_t since = plan.contents(i).since_unix_micros();
    const auto found = now.find(plan.tables(i).table_name());
    if (found == now.end() || !CanBeReadAt(since != 0 ? since : plan.time_unix_micros(),
                                           plan.tables(i), *found->second)) {
      return false;
    }
  }
  if (plan.follows().empty()) return true;
  ASSIGN_OR_RETURN(const BackupSummary base, InspectBackup(destination, plan.follows()));
  return base.state == BackupSummary::State::kGood;
}

}  // namespace roundel::backup
