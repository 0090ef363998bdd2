// A backup's object of items or of changes. docs/backups.md gives the format. Errors name it.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "backup/sealed_object.h"
#include "roundel/v1/backup.pb.h"
#include "roundel/v1/item.pb.h"
#include "transfer/gzip.h"
#include "transfer/storage.h"

struct evp_md_ctx_st;

namespace roundel::backup {

// The size and the checksum of the bytes that have passed, and a count for the caller to keep.
class ObjectTally {
 public:
  ObjectTally();

  void Add(std::string_view bytes);
  // Without a name. Nothing may be added afterwards.
  v1::BackupObject Finish();

  uint64_t records = 0;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
  uint64_t bytes_ = 0;
};

class RecordWriter {
 public:
  RecordWriter(std::unique_ptr<transfer::ObjectWriter> object, const std::string& name,
               const std::optional<encryption::Key>& key);

  // Takes a v1::Item in an object of items, and a v1::WriteRequest in one of changes.
  absl::Status Add(const google::protobuf::MessageLite& record);
  // Says what the object will be, without its name. Only Commit may follow.
  absl::StatusOr<v1::BackupObject> Finish();
  absl::Status Commit() { return object_->Commit(); }

 private:
  absl::Status Flush(bool last);

  std::unique_ptr<transfer::ObjectWriter> object_;
  std::optional<ObjectSealer> sealer_;
  ObjectTally tally_;
  std::string pending_;
};

class RecordReader {
 public:
  static absl::StatusOr<std::unique_ptr<RecordReader>> Open(
      transfer::Storage& destination, const std::string& name, bool changes,
      const std::optional<encryption::Key>& key);
  RecordReader(std::unique_ptr<transfer::ObjectReader> object, const std::string& name,
               std::string location, bool changes, const std::optional<encryption::Key>& key);

  // An item comes as a put. False at the end of the object.
  absl::StatusOr<bool> Next(v1::WriteRequest& write);
  // One of these two may follow that. The first says what the object was, without its name.
  v1::BackupObject Finish() { return tally_.Finish(); }
  absl::Status CheckAgainst(const v1::BackupObject& listed);

 private:
  // Whether that many bytes are at hand, or else the object has ended.
  absl::StatusOr<bool> Buffer(size_t bytes);
  absl::Status Damage() const;

  const std::string location_;
  const bool changes_;
  ObjectTally tally_;
  transfer::Gunzip inflated_;
  std::string buffer_;
  size_t next_ = 0;
};

}  // namespace roundel::backup
