#include "node/store/replay.h"

#include <absl/strings/numbers.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "node/store/little_endian.h"
#include "node/store/log_format.h"
#include "node/store/manifest.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

using FilesByNumber = std::map<uint64_t, std::filesystem::path>;

// A log record is a batch, which begins with its first sequence number and how many it uses.
struct BatchHeader {
  static constexpr size_t kBytes = 12;

  explicit BatchHeader(std::string_view batch)
      : first(LoadLittle<uint64_t>(batch, 0)), count(LoadLittle<uint32_t>(batch, sizeof first)) {}

  uint64_t first;
  uint32_t count;
};

// RocksDB's own listing takes a folder that it may not read for one that is missing.
absl::StatusOr<FilesByNumber> ListFiles(const std::string& folder, std::string_view extension) {
  FilesByNumber files;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    uint64_t number = 0;
    if (file->path().extension() == extension &&
        absl::SimpleAtoi(file->path().stem().string(), &number)) {
      files[number] = file->path();
    }
  }
  if (!error || error == std::errc::no_such_file_or_directory) return files;
  return FromRead(rocksdb::Status::IOError(folder, error.message()));
}

}  // namespace

absl::StatusOr<Replay> Replay::Prove(rocksdb::Env& env, const std::string& folder, size_t families,
                                     uint64_t synced) {
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(env, folder));
  if (manifest.families < families) return Damaged("its MANIFEST lacks a column family");
  if (manifest.families > families) return Unsupported("another column family");
  ASSIGN_OR_RETURN(FilesByNumber logs, ListFiles(folder, ".log"));
  logs.erase(logs.begin(), logs.lower_bound(manifest.first_log));

  std::optional<uint64_t> begin;
  uint64_t end = manifest.all_flushed + 1;
  for (const auto& log : logs) {
    const auto follow = [&](std::string_view record) {
      if (record.size() < BatchHeader::kBytes) return Unsupported("a log record that is no batch");
      const BatchHeader batch(record);
      // RocksDB writes such a one to its new log when it has found a torn tail.
      if (batch.count == 0) return absl::OkStatus();
      // A MANIFEST that has lost edits names a first log that is gone. And a gap is never a torn
      // tail, because a log gets no byte before the last is whole on disk.
      const bool starts_well = log.first == manifest.first_log || batch.first <= end;
      if (begin ? batch.first != end : !starts_well) {
        return Damaged(fmt::format("changes are missing before change {} in {}", batch.first,
                                   log.second.filename().string()));
      }
      begin = begin.value_or(batch.first);
      end = batch.first + batch.count;
      return absl::OkStatus();
    };
    // A torn tail may look like anything. What tells it from a loss is where it lies.
    RETURN_IF_ERROR(ReadRecords(env, log.second, follow).status());
  }
  // A flush syncs the logs first.
  const uint64_t promised = std::max(synced, manifest.last_flushed);
  if (end <= promised) {
    return Damaged(fmt::format("its log breaks off at change {} of {} synced", end - 1, promised));
  }
  return Replay(begin.value_or(end), end);
}

absl::Status Replay::CheckFinished() const {
  if (next_ == end_) return absl::OkStatus();
  return Damaged(fmt::format("change {} could not be read from its log a second time", next_));
}

Replay::WalProcessingOption Replay::LogRecordFound(unsigned long long /*log_number*/,
                                                   const std::string& /*file*/,
                                                   const rocksdb::WriteBatch& batch,
                                                   rocksdb::WriteBatch* /*replacement*/,
                                                   bool* /*replaced*/) {
  const BatchHeader header(batch.Data());
  if (header.count == 0) return WalProcessingOption::kIgnoreCurrentRecord;
  if (header.first != next_ || next_ == end_) return WalProcessingOption::kStopReplay;
  next_ += header.count;
  return WalProcessingOption::kContinueProcessing;
}

absl::StatusOr<bool> HoldsWrites(const std::string& folder) {
  ASSIGN_OR_RETURN(const FilesByNumber tables, ListFiles(folder, ".sst"));
  ASSIGN_OR_RETURN(const FilesByNumber logs, ListFiles(folder, ".log"));
  return !tables.empty() || std::ranges::any_of(logs, [](const auto& log) {
    std::error_code error;
    return std::filesystem::file_size(log.second, error) != 0;
  });
}

}  // namespace roundel::store
