#include "transfer/sources.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string_view>

#include "base/status.h"
#include "router/dynamodb/reader.h"
#include "transfer/files.h"

namespace roundel::transfer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFilesManifest = "manifest-files.json";
constexpr std::string_view kSummaryManifest = "manifest-summary.json";
// AWS writes it first, and the manifests last.
constexpr std::string_view kStartedMarker = "_started";
constexpr uint64_t kMaxManifestBytes = uint64_t{32} << 20;
constexpr auto kDataExtensions =
    std::to_array<std::string_view>({".json", ".jsonl", ".ndjson", ".csv", ".tsv"});

absl::StatusOr<Source> SourceAt(const fs::path& path) {
  std::error_code error;
  const bool regular = fs::is_regular_file(path, error);
  const uint64_t bytes = regular ? fs::file_size(path, error) : 0;
  if (error) return Invalid("cannot read {}: {}", path.string(), error.message());
  return Source{.path = path, .bytes = bytes};
}

absl::StatusOr<std::vector<fs::path>> FilesUnder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; !entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
  }
  if (error) return Invalid("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

absl::StatusOr<std::ifstream> OpenManifest(const fs::path& path) {
  ASSIGN_OR_RETURN(const Source manifest, SourceAt(path));
  if (manifest.bytes > kMaxManifestBytes) return Invalid("{} is too large", manifest.path);
  std::ifstream file(path);
  if (!file) return SystemError("cannot read " + manifest.path);
  return file;
}

// Returns the export's count of items, if its summary is there and has one.
absl::StatusOr<std::optional<int64_t>> CheckSummary(const fs::path& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  ASSIGN_OR_RETURN(std::ifstream file, OpenManifest(path));
  const router::dynamodb::Reader summary(std::string(std::istreambuf_iterator<char>(file), {}));
  if (summary.root()["outputFormat"].String() == "ION") {
    return Invalid("{}: exports in Ion are not supported; ask AWS for DynamoDB JSON",
                   path.string());
  }
  if (summary.root()["exportType"].String() == "INCREMENTAL_EXPORT") {
    return Invalid("{}: incremental exports are not supported", path.string());
  }
  const std::optional<int64_t> items = summary.root()["itemCount"].Integer();
  RETURN_IF_ERROR(WithContext(summary.status(), path.string()));
  return items;
}

absl::StatusOr<Source> ListedSource(const fs::path& folder, const std::string& line) {
  const router::dynamodb::Reader entry(line);
  const fs::path key(entry.root()["dataFileS3Key"].Required().String().value_or(""));
  const int64_t records = entry.root()["itemCount"].Required().Range(0).Integer().value_or(0);
  RETURN_IF_ERROR(entry.status());
  ASSIGN_OR_RETURN(Source source, SourceAt(folder / "data" / key.filename()));
  source.records = records;
  return source;
}

absl::StatusOr<std::vector<Source>> ExportedSources(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::optional<int64_t> total, CheckSummary(folder / kSummaryManifest));
  const fs::path manifest = folder / kFilesManifest;
  ASSIGN_OR_RETURN(std::ifstream file, OpenManifest(manifest));
  std::vector<Source> sources;
  uint64_t listed = 0;
  uint64_t number = 1;
  for (std::string line; std::getline(file, line); ++number) {
    if (line.find_first_not_of(" \r") == std::string::npos) continue;
    const absl::StatusOr<Source> source = ListedSource(folder, line);
    RETURN_IF_ERROR(
        WithContext(source.status(), fmt::format("{}: line {}", manifest.string(), number)));
    listed += *source->records;
    sources.push_back(*source);
  }
  if (total && static_cast<uint64_t>(*total) != listed) {
    return Invalid("{} accounts for {} items, but the export has {}", manifest.string(), listed,
                   *total);
  }
  return sources;
}

absl::StatusOr<std::vector<Source>> SourcesUnder(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, FilesUnder(folder));
  std::vector<fs::path> exports;
  for (const fs::path& file : files) {
    const std::string name = file.filename();
    if (name != kFilesManifest && name != kSummaryManifest && name != kStartedMarker) continue;
    if (std::ranges::count(exports, file.parent_path()) == 0) exports.push_back(file.parent_path());
  }
  if (exports.size() > 1) {
    return Invalid("{} holds {} exports; name one, such as {}", folder.string(), exports.size(),
                   exports.back().string());
  }
  if (exports.size() == 1) return ExportedSources(exports.front());

  std::vector<Source> sources;
  for (const fs::path& file : files) {
    if (std::ranges::count(kDataExtensions, InnerExtension(file)) == 0) continue;
    ASSIGN_OR_RETURN(sources.emplace_back(), SourceAt(file));
  }
  if (sources.empty()) return Invalid("{} holds no JSON or CSV file", folder.string());
  return sources;
}

}  // namespace

absl::StatusOr<std::vector<Source>> FindSources(const std::vector<std::string>& paths) {
  std::vector<Source> sources;
  for (const std::string& path : paths) {
    if (path == "-") {
      sources.push_back({.path = path});
    } else if (std::error_code ignored; fs::is_directory(path, ignored)) {
      ASSIGN_OR_RETURN(const std::vector<Source> found, SourcesUnder(path));
      sources.insert(sources.end(), found.begin(), found.end());
    } else {
      ASSIGN_OR_RETURN(sources.emplace_back(), SourceAt(path));
    }
  }
  return sources;
}

}  // namespace roundel::transfer
