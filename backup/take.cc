#include "backup/take.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "backup/manifest.h"
#include "backup/plan.h"
#include "backup/record_file.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/terminal.h"
#include "transfer/remote.h"
#include "transfer/worker_group.h"

namespace roundel::backup {
namespace {

constexpr size_t kSegmentsAtOnce = 4;

struct Segment {
  int table = 0;
  int number = 0;
};

// One attempt at one backup.
class BackupRun {
 public:
  BackupRun(client::Client& client, transfer::Storage& destination, const BackupOptions& options,
            bool from_history)
      : client_(client),
        destination_(destination),
        options_(options),
        from_history_(from_history) {}

  absl::StatusOr<BackupSummary> Run() {
    absl::Status status = Take();
    DropSnapshots();
    if (status.ok()) {
      BackupSummary summary = SummaryOf(name_, manifest_);
      summary.resumed = resumed_;
      return summary;
    }
    // If this fails too, the backup stays unfinished until a retention clears it.
    if (begun_ && !options_.resume) DeleteBackup(destination_, name_).IgnoreError();
    return status;
  }

 private:
  absl::Status KeepGoing() const {
    return options_.keep_going ? options_.keep_going() : absl::OkStatus();
  }

  absl::Status Take() {
    ASSIGN_OR_RETURN(std::vector<std::string> earlier, EarlierBackups());
    if (!options_.key) RETURN_IF_ERROR(CheckNotEncrypted(earlier));
    ASSIGN_OR_RETURN(std::vector<v1::TableDescription> tables,
                     DescribeTables(client_, options_.tables));
    if (options_.resume) RETURN_IF_ERROR(Resume(tables, earlier));
    resumed_ = begun_;
    if (!begun_) RETURN_IF_ERROR(Begin(std::move(tables), earlier));
    RETURN_IF_ERROR(SaveSegments());
    return Finish();
  }

  absl::StatusOr<std::vector<std::string>> EarlierBackups() {
    ASSIGN_OR_RETURN(std::vector<std::string> names, BackupNamesIn(destination_));
    if (!names.empty() && !names.front().empty()) return names;
    ASSIGN_OR_RETURN(const auto entries,
                     destination_.List("", transfer::Storage::Depth::kChildren));
    if (entries.empty()) return names;
    return Invalid("{} is not empty; name a new place, or one with earlier backups of format 2",
                   destination_.Locate(""));
  }

  // A key that was forgotten once must not leave the items readable.
  absl::Status CheckNotEncrypted(const std::vector<std::string>& earlier) {
    ASSIGN_OR_RETURN(const BackupSummary newest, InspectLastFinished(destination_, earlier));
    if (newest.encryption_key.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("the backups in {} are encrypted; give --encryption-key, or name a new place",
                    destination_.Locate("")));
  }

  // Takes up the newest backup, or deletes it, if it is unfinished.
  absl::Status Resume(const std::vector<v1::TableDescription>& tables,
                      std::vector<std::string>& earlier) {
    if (earlier.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const BackupSummary newest, InspectBackup(destination_, earlier.back()));
    if (newest.state != BackupSummary::State::kUnfinished) return absl::OkStatus();
    encryption::Keys keys;
    if (options_.key) keys.push_back(*options_.key);
    absl::StatusOr<v1::BackupManifest> plan =
        ReadTrustedManifest(destination_, newest.name, keys, kUnfinishedName);
    if (plan.ok()) {
      ASSIGN_OR_RETURN(begun_, CanResume(*plan, tables, destination_));
    } else if (!absl::IsDataLoss(plan.status()) && !absl::IsNotFound(plan.status()) &&
               !(options_.key && absl::IsFailedPrecondition(plan.status()))) {
      return plan.status();
    }
    if (!begun_) {
      earlier.pop_back();
      return DeleteBackup(destination_, newest.name, options_.keep_going);
    }
    name_ = newest.name;
    manifest_ = *std::move(plan);
    ASSIGN_OR_RETURN(found_,
                     destination_.List(FolderOf(name_), transfer::Storage::Depth::kChildren));
    return absl::OkStatus();
  }

