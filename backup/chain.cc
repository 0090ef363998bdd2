#include "backup/chain.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "backup/destination.h"
#include "backup/manifest.h"
#include "backup/record_file.h"
#include "base/progress.h"
#include "base/status.h"
#include "transfer/worker_group.h"

namespace roundel::backup {
namespace {

constexpr size_t kObjectsCheckedAtOnce = 4;

// An outage or a refusal says nothing about the backup.
absl::Status NamedAsDamage(const absl::Status& status) {
  const bool damage = absl::IsDataLoss(status) || absl::IsNotFound(status);
  return damage ? WithContext(status, "the backup is damaged") : status;
}

// Adds a backup's objects, last first, to the tables that it is `awaited` by, which are by their
// ids. Those for which it holds only changes go on to await the backup that it follows.
absl::Status AddLinkOfChain(const std::string& backup, const v1::BackupManifest& manifest,
                            const encryption::Keys& keys,
                            std::map<uint64_t, SavedTable*>& awaited) {
  const std::optional<encryption::Key> key = encryption::FindKey(keys, manifest.encryption_key());
  std::map<uint64_t, SavedTable*> next;
  for (int i = 0; i < manifest.tables_size(); ++i) {
    auto entry = awaited.extract(manifest.tables(i).table_id());
    if (entry.empty()) continue;
    const v1::BackupContents& contents = manifest.contents(i);
    const bool changes = contents.since_unix_micros() != 0;
    if (changes && BackupNameAt(contents.since_unix_micros()) != manifest.follows()) {
      return absl::DataLossError(
          fmt::format("{} does not begin where {} ends", backup, manifest.follows()));
    }
    for (int j = contents.objects_size() - 1; j >= 0; --j) {
      const v1::BackupObject& object = contents.objects(j);
      entry.mapped()->objects.push_back({FolderOf(backup) + object.name(), changes, object, key});
    }
    if (changes) next.insert(std::move(entry));
  }
  if (!awaited.empty()) {
    return absl::DataLossError(fmt::format("{} lacks the table {}", backup,
                                           awaited.begin()->second->description.table_name()));
  }
  awaited = std::move(next);
  return absl::OkStatus();
}

absl::Status FollowChain(transfer::Storage& destination, std::string backup,
                         v1::BackupManifest manifest, const encryption::Keys& keys,
                         std::vector<SavedTable>& tables) {
  std::map<uint64_t, SavedTable*> awaited;
  for (SavedTable& table : tables) {
    if (awaited.emplace(table.description.table_id(), &table).second) continue;
    return absl::DataLossError("two of its tables have the same id");
  }
  for (;;) {
    RETURN_IF_ERROR(AddLinkOfChain(backup, manifest, keys, awaited));
    if (awaited.empty()) break;
    backup = manifest.follows();
    ASSIGN_OR_RETURN(manifest, ReadTrustedManifest(destination, backup, keys));
  }
  for (SavedTable& table : tables) std::ranges::reverse(table.objects);
  return absl::OkStatus();
}

absl::Status CheckObject(transfer::Storage& destination, const ChainObject& object,
                         const std::stop_token& stop, Progress& progress) {
  ASSIGN_OR_RETURN(const auto reader,
                   RecordReader::Open(destination, object.name, object.changes, object.key));
  for (v1::WriteRequest write; !stop.stop_requested(); progress.Advance(1, 1)) {
    ASSIGN_OR_RETURN(const bool more, reader->Next(write));
    if (!more) return reader->CheckAgainst(object.listed);
  }
  return absl::OkStatus();
}

}  // namespace

RecordCounts CountRecords(const std::vector<SavedTable>& tables) {
  RecordCounts counts;
  for (const SavedTable& table : tables) {
    for (const ChainObject& object : table.objects) {
      (object.changes ? counts.changes : counts.items) += object.listed.records();
    }
  }
  return counts;
}

absl::StatusOr<std::string> NewestBackupIn(transfer::Storage& destination) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, BackupNamesIn(destination));
  ASSIGN_OR_RETURN(const BackupSummary backup, InspectLastFinished(destination, names));
  if (backup.state != BackupSummary::State::kUnfinished) return backup.name;
  return Invalid("{} holds no {}backup", destination.Locate(""), names.empty() ? "" : "finished ");
}

absl::StatusOr<std::vector<SavedTable>> FindSavedTables(transfer::Storage& destination,
                                                        const std::string& backup,
                                                        const std::vector<std::string>& names,
                                                        const encryption::Keys& keys) {
  absl::StatusOr<v1::BackupManifest> manifest = ReadTrustedManifest(destination, backup, keys);
  if (absl::IsNotFound(manifest.status())) {
    ASSIGN_OR_RETURN(const BackupSummary found, InspectBackup(destination, backup));
    if (found.state == BackupSummary::State::kUnfinished) {
      return Invalid("{} is not a finished backup; `roundel backup list` shows those that are",
                     destination.Locate(backup));
    }
  }
  RETURN_IF_ERROR(NamedAsDamage(manifest.status()));
  for (const std::string& name : names) {
    if (std::ranges::count(manifest->tables(), name, &v1::TableDescription::table_name) == 0) {
      return Invalid("the backup has no table {}", name);
    }
  }
  std::vector<SavedTable> tables;
  for (const v1::TableDescription& table : manifest->tables()) {
    if (names.empty() || std::ranges::count(names, table.table_name()) > 0) {
      tables.push_back({table});
    }
  }
  RETURN_IF_ERROR(
      NamedAsDamage(FollowChain(destination, backup, *std::move(manifest), keys, tables)));
  return tables;
}

absl::Status CheckObjects(transfer::Storage& destination, const std::vector<SavedTable>& tables) {
  std::vector<const ChainObject*> objects;
  for (const SavedTable& table : tables) {
    for (const ChainObject& object : table.objects) objects.push_back(&object);
  }
  const RecordCounts counts = CountRecords(tables);
  Progress progress("checking", counts.items + counts.changes);
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t /*member*/, const std::stop_token& stop) -> absl::Status {
    for (size_t i = next++; i < objects.size() && !stop.stop_requested(); i = next++) {
      RETURN_IF_ERROR(CheckObject(destination, *objects[i], stop, progress));
    }
    return absl::OkStatus();
  };
  return NamedAsDamage(transfer::WorkerGroup(kObjectsCheckedAtOnce, work).Join());
}

}  // namespace roundel::backup
