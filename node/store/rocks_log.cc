#include "node/store/rocks_log.h"

#include <absl/strings/ascii.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <string_view>

#include "base/log.h"
#include "base/time.h"

namespace roundel::store {
namespace {

// A stall is reported at every flush and compaction for as long as it lasts.
constexpr int kRocksLinesPerMinute = 20;
// Fewer than in a key's hash, which comes before anything of a user's.
constexpr size_t kHexDigitsOfAKey = 14;

// RocksDB lists a new folder before it has made it. And whoever opens a folder is told of a
// failure.
bool IsNeedless(std::string_view format) {
  return format.starts_with("Error when reading") ||
         format.find("DB::Open() failed") != std::string_view::npos;
}

// `allow_data_in_errors` is off, but not every message obeys it. Those that do not give a key in
// hexadecimal, in quotes, or as it is. It then begins with an id, whose bytes are not printable.
std::string_view BeforeAnyKey(std::string_view line) {
  size_t hex_digits = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool opens_quote = c == '\'' && (i == 0 || !absl::ascii_isalpha(line[i - 1]));
    if (opens_quote || !absl::ascii_isprint(c)) return line.substr(0, i);
    hex_digits = absl::ascii_isxdigit(c) && !absl::ascii_islower(c) ? hex_digits + 1 : 0;
    if (hex_digits == kHexDigitsOfAKey) return line.substr(0, i + 1 - hex_digits);
  }
  return line;
}

class RocksLog final : public rocksdb::Logger {
 public:
  RocksLog() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override {
    if (level < rocksdb::WARN_LEVEL || level == rocksdb::HEADER_LEVEL || IsNeedless(format)) return;
    const int count = CountLine();
    if (count == kRocksLinesPerMinute + 1) LogWarning("RocksDB: more is left out for a minute");
    if (count > kRocksLinesPerMinute) return;

    std::array<char, 1024> buffer{};
    std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
    std::string_view line = buffer.data();
    if (line.ends_with('\n')) line.remove_suffix(1);
    const std::string_view safe = BeforeAnyKey(line);
    LogLine(level == rocksdb::WARN_LEVEL ? Severity::kWarning : Severity::kError,
            fmt::format("RocksDB: {}{}", safe, safe == line ? "" : "[cut: it may hold a key]"));
  }

 private:
  // Returns how many lines there have been in this minute.
  int CountLine() {
    const Instant now = std::chrono::steady_clock::now();
    const std::lock_guard lock(mu_);
    if (now >= minute_ends_) {
      minute_ends_ = now + 1min;
      lines_ = 0;
    }
    return ++lines_;
  }

  std::mutex mu_;
  Instant minute_ends_;  // Guarded by mu_.
  int lines_ = 0;        // Guarded by mu_.
};

}  // namespace

std::shared_ptr<rocksdb::Logger> MakeRocksLog() { return std::make_shared<RocksLog>(); }

}  // namespace roundel::store
