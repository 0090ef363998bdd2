#include "backup/folder.h"

#include <absl/strings/match.h>
#include <google/protobuf/util/json_util.h>

#include <string>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/progress.h"
#include "base/status.h"

namespace roundel::backup {
namespace {

constexpr uint32_t kBackupFormat = 1;
constexpr const char* kManifestName = "manifest.json";
// It is written last, so a backup that has it is finished.
constexpr const char* kSumsName = "SHA256SUMS";
// Far more than the fullest catalog comes to.
constexpr size_t kMaxManifestBytes = 64 << 20;
constexpr size_t kMaxSumsBytes = 1 << 20;

// A table's own name can be too long for a file's, or differ from another's only in case.
std::string ItemFileName(size_t place) { return fmt::format("{}.items.gz", place + 1); }

// As sha256sum prints it.
absl::StatusOr<std::string> SumLineOf(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string sum, Sha256OfFile(file));
  return fmt::format("{}  {}\n", sum, file.filename().string());
}

absl::Status CheckSum(const std::filesystem::path& file, const std::string& sums) {
  ASSIGN_OR_RETURN(const std::string line, SumLineOf(file));
  if (absl::StrContains(sums, line)) return absl::OkStatus();
  return absl::DataLossError(fmt::format("{} does not match its checksum", file.string()));
}

absl::StatusOr<v1::BackupManifest> ReadManifest(const std::filesystem::path& file,
                                                const std::string& sums) {
  RETURN_IF_ERROR(CheckSum(file, sums));
  ASSIGN_OR_RETURN(const std::string json, ReadWholeFile(file, kMaxManifestBytes));
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;  // So that a later format can still say which it is.
  v1::BackupManifest manifest;
  if (!google::protobuf::util::JsonStringToMessage(json, &manifest, options).ok()) {
    return absl::DataLossError(fmt::format("{} is not a manifest", file.string()));
  }
  return manifest;
}

absl::Status CheckItemFile(const std::filesystem::path& file, const std::string& sums,
                           uint64_t expected, Progress& progress) {
  RETURN_IF_ERROR(CheckSum(file, sums));
  ASSIGN_OR_RETURN(ItemFileReader reader, ItemFileReader::Open(file));
  uint64_t count = 0;
  for (v1::Item item; count <= expected; ++count) {
    ASSIGN_OR_RETURN(const bool more, reader.Next(item));
    if (!more) break;
    progress.Advance(1, 1);
  }
  if (count == expected) return absl::OkStatus();
  return absl::DataLossError(fmt::format("{} does not have the {} that the manifest lists",
                                         file.string(), Counted(expected, "item")));
}

absl::Status CheckItemFiles(const std::filesystem::path& folder, const std::string& sums,
                            const v1::BackupManifest& manifest) {
  uint64_t total = 0;
  for (const v1::TableDescription& table : manifest.tables()) total += table.item_count();
  Progress progress("checking", total);
  for (int i = 0; i < manifest.tables_size(); ++i) {
    RETURN_IF_ERROR(
        CheckItemFile(folder / ItemFileName(i), sums, manifest.tables(i).item_count(), progress));
  }
  return absl::OkStatus();
}

}  // namespace

BackupFolderWriter::~BackupFolderWriter() {
  std::error_code ignored;
  for (const std::filesystem::path& file : unfinished_) std::filesystem::remove(file, ignored);
}

absl::Status BackupFolderWriter::Begin() {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  const bool empty = !error && std::filesystem::is_empty(folder_, error);
  if (error) return Invalid("cannot make the folder {}: {}", folder_.string(), error.message());
  if (!empty) return Invalid("{} is not empty; give each backup a new folder", folder_.string());
  return SyncFolder(folder_ / "..");
}

absl::StatusOr<ItemFileWriter> BackupFolderWriter::AddItemFile() {
  const std::filesystem::path file = folder_ / ItemFileName(unfinished_.size());
  absl::StatusOr<ItemFileWriter> writer = ItemFileWriter::Create(file);
  if (writer.ok()) unfinished_.push_back(file);
  return writer;
}

absl::Status BackupFolderWriter::AddFile(const std::string& name, std::string_view content) {
  return WriteWholeFile(unfinished_.emplace_back(folder_ / name), content);
}

absl::Status BackupFolderWriter::Finish(v1::BackupManifest manifest) {
  manifest.set_format(kBackupFormat);
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string json;
  CHECK(google::protobuf::util::MessageToJsonString(manifest, &json, options).ok(),
        "every manifest has a JSON form");
  RETURN_IF_ERROR(AddFile(kManifestName, json));

  std::string sums;
  for (const std::filesystem::path& file : unfinished_) {
    ASSIGN_OR_RETURN(const std::string line, SumLineOf(file));
    sums += line;
  }
  RETURN_IF_ERROR(AddFile(kSumsName, sums));
  RETURN_IF_ERROR(SyncFolder(folder_));
  unfinished_.clear();
  return absl::OkStatus();
}

absl::StatusOr<v1::BackupManifest> CheckBackupFolder(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) {
    return Invalid("{} is not a folder", folder.string());
  }
  if (!std::filesystem::exists(folder / kSumsName, error) && !error) {
    return Invalid("{} is not a finished backup: it has no {}", folder.string(), kSumsName);
  }
  ASSIGN_OR_RETURN(const std::string sums, ReadWholeFile(folder / kSumsName, kMaxSumsBytes));
  absl::StatusOr<v1::BackupManifest> manifest = ReadManifest(folder / kManifestName, sums);
  if (manifest.ok() && manifest->format() != kBackupFormat) {
    return Invalid("{} is a backup of format {}, and this release reads only format {}",
                   folder.string(), manifest->format(), kBackupFormat);
  }
  const absl::Status status =
      manifest.ok() ? CheckItemFiles(folder, sums, *manifest) : manifest.status();
  if (!status.ok()) return WithContext(status, "the backup is damaged");
  return manifest;
}

absl::StatusOr<ItemFileReader> OpenItemsOfTable(const std::filesystem::path& folder, int place) {
  return ItemFileReader::Open(folder / ItemFileName(place));
}

}  // namespace roundel::backup
