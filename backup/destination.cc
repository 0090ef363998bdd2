#include "backup/destination.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backup/manifest.h"
#include "base/status.h"

namespace roundel::backup {
namespace {

using State = BackupSummary::State;

// The sizes of a backup's objects, by their names within it.
absl::StatusOr<std::map<std::string, uint64_t>> ObjectsOf(transfer::Storage& destination,
                                                          const std::string& backup) {
  const std::string folder = FolderOf(backup);
  ASSIGN_OR_RETURN(const auto entries,
                   destination.List(folder, transfer::Storage::Depth::kChildren));
  std::map<std::string, uint64_t> sizes;
  for (const transfer::ObjectEntry& entry : entries) {
    if (!entry.name.ends_with('/')) sizes[entry.name.substr(folder.size())] = entry.bytes;
  }
  return sizes;
}

// Unless something else is wrong with it already.
void MarkDamaged(std::string problem, BackupSummary& backup) {
  if (backup.state != State::kGood) return;
  backup.state = State::kDamaged;
  backup.problem = std::move(problem);
}

}  // namespace

BackupSummary SummaryOf(const std::string& name, const v1::BackupManifest& manifest) {
  BackupSummary backup{.name = name,
                       .time_unix_micros = TimeOf(manifest),
                       .follows = manifest.follows(),
                       .encryption_key = manifest.encryption_key()};
  for (const v1::TableDescription& table : manifest.tables()) {
    backup.tables.push_back(table.table_name());
  }
  for (const v1::BackupContents& contents : manifest.contents()) {
    for (const v1::BackupObject& object : contents.objects()) {
      (contents.since_unix_micros() == 0 ? backup.items : backup.changes) += object.records();
      backup.bytes += object.size_bytes();
    }
  }
  return backup;
}

absl::StatusOr<std::vector<std::string>> BackupNamesIn(transfer::Storage& destination) {
  ASSIGN_OR_RETURN(const auto entries, destination.List("", transfer::Storage::Depth::kChildren));
  std::vector<std::string> names;
  for (const transfer::ObjectEntry& entry : entries) {
    if (entry.name == kManifestName) return std::vector<std::string>(1);
    const std::string name = entry.name.substr(0, entry.name.size() - 1);
    if (entry.name.ends_with('/') && IsBackupName(name)) names.push_back(name);
  }
  return names;
}

absl::StatusOr<BackupSummary> InspectBackup(transfer::Storage& destination,
                                            const std::string& name) {
  ASSIGN_OR_RETURN(const auto sizes, ObjectsOf(destination, name));
  const auto locate = [&](const std::string& object) {
    return destination.Locate(FolderOf(name) + object);
  };
  BackupSummary backup{.name = name, .time_unix_micros = TimeOfBackupName(name)};
  if (!sizes.contains(kManifestName)) {
    if (sizes.empty() || sizes.contains(kUnfinishedName)) backup.state = State::kUnfinished;
    MarkDamaged(locate(kManifestName) + " is missing", backup);
    return backup;
  }
  const absl::StatusOr<v1::BackupManifest> manifest = ReadManifest(destination, name);
  if (absl::IsDataLoss(manifest.status()) || absl::IsInvalidArgument(manifest.status())) {
    MarkDamaged(std::string(MessageOf(manifest.status())), backup);
    return backup;
  }
  if (absl::IsNotFound(manifest.status())) {  // Its deletion has just begun.
    backup.state = State::kUnfinished;
    return backup;
  }
  RETURN_IF_ERROR(manifest.status());

  backup = SummaryOf(name, *manifest);
  for (const v1::BackupContents& contents : manifest->contents()) {
    for (const v1::BackupObject& object : contents.objects()) {
      const auto found = sizes.find(object.name());
      if (found == sizes.end()) {
        MarkDamaged(locate(object.name()) + " is missing", backup);
      } else if (manifest->format() == 1) {
        backup.bytes += found->second;
      } else if (found->second != object.size_bytes()) {
        MarkDamaged(fmt::format("{} has {} bytes, and should have {}", locate(object.name()),
                                found->second, object.size_bytes()),
                    backup);
      }
    }
  }
  return backup;
}

absl::StatusOr<BackupSummary> InspectLastFinished(transfer::Storage& destination,
                                                  const std::vector<std::string>& names) {
  BackupSummary backup{.state = State::kUnfinished};
  for (size_t i = names.size(); i > 0 && backup.state == State::kUnfinished; --i) {
    ASSIGN_OR_RETURN(backup, InspectBackup(destination, names[i - 1]));
  }
  return backup;
}

absl::StatusOr<std::vector<BackupSummary>> ListBackups(transfer::Storage& destination) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, BackupNamesIn(destination));
  std::vector<BackupSummary> backups;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(BackupSummary backup, InspectBackup(destination, name));
    if (!backup.follows.empty()) {
      const auto base = std::ranges::lower_bound(backups, backup.follows, {}, &BackupSummary::name);
      if (base == backups.end() || base->name != backup.follows ||
          base->state == State::kUnfinished) {
        MarkDamaged(destination.Locate(FolderOf(backup.follows) + kManifestName) + " is missing",
                    backup);
      } else if (base->state == State::kDamaged) {
        MarkDamaged(base->problem, backup);
      }
    }
    backups.push_back(std::move(backup));
  }
  return backups;
}