  absl::Status Begin(std::vector<v1::TableDescription> tables,
                     const std::vector<std::string>& earlier) {
    v1::CreateBackupRequest request;
    for (const v1::TableDescription& table : tables) request.add_table_names(table.table_name());
    std::optional<v1::BackupManifest> plan;
    if (from_history_) {
      ASSIGN_OR_RETURN(plan,
                       PlanAtOneTime(client_, std::move(tables), destination_, earlier, options_));
    }
    if (plan) {
      manifest_ = *std::move(plan);
    } else {
      RETURN_IF_ERROR(TakeSnapshots(std::move(request)));
    }
    name_ = BackupNameAt(TimeOf(manifest_));
    // A restore and a retention would take this backup for an old one.
    if (!earlier.empty() && name_ <= earlier.back()) {
      return absl::FailedPreconditionError(
          fmt::format("{} is from a later time than the cluster's clocks show; correct them, or "
                      "move that backup away",
                      destination_.Locate(earlier.back())));
    }
    RETURN_IF_ERROR(KeepGoing());
    begun_ = true;
    return destination_.WriteAll(FolderOf(name_) + kUnfinishedName,
                                 ManifestText(manifest_, options_.key));
  }

  // Temporary backups inside the cluster hold the tables still while they are read.
  absl::Status TakeSnapshots(v1::CreateBackupRequest request) {
    request.set_backup_name("roundel-backup");
    request.set_temporary(true);
    ASSIGN_OR_RETURN(const auto begun, transfer::Explain(client_.CreateBackup(request)));
    for (const v1::BackupDescription& snapshot : begun.backups()) {
      snapshots_.push_back(snapshot.backup_id());
    }
    const Progress waiting(options_.quiet ? "" : "taking a snapshot", 0);
    for (const std::string& id : snapshots_) {
      ASSIGN_OR_RETURN(const v1::BackupDescription snapshot, AwaitSnapshot(id));
      manifest_.set_created_unix_millis(snapshot.created_unix_millis());
      *manifest_.add_tables() = snapshot.table();
      manifest_.add_contents()->add_objects();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::BackupDescription> AwaitSnapshot(const std::string& id) {
    v1::DescribeBackupRequest request;
    request.set_backup_id(id);
    for (;; std::this_thread::sleep_for(100ms)) {
      RETURN_IF_ERROR(KeepGoing());
      ASSIGN_OR_RETURN(const auto response, transfer::Explain(client_.DescribeBackup(request)));
      if (response.backup().status() == v1::BACKUP_STATUS_AVAILABLE) return response.backup();
    }
  }

  void DropSnapshots() {
    for (const std::string& id : snapshots_) {
      v1::DeleteBackupRequest request;
      request.set_backup_id(id);
      const absl::Status status = transfer::Explain(client_.DeleteBackup(request).status());
      if (status.ok() || absl::IsNotFound(status)) continue;
      PrintNote(
          fmt::format("the cluster keeps its snapshot for up to 24 hours: {}", MessageOf(status)));
      return;
    }
  }

  absl::Status SaveSegments() {
    std::vector<Segment> segments;
    uint64_t items = 0;
    for (int table = 0; table < manifest_.tables_size(); ++table) {
      items += manifest_.tables(table).item_count();
      for (int i = 0; i < manifest_.contents(table).objects_size(); ++i) {
        segments.push_back({table, i});
      }
    }
    Progress progress(options_.quiet ? "" : "backing up", manifest_.follows().empty() ? items : 0);
    std::vector<v1::BackupObject> objects(segments.size());
    std::atomic<size_t> next = 0;
    const auto work = [&](size_t /*member*/, const std::stop_token& stop) -> absl::Status {
      for (size_t i = next++; i < segments.size() && !stop.stop_requested(); i = next++) {
        ASSIGN_OR_RETURN(std::optional<v1::BackupObject> object, Adopt(segments[i], progress));
        if (!object) {
          ASSIGN_OR_RETURN(object, Save(segments[i], stop, progress));
        }
        objects[i] = *std::move(object);
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(transfer::WorkerGroup(kSegmentsAtOnce, work).Join());
    for (size_t i = 0; i < segments.size(); ++i) {
      *manifest_.mutable_contents(segments[i].table)->mutable_objects(segments[i].number) =
          std::move(objects[i]);
    }
    return absl::OkStatus();
  }

  bool HoldsChanges(Segment segment) const {
    return manifest_.contents(segment.table).since_unix_micros() != 0;
  }

  // A table's own name can be too long for a file's, or differ from another's only in case.
  static std::string StemOf(Segment segment) {
    return fmt::format("{}-{}-", segment.table + 1, segment.number + 1);
  }

  // What an earlier attempt saved of the segment, if that is sound. An object is whole or absent.
  absl::StatusOr<std::optional<v1::BackupObject>> Adopt(Segment segment, Progress& progress) {
    const std::string folder = FolderOf(name_);
    const std::string stem = folder + StemOf(segment);
    const auto entry = std::ranges::lower_bound(found_, stem, {}, &transfer::ObjectEntry::name);
    if (entry == found_.end() || !entry->name.starts_with(stem)) return std::nullopt;
    ASSIGN_OR_RETURN(const auto reader, RecordReader::Open(destination_, entry->name,
                                                           HoldsChanges(segment), options_.key));
    RETURN_IF_ERROR(KeepGoing());
    v1::WriteRequest write;
    absl::StatusOr<bool> more = true;
    while (more.value_or(false)) more = reader->Next(write);
    if (absl::IsDataLoss(more.status())) return std::nullopt;
    RETURN_IF_ERROR(more.status());
    v1::BackupObject object = reader->Finish();
    if (object.size_bytes() == 0) return std::nullopt;  // Even no records take some bytes.
    object.set_name(entry->name.substr(folder.size()));
    progress.Advance(object.records(), object.records());
    return object;
  }

  absl::StatusOr<v1::BackupObject> Save(Segment segment, const std::stop_token& stop,
                                        Progress& progress) {
    // No two attempts share a name, so one that goes on after it has been taken for dead cannot
    // replace an object that a manifest lists.
    const std::string name =
        fmt::format("{}{:08x}.{}.gz{}", StemOf(segment), attempt_,
                    HoldsChanges(segment) ? "changes" : "items", options_.key ? ".enc" : "");
    ASSIGN_OR_RETURN(auto created, destination_.Create(FolderOf(name_) + name));
    RecordWriter writer(std::move(created), FolderOf(name_) + name, options_.key);
    std::string position;
    do {
      RETURN_IF_ERROR(KeepGoing());
      if (stop.stop_requested()) return absl::CancelledError("another segment has failed");
      ASSIGN_OR_RETURN(const int records, snapshots_.empty()
                                              ? CopyPageAtTime(segment, position, writer)
                                              : CopyPageOfSnapshot(segment, position, writer));
      progress.Advance(records, records);
    } while (!position.empty());

    ASSIGN_OR_RETURN(v1::BackupObject object, writer.Finish());
    const v1::TableDescription& table = manifest_.tables(segment.table);
    if (!snapshots_.empty() && object.records() != table.item_count()) {
      return absl::DataLossError(fmt::format("the cluster gave {} items of {}, but counts {}",
                                             object.records(), table.table_name(),
                                             table.item_count()));
    }
    RETURN_IF_ERROR(KeepGoing());
    RETURN_IF_ERROR(writer.Commit());
    object.set_name(name);
    return object;
  }

  // These two advance `position`, and say how many records the page had.
  absl::StatusOr<int> CopyPageOfSnapshot(Segment segment, std::string& position,
                                         RecordWriter& writer) {
    v1::ReadBackupRequest request;
    request.set_backup_id(snapshots_[segment.table]);
    request.set_position(position);
    ASSIGN_OR_RETURN(const auto page, transfer::Explain(client_.ReadBackup(request)));
    for (const v1::Item& item : page.items()) RETURN_IF_ERROR(writer.Add(item));
    position = page.next_position();
    return page.items_size();
  }

  absl::StatusOr<int> CopyPageAtTime(Segment segment, std::string& position, RecordWriter& writer) {
    const v1::BackupContents& contents = manifest_.contents(segment.table);
    v1::ReadTableAtRequest request;
    request.set_table_name(manifest_.tables(segment.table).table_name());
    request.set_table_id(manifest_.tables(segment.table).table_id());
    request.set_time_unix_micros(manifest_.time_unix_micros());
    request.set_since_unix_micros(contents.since_unix_micros());
    request.set_segment(segment.number);
    request.set_total_segments(contents.objects_size());
    request.set_position(position);
    ASSIGN_OR_RETURN(auto page, transfer::Explain(client_.ReadTableAt(request)));
    v1::WriteRequest change;
    for (v1::Item& item : *page.mutable_items()) {
      if (HoldsChanges(segment)) {
        change.mutable_put_item()->Swap(&item);
        RETURN_IF_ERROR(writer.Add(change));
      } else {
        RETURN_IF_ERROR(writer.Add(item));
      }
    }
    for (v1::Item& key : *page.mutable_deleted_keys()) {
      change.mutable_delete_key()->Swap(&key);
      RETURN_IF_ERROR(writer.Add(change));
    }
    position = page.next_position();
    return page.items_size() + page.deleted_keys_size();
  }

  absl::Status Finish() {
    const std::string folder = FolderOf(name_);
    RETURN_IF_ERROR(KeepGoing());
    RETURN_IF_ERROR(
        destination_.WriteAll(folder + kManifestName, ManifestText(manifest_, options_.key)));
    // The retention of a later backup, which was taken meanwhile, may have cleared this one.
    ASSIGN_OR_RETURN(const BackupSummary written, InspectBackup(destination_, name_));
    if (written.state != BackupSummary::State::kGood) {
      return absl::AbortedError(
          fmt::format("the backup was deleted while it was being taken: {}", written.problem));
    }
    // It is good whether or not these succeed.
    if (!found_.empty()) destination_.RemoveDrafts(folder).IgnoreError();
    destination_.Remove(folder + kUnfinishedName).IgnoreError();
    return absl::OkStatus();
  }

  client::Client& client_;
  transfer::Storage& destination_;
  const BackupOptions& options_;
  // Whether it may read the tables by their histories.
  const bool from_history_;
  const uint32_t attempt_ = std::random_device()();
  // Whether the destination may hold some of the backup.
  bool begun_ = false;
  bool resumed_ = false;
  std::string name_;
  v1::BackupManifest manifest_;
  // The ids of the temporary backups, in the order of the tables. None if they are read at a time.
  std::vector<std::string> snapshots_;
  // What earlier attempts left, in the order of the names.
  std::vector<transfer::ObjectEntry> found_;
};

}  // namespace

absl::StatusOr<BackupSummary> TakeBackup(client::Client& client, transfer::Storage& destination,
                                         const BackupOptions& options) {
  auto summary = BackupRun(client, destination, options, /*from_history=*/true).Run();
  if (!absl::IsOutOfRange(summary.status())) return summary;
  PrintNote(
      fmt::format("taking a full backup from snapshots, since a recovery period is shorter "
                  "than the backup takes: {}",
                  MessageOf(summary.status())));
  return BackupRun(client, destination, options, /*from_history=*/false).Run();
}

}  // namespace roundel::backup
