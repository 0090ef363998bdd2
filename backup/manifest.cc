#include "backup/manifest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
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

// Puts zeros in place of the checksum or the HMAC, which are the manifest's last fields.
bool Blank(const std::string& sum, std::string& text) {
  const size_t place = text.rfind(sum);
  if (sum.size() != kSumDigits || place == std::string::npos) return false;
  text.replace(place, kSumDigits, kSumDigits, '0');
  return true;
}

bool HoldsItsOwnSum(std::string text, const std::string& sum) {
  return Blank(sum, text) && SumOf(text) == sum;
}

std::string HmacOf(std::string_view text, const encryption::Key& key) {
  return encryption::ToHex(key.Derive("backup manifest", text).bytes());
}

// A plain backup is refused too, since anybody could have put it in place of an encrypted one.
absl::Status WrongKey(const std::string& location, const std::string& needed,
                      const encryption::Keys& keys) {
  if (needed.empty()) {
    return absl::FailedPreconditionError(fmt::format(
        "{} is not encrypted; if you expect that, leave out --encryption-key", location));
  }
  return absl::FailedPreconditionError(fmt::format(
      "{} is encrypted with the key {}{}; give --encryption-key the file that has it", location,
      needed,
      keys.empty() ? "" : ", and not " + absl::StrJoin(encryption::FingerprintsOf(keys), " or ")));
}

// A manifest must not lead a reader out of its backup's folder, nor round in a circle.
bool IsWellFormed(const v1::BackupManifest& manifest) {
  if (!encryption::FromHex(manifest.encryption_key())) return false;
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

absl::StatusOr<v1::BackupManifest> ParseManifest(transfer::Storage& destination,
                                                 const std::string& backup, const std::string& file,
                                                 const std::string& text) {
  const std::string location = destination.Locate(FolderOf(backup) + file);
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;  // So that a later format can still say which it is.
  v1::BackupManifest manifest;
  if (!google::protobuf::util::JsonStringToMessage(text, &manifest, options).ok()) {
    return NotAManifest(location);
  }
  if (manifest.format() == 1 && manifest.sha256().empty()) {
    RETURN_IF_ERROR(AddFormat1Contents(destination, backup, text, manifest));
  } else if (!HoldsItsOwnSum(text, manifest.sha256())) {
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

std::string ManifestText(v1::BackupManifest manifest, const std::optional<encryption::Key>& key) {
  const std::string zeros(kSumDigits, '0');
  manifest.set_format(kBackupFormat);
  manifest.set_sha256(zeros);
  if (key) {
    manifest.set_encryption_key(key->fingerprint());
    manifest.set_hmac(zeros);
  }
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string text;
  CHECK(google::protobuf::util::MessageToJsonString(manifest, &text, options).ok(),
        "every manifest has a JSON form");
  const size_t sum = text.rfind(zeros);
  if (key) text.replace(text.rfind(zeros, sum - 1), kSumDigits, HmacOf(text, *key));
  text.replace(sum, kSumDigits, SumOf(text));
  return text;
}

absl::StatusOr<v1::BackupManifest> ReadManifest(transfer::Storage& destination,
                                                const std::string& backup) {
  ASSIGN_OR_RETURN(const std::string text,
                   destination.ReadAll(FolderOf(backup) + kManifestName, kMaxManifestBytes));
  return ParseManifest(destination, backup, kManifestName, text);
}

absl::StatusOr<v1::BackupManifest> ReadTrustedManifest(transfer::Storage& destination,
                                                       const std::string& backup,
                                                       const encryption::Keys& keys,
                                                       const std::string& file) {
  const std::string name = FolderOf(backup) + file;
  ASSIGN_OR_RETURN(std::string text, destination.ReadAll(name, kMaxManifestBytes));
  ASSIGN_OR_RETURN(v1::BackupManifest manifest, ParseManifest(destination, backup, file, text));
  if (keys.empty() && manifest.encryption_key().empty()) return manifest;
  const std::optional<encryption::Key> key = encryption::FindKey(keys, manifest.encryption_key());
  if (!key) return WrongKey(destination.Locate(backup), manifest.encryption_key(), keys);
  if (Blank(manifest.sha256(), text) && Blank(manifest.hmac(), text) &&
      HmacOf(text, *key) == manifest.hmac()) {
    return manifest;
  }
  return absl::DataLossError(
      fmt::format("{} has been changed by somebody without its key", destination.Locate(name)));
}

}  // namespace roundel::backup
