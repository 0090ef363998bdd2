#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"
#include "router/dynamodb/protocol.h"

namespace roundel::router::http {

// Writes the status lines and headers of responses. For one thread.
class HeadWriter {
 public:
  HeadWriter();

  // Replaces `head`. The `extra_headers` are whole lines.
  void Write(const dynamodb::Response& response, std::string_view content_type,
             std::string_view extra_headers, WallTime now, std::string& head);

 private:
  // The lines that change only with the second, up to where the request id's count goes.
  std::string common_;
  std::chrono::sys_seconds common_time_;
  std::string id_prefix_;
  uint64_t ids_made_ = 0;
};

}  // namespace roundel::router::http
