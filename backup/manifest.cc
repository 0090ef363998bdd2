#include "backup/manifest.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "net/http/sha256.h"
#include "net/http/sigv4.h"
#include "net/http/text.h"

namespace roundel::backup {
namespace {

constexpr uint32_t kBackupFormat = 2;
// Format 1 keeps its checksums here, and writes it last.
constexpr const char* kSumsName = "SHA256SUMS";
// Far more than the fullest catalog comes to.
constexpr size_t kMaxManifestBytes = 64 << 20;
constexpr size_t kMaxSumsBytes = 1 << 20;
constexpr size_t kSumDigits = 2 * net::http::Digest::kBytes;

std::string SumOf(std::string_view text) {
  return std::string(net::http::Sha256(text).hex().view());
}

absl::Status WrongSum(const std::string& location) {
  return absl::DataLossError(fmt::format("{} does not match its checksum", location));
}

absl::Status NotAManifest(const std::string& location) {
  return absl::DataLossError(fmt::format("{} is not a manifest", location));
}

// The sum is the manifest's last field.
bool HoldsItsOwnSum(std::string text, const std::string& sum) {
  const size_t place = text.rfind(sum);
  if (sum.size() != kSumDigits || place == std::string::npos) return false;
  return SumOf(text.replace(place, kSumDigits, kSumDigits, '0')) == sum;
}

// A manifest must not lead a reader out of its backup's folder, nor round in a circle.
bool IsWellFormed(const v1::BackupManifest& manifest) {
  const std::string& follows = manifest.follows();
  if (!follows.empty() && (!IsBackupName(follows) || follows >= BackupNameAt(TimeOf(manifest)))) {
    return false;
  }
  for (const v1::BackupContents& contents : manifest.contents()) {
    if (contents.objects().empty() || (contents.since_unix_micros() != 0 && follows.empty())) {
      return false;
    }
    for (const v1::BackupObject& object : contents.objects()) {
      if (object.name().find('/') != std::string::npos) return false;
    }
  }
  return manifest.contents_size() == manifest.tables_size();
}

absl::Status AddFormat1Contents(transfer::Storage& destination, const std::string& backup,
                                std::string_view text, v1::BackupManifest& manifest) {
  const std::string folder = FolderOf(backup);
  const absl::StatusOr<std::string> lines = destination.ReadAll(folder + kSumsName, kMaxSumsBytes);
  if (absl::IsNotFound(lines.status())) {
    return absl::DataLossError(fmt::format("{} is not a finished backup: it has no {}",
                                           destination.Locate(backup), kSumsName));
  }
  RETURN_IF_ERROR(lines.status());
  std::map<std::string_view, std::string_view> sums;
  for (std::string_view rest = *lines; !rest.empty();) {
    const std::string_view line = net::http::TakeUntil(rest, '\n');
    if (line.size() > kSumDigits + 2)
      sums[line.substr(kSumDigits + 2)] = line.substr(0, kSumDigits);
  }
  if (sums[kManifestName] != SumOf(text)) {
    return WrongSum(destination.Locate(folder + kManifestName));
  }
  for (const v1::TableDescription& table : manifest.tables()) {
    v1::BackupObject& object = *manifest.add_contents()->add_objects();
    object.set_name(fmt::format("{}.items.gz", manifest.contents_size()));
    const auto sum = sums.find(object.name());
    if (sum != sums.end()) object.set_sha256(std::string(sum->second));
    object.set_records(table.item_count());
  }
  return absl::OkStatus();
}

}  // namespace

std::string BackupNameAt(int64_t unix_micros) {
  const std::chrono::microseconds time(std::max<int64_t>(unix_micros, 0));
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  std::string name = net::http::FormatTimestamp(std::chrono::sys_seconds(seconds));
  return name.insert(name.size() - 1, fmt::format(".{:06}", (time - seconds).count()));
}

bool IsBackupName(std::string_view name) {
  return std::ranges::equal(name, std::string_view("00000000T000000.000000Z"), [](char c, char as) {
    return as == '0' ? absl::ascii_isdigit(c) : c == as;
  });
}

int64_t TimeOfBackupName(std::string_view name) {
  if (!IsBackupName(name)) return 0;
  const size_t point = name.find('.');
  const auto seconds = net::http::ParseTimestamp(std::string(name.substr(0, point)) + 'Z');
  if (!seconds) return 0;
  return seconds->time_since_epoch().count() * 1'000'000 +
         std::stoi(std::string(name.substr(point + 1)));
}

int64_t TimeOf(const v1::BackupManifest& manifest) {
  if (manifest.time_unix_micros() != 0) return manifest.time_unix_micros();
  return std::clamp<int64_t>(manifest.created_unix_millis(), 0, INT64_MAX / 1000) * 1000;
}

std::string ManifestText(v1::BackupManifest manifest) {
  manifest.set_format(kBackupFormat);
  manifest.set_sha256(std::string(kSumDigits, '0'));
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string text;
  CHECK(google::protobuf::util::MessageToJsonString(manifest, &text, options).ok(),
        "every manifest has a JSON form");
  const std::string sum = SumOf(text);
  text.replace(text.rfind(manifest.sha256()), kSumDigits, sum);
  return text;
}

absl::StatusOr<v1::BackupManifest> ReadManifest(transfer::Storage& destination,
                                                const std::string& backup,
                                                const std::string& file) {
  const std::string name = FolderOf(backup) + file;
  const std::string location = destination.Locate(name);
  ASSIGN_OR_RETURN(std::string text, destination.ReadAll(name, kMaxManifestBytes));
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;  // So that a later format can still say which it is.
  v1::BackupManifest manifest;
  if (!google::protobuf::util::JsonStringToMessage(text, &manifest, options).ok()) {
    return NotAManifest(location);
  }
  if (manifest.format() == 1 && manifest.sha256().empty()) {
    RETURN_IF_ERROR(AddFormat1Contents(destination, backup, text, manifest));
  } else if (!HoldsItsOwnSum(std::move(text), manifest.sha256())) {
    return WrongSum(location);
  } else if (manifest.format() != kBackupFormat) {
    return absl::UnimplementedError(
        fmt::format("{} is a backup of format {}, and this release reads only formats 1 and {}",
                    destination.Locate(backup), manifest.format(), kBackupFormat));
  }
  if (!IsWellFormed(manifest)) return NotAManifest(location);
  if (!backup.empty() && backup != BackupNameAt(TimeOf(manifest))) {
    return absl::DataLossError(
        fmt::format("{} belongs to the backup {}", location, BackupNameAt(TimeOf(manifest))));
  }
  return manifest;
}

}  // namespace roundel::backup
