#pragma once

#include <absl/status/statusor.h>
#include <prometheus/registry.h>

#include <memory>
#include <string>
#include <thread>

namespace roundel::server {

// Appends the audit log's lines on a thread of its own, so that no request waits for a disk or a
// pipe. Lines that cannot be written are counted, in a metric and in the log itself.
class AuditFile {
 public:
  // "-" is standard output. A file is opened anew for each batch of lines, so it can be rotated by
  // renaming it.
  static absl::StatusOr<std::unique_ptr<AuditFile>> Open(std::string path,
                                                         prometheus::Registry& metrics);
  // Waits a moment for the lines that are left.
  ~AuditFile();

  // Lines are held until this is called, so that a server's first line stays its first.
  void Start();
  // As router::RequestLogOptions::audit. Any thread may call it.
  void Add(std::string line, bool routine);

 private:
  // The thread shares it, since one that is stuck in a write is left behind.
  struct Queue;

  explicit AuditFile(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}

  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace roundel::server