absl::Status DeleteBackup(transfer::Storage& destination, const std::string& name,
                          const std::function<absl::Status()>& keep_going) {
  if (!IsBackupName(name)) return Invalid("'{:.60}' is not the name of a backup", name);
  const std::string folder = FolderOf(name);
  const auto remove = [&](const std::string& object) -> absl::Status {
    if (keep_going) RETURN_IF_ERROR(keep_going());
    return destination.Remove(folder + object);
  };
  ASSIGN_OR_RETURN(auto objects, ObjectsOf(destination, name));
  if (keep_going) RETURN_IF_ERROR(keep_going());
  // A blank one, so that nobody resumes the backup. A full disk may have no room for it, and that
  // must not stop a deletion.
  destination.WriteAll(folder + kUnfinishedName, "").IgnoreError();
  objects.erase(kUnfinishedName);
  if (objects.erase(kManifestName) > 0) RETURN_IF_ERROR(remove(kManifestName));
  for (const auto& [object, size] : objects) RETURN_IF_ERROR(remove(object));
  // Listing uploads takes a permission of its own, which a key may lack.
  const absl::Status drafts = destination.RemoveDrafts(folder);
  if (!absl::IsPermissionDenied(drafts)) RETURN_IF_ERROR(drafts);
  return remove(kUnfinishedName);
}

absl::StatusOr<std::vector<std::string>> ApplyRetention(
    transfer::Storage& destination, Duration keep,
    const std::function<absl::Status()>& keep_going) {
  ASSIGN_OR_RETURN(std::vector<BackupSummary> backups, ListBackups(destination));
  // Newest first, so that no backup is left without its base if this is cut short.
  std::ranges::reverse(backups);
  const auto newest_good = std::ranges::find(backups, State::kGood, &BackupSummary::state);
  std::vector<std::string> deleted;
  if (newest_good == backups.end()) return deleted;
  const int64_t oldest_kept = newest_good->time_unix_micros - keep / 1us;

  std::set<std::string> followed;
  // A kept backup has lost its manifest. If that is put back, it needs whatever it follows.
  bool base_unknown = false;
  for (const BackupSummary& backup : backups) {
    const bool unfinished = backup.state == State::kUnfinished;
    const bool wanted =
        followed.contains(backup.name) || base_unknown || backup.time_unix_micros >= oldest_kept;
    if (backup.name >= newest_good->name || (wanted && !unfinished)) {
      followed.insert(backup.follows);
      if (!unfinished) base_unknown = backup.tables.empty();
      continue;
    }
    RETURN_IF_ERROR(DeleteBackup(destination, backup.name, keep_going));
    deleted.push_back(backup.name);
  }
  return deleted;
}

}  // namespace roundel::backup
