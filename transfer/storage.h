// Named objects in a folder, or under a prefix of an S3 bucket.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace roundel::transfer {

// Reads an object from its start. For one thread.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;

  // Fills `into` unless the object ends first, and says how far.
  virtual absl::StatusOr<size_t> Read(std::span<char> into) = 0;
  // Back to the start.
  virtual absl::Status Rewind() = 0;
  // Of the whole object, in bytes. Zero for a pipe.
  virtual uint64_t size() const = 0;
};

// Writes an object, which nobody sees before Commit. Destroying the writer before that takes away
// what it wrote. For one thread, and not to be used again after a failure.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;

  virtual absl::Status Write(std::string_view bytes) = 0;
  // The object is whole and durable when this returns. It replaces any other of its name.
  virtual absl::Status Commit() = 0;
  // What S3 calls the object's content, without quotes, once it is committed. A file has none.
  virtual std::string etag() const { return ""; }
};

struct ObjectEntry {
  // The whole name, from the root of the storage. A folder's ends in '/'.
  std::string name;
  uint64_t bytes = 0;
};

// A name is relative to the storage's root, with '/' between its parts. A `folder` is empty for the
// root, and otherwise ends in '/'. Errors say where they happened, and what is missing is NotFound.
// Any thread may call any method. The storage must outlast its readers and writers.
class Storage {
 public:
  enum class Depth : uint8_t {
    // The objects in a folder, and its folders.
    kChildren,
    // Every object under it, and no folders.
    kAllObjects,
  };

  virtual ~Storage() = default;

  // The path or the s3:// address by which a user knows a name.
  virtual std::string Locate(std::string_view name) const = 0;

  virtual absl::StatusOr<std::unique_ptr<ObjectReader>> Open(const std::string& name) = 0;
  virtual absl::StatusOr<std::unique_ptr<ObjectWriter>> Create(const std::string& name) = 0;
  // In the order of their names. A folder that does not exist is empty. More than kMaxListed
  // entries are an error. In a bucket, `folder` may be any beginning of a name.
  virtual absl::StatusOr<std::vector<ObjectEntry>> List(const std::string& folder, Depth depth) = 0;
  // It is no error if there is no such object.
  virtual absl::Status Remove(const std::string& name) = 0;
  // Takes away what killed writers left of an object, or of the objects in a folder. A writer that
  // is still at work on one will fail.
  virtual absl::Status RemoveDrafts(const std::string& name) = 0;

  // For small objects.
  absl::StatusOr<std::string> ReadAll(const std::string& name, size_t most_bytes);
  absl::Status WriteAll(const std::string& name, std::string_view content);
};

inline constexpr size_t kMaxListed = 1'000'000;

struct StorageOptions {
  // How long one request to S3 is tried again through an outage.
  Duration patience = 60s;
  // If set, it is asked now and then during such a request, from any thread. Its error ends that.
  std::function<absl::Status()> keep_going;
  // If not, a request gets one attempt, and the patience is only for a silent connection.
  bool retry = true;
};

struct StoredObject {
  std::string location() const { return storage->Locate(name); }

  std::shared_ptr<Storage> storage;
  std::string name;
};

// Whether it begins with "s3://".
bool IsS3Location(std::string_view location);
// If it looks like a URL or another machine's path: what comes before the colon. An error should
// repeat no more than this, as a password may follow.
std::optional<std::string_view> SchemeOf(std::string_view location);
// Refuses what is neither a path nor a well-formed s3://BUCKET[/PREFIX], such as another scheme.
absl::Status CheckLocation(std::string_view location);
// Nothing is made or contacted until the storage is used. For S3, the endpoint, the region and the
// credentials come from AWS's variables and profiles.
absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(const std::string& location,
                                                     StorageOptions options = {});
// For s3://BUCKET/KEY. The storage is the whole bucket.
absl::StatusOr<StoredObject> ObjectInBucket(const std::string& location, StorageOptions options);

}  // namespace roundel::transfer
