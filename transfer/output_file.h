#pragma once

#include <absl/status/status.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "transfer/files.h"
#include "transfer/storage.h"

namespace roundel::transfer {

// Where an export goes. A file is written as NAME.partial and takes its name only when it is whole,
// as an object in a bucket does, so a failure leaves an earlier export as it was. Any thread may
// call Write.
class OutputFile {
 public:
  explicit OutputFile(bool gzip) : gzip_(gzip) {}
  ~OutputFile();

  // "-" is standard output.
  absl::Status Open(const std::string& path);
  absl::Status Open(StoredObject object);
  // Keeps `text` together. Unless this is the first call with a `separator`, that goes before it.
  absl::Status Write(std::string text, const std::string& separator = "");
  absl::Status Commit();

 private:
  absl::Status OpenDraft();
  absl::Status Append(std::string_view bytes);

  const bool gzip_;
  std::string name_;
  // Empty unless there is one to rename or remove.
  std::string draft_;
  File file_;
  // These two stand in for the file.
  StoredObject object_;
  std::unique_ptr<ObjectWriter> writer_;
  std::mutex mutex_;
  bool separate_ = false;  // Guarded by mutex_.
  absl::Status written_;   // Guarded by mutex_.
};

}  // namespace roundel::transfer
