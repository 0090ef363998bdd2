#include "transfer/sources.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "net/http/text.h"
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

// All that is under a folder or a prefix.
struct SourceTree {
  Source At(const fs::path& name, uint64_t bytes) const {
    return {.path = storage->Locate(name.string()), .bytes = bytes, .object = {storage, name}};
  }

  std::shared_ptr<Storage> storage;
  std::vector<ObjectEntry> files;  // In the order of their names.
};

const ObjectEntry* FindInTree(const SourceTree& tree, const std::string& name) {
  const auto found = std::ranges::lower_bound(tree.files, name, {}, &ObjectEntry::name);
  return found != tree.files.end() && found->name == name ? &*found : nullptr;
}

absl::StatusOr<Source> LocalSource(const fs::path& path) {
  std::error_code error;
  const bool regular = fs::is_regular_file(path, error);
  const uint64_t bytes = regular ? fs::file_size(path, error) : 0;
  if (error) return Invalid("cannot read {}: {}", path.string(), error.message());
  return Source{.path = path, .bytes = bytes};
}

// Returns the export's count of items, if its summary is there and has one.
absl::StatusOr<std::optional<int64_t>> CheckSummary(const SourceTree& tree,
                                                    const std::string& name) {
  if (FindInTree(tree, name) == nullptr) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string text, tree.storage->ReadAll(name, kMaxManifestBytes));
  const std::string path = tree.storage->Locate(name);
  const router::dynamodb::Reader summary(text);
  if (summary.root()["outputFormat"].String() == "ION") {
    return Invalid("{}: exports in Ion are not supported; ask AWS for DynamoDB JSON", path);
  }
  if (summary.root()["exportType"].String() == "INCREMENTAL_EXPORT") {
    return Invalid("{}: incremental exports are not supported", path);
  }
  const std::optional<int64_t> items = summary.root()["itemCount"].Integer();
  RETURN_IF_ERROR(WithContext(summary.status(), path));
  return items;
}

absl::StatusOr<Source> ListedSource(const SourceTree& tree, const fs::path& folder,
                                    const std::string& line) {
  const router::dynamodb::Reader entry(line);
  const fs::path key(entry.root()["dataFileS3Key"].Required().String().value_or(""));
  const int64_t records = entry.root()["itemCount"].Required().Range(0).Integer().value_or(0);
  RETURN_IF_ERROR(entry.status());
  const std::string name = folder / "data" / key.filename();
  const ObjectEntry* file = FindInTree(tree, name);
  if (file == nullptr) return Invalid("cannot read {}: No such file", tree.storage->Locate(name));
  Source source = tree.At(name, file->bytes);
  source.records = records;
  return source;
}

absl::StatusOr<std::vector<Source>> ExportedSources(const SourceTree& tree,
                                                    const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::optional<int64_t> total,
                   CheckSummary(tree, folder / kSummaryManifest));
  const std::string name = folder / kFilesManifest;
  ASSIGN_OR_RETURN(const std::string text, tree.storage->ReadAll(name, kMaxManifestBytes));
  const std::string manifest = tree.storage->Locate(name);
  std::vector<Source> sources;
  uint64_t listed = 0;
  uint64_t number = 1;
  for (std::string_view rest = text; !rest.empty(); ++number) {
    const std::string line(net::http::TakeUntil(rest, '\n'));
    if (line.find_first_not_of(" \r") == std::string::npos) continue;
    const absl::StatusOr<Source> source = ListedSource(tree, folder, line);
    RETURN_IF_ERROR(WithContext(source.status(), fmt::format("{}: line {}", manifest, number)));
    listed += *source->records;
    sources.push_back(*source);
  }
  if (total && static_cast<uint64_t>(*total) != listed) {
    return Invalid("{} accounts for {} items, but the export has {}", manifest, listed, *total);
  }
  return sources;
}

absl::StatusOr<std::vector<Source>> SourcesUnder(const std::string& location,
                                                 const StorageOptions& options) {
  SourceTree tree;
  ASSIGN_OR_RETURN(tree.storage, OpenStorage(location, options));
  ASSIGN_OR_RETURN(tree.files, tree.storage->List("", Storage::Depth::kAllObjects));
  std::erase_if(tree.files, [](const ObjectEntry& file) {
    return file.name.starts_with('.') || file.name.find("/.") != std::string::npos;
  });

  std::set<fs::path> exports;
  std::map<fs::path, uint64_t> data;
  for (const ObjectEntry& file : tree.files) {
    const fs::path path = file.name;
    const std::string name = path.filename();
    if (name == kFilesManifest || name == kSummaryManifest || name == kStartedMarker) {
      exports.insert(path.parent_path());
    }
    if (std::ranges::count(kDataExtensions, InnerExtension(path)) > 0) data[path] = file.bytes;
  }
  if (exports.size() > 1) {
    return Invalid("{} holds {} exports; name one, such as {}", location, exports.size(),
                   tree.storage->Locate(exports.rbegin()->string()));
  }
  if (exports.size() == 1) return ExportedSources(tree, *exports.begin());
  if (data.empty()) return Invalid("{} holds no JSON or CSV file", location);
  std::vector<Source> sources;
  sources.reserve(data.size());
  for (const auto& [name, bytes] : data) sources.push_back(tree.At(name, bytes));
  return sources;
}

// A key names an object if there is one, and otherwise a folder.
absl::StatusOr<std::vector<Source>> SourcesInBucket(const std::string& location,
                                                    const StorageOptions& options) {
  ASSIGN_OR_RETURN(StoredObject object, ObjectInBucket(location, options));
  if (object.name.empty() || object.name.ends_with('/')) return SourcesUnder(location, options);
  const auto reader = object.storage->Open(object.name);
  if (absl::IsNotFound(reader.status())) {
    absl::StatusOr<std::vector<Source>> under = SourcesUnder(location, options);
    // With such a name it was meant for a file, whose absence is the better complaint.
    if (under.ok() || std::ranges::count(kDataExtensions, InnerExtension(location)) == 0) {
      return under;
    }
  }
  RETURN_IF_ERROR(reader.status());
  return std::vector<Source>{
      {.path = location, .bytes = (*reader)->size(), .object = std::move(object)}};
}

absl::StatusOr<std::vector<Source>> SourcesAt(const std::string& path,
                                              const StorageOptions& options) {
  if (path == "-") return std::vector<Source>{{.path = path}};
  if (IsS3Location(path)) return SourcesInBucket(path, options);
  if (std::error_code ignored; fs::is_directory(path, ignored)) return SourcesUnder(path, options);
  ASSIGN_OR_RETURN(Source source, LocalSource(path));
  return std::vector<Source>{std::move(source)};
}

}  // namespace

std::unique_ptr<InputFile> Source::Open(std::string encoding) const {
  if (!object.storage) return std::make_unique<InputFile>(path, std::move(encoding));
  return std::make_unique<InputFile>(*object.storage, object.name, std::move(encoding));
}

absl::StatusOr<std::vector<Source>> FindSources(const std::vector<std::string>& paths,
                                                const StorageOptions& options) {
  std::vector<Source> sources;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<Source> found, SourcesAt(path, options));
    sources.insert(sources.end(), found.begin(), found.end());
  }
  return sources;
}

}  // namespace roundel::transfer
