#include "transfer/storage.h"

#include <absl/strings/ascii.h>

#include <utility>

#include "base/status.h"
#include "transfer/folder_storage.h"
#include "transfer/s3_storage.h"

namespace roundel::transfer {

absl::StatusOr<std::string> Storage::ReadAll(const std::string& name, size_t most_bytes) {
  constexpr size_t kStepBytes = 64 << 10;
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectReader> reader, Open(name));
  std::string content;
  for (size_t count = kStepBytes; count == kStepBytes;) {
    const size_t kept = content.size();
    content.resize(kept + kStepBytes);
    ASSIGN_OR_RETURN(count, reader->Read(std::span(content).subspan(kept)));
    content.resize(kept + count);
    if (content.size() > most_bytes) {
      return Invalid("{} is too large: it has over {} bytes", Locate(name), most_bytes);
    }
  }
  return content;
}

absl::Status Storage::WriteAll(const std::string& name, std::string_view content) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectWriter> writer, Create(name));
  RETURN_IF_ERROR(writer->Write(content));
  return writer->Commit();
}

bool IsS3Location(std::string_view location) { return location.starts_with(kS3Scheme); }

// Tools write s3://bucket/x, s3:/bucket/x, s3:bucket/x or user@host:folder. A colon before a digit
// is more likely a time of day.
std::optional<std::string_view> SchemeOf(std::string_view location) {
  const std::string_view first = location.substr(0, location.find('/'));
  const size_t colon = first.find(':');
  const bool remote = colon != std::string_view::npos &&
                      (first != location || first.find('@') < colon) &&
                      (colon + 1 == first.size() || !absl::ascii_isdigit(first[colon + 1]));
  if (!remote) return std::nullopt;
  return first.substr(0, colon);
}

absl::Status CheckLocation(std::string_view location) {
  if (location.empty()) return Invalid("give a path or s3://BUCKET/PREFIX");
  if (IsS3Location(location)) return S3Address::Parse(location).status();
  const std::optional<std::string_view> scheme = SchemeOf(location);
  if (!scheme) return absl::OkStatus();
  return Invalid(
      "'{:.60}:...' is a URL, and only a local path or s3://BUCKET/PREFIX will do; put ./ before a "
      "folder of that name",
      *scheme);
}

absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(const std::string& location,
                                                     StorageOptions options) {
  RETURN_IF_ERROR(CheckLocation(location));
  if (!IsS3Location(location)) return FolderStorageAt(location);
  ASSIGN_OR_RETURN(S3Address address, S3Address::Parse(location));
  return S3StorageAt(std::move(address), std::move(options));
}

absl::StatusOr<StoredObject> ObjectInBucket(const std::string& location, StorageOptions options) {
  ASSIGN_OR_RETURN(S3Address address, S3Address::Parse(location));
  StoredObject object{.name = std::exchange(address.key, "")};
  ASSIGN_OR_RETURN(object.storage, S3StorageAt(std::move(address), std::move(options)));
  return object;
}

}  // namespace roundel::transfer
