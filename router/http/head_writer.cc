#include "router/http/head_writer.h"

#include <absl/time/time.h>
#include <fmt/core.h>
#include <zlib.h>

#include <iterator>
#include <random>

namespace roundel::router::http {
namespace {

// AWS's request ids have 52 characters: ours are this many random ones, and a count in 16.
constexpr size_t kIdPrefixDigits = 36;

std::string_view ReasonOf(int status) {
  switch (status) {
    case 400:
      return "Bad Request";
    case 401:
      return "Unauthorized";
    case 403:
      return "Forbidden";
    case 404:
      return "Not Found";
    case 405:
      return "Method Not Allowed";
    case 413:
      return "Content Too Large";
    case 415:
      return "Unsupported Media Type";
    case 421:
      return "Misdirected Request";
    case 431:
      return "Request Header Fields Too Large";
    case 500:
      return "Internal Server Error";
    case 503:
      return "Service Unavailable";
    default:
      return status == 200 ? "OK" : "";
  }
}

uLong Crc32Of(std::string_view body) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
}

}  // namespace

HeadWriter::HeadWriter() {
  std::random_device random;
  while (id_prefix_.size() < kIdPrefixDigits) id_prefix_ += fmt::format("{:04X}", random() >> 16);
}

void HeadWriter::Write(const dynamodb::Response& response, std::string_view content_type,
                       std::string_view extra_headers, WallTime now, std::string& head) {
  if (const auto second = std::chrono::floor<std::chrono::seconds>(now); second != common_time_) {
    common_time_ = second;
    const std::string date =
        absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::FromChrono(now), absl::UTCTimeZone());
    common_ = fmt::format("Server: Roundel\r\nDate: {}\r\nx-amzn-RequestId: {}", date, id_prefix_);
  }
  head.clear();
  fmt::format_to(std::back_inserter(head),
                 "HTTP/1.1 {} {}\r\n{}{:016X}\r\nContent-Type: {}\r\n"
                 "Content-Length: {}\r\nx-amz-crc32: {}\r\n{}\r\n",
                 response.status, ReasonOf(response.status), common_, ++ids_made_, content_type,
                 response.body.size(), Crc32Of(response.body), extra_headers);
}

}  // namespace roundel::router::http
