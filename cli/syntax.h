// The kinds of value that flags take.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "net/address.h"

namespace roundel::cli {

template <typename T>
struct Syntax {
  // Stands for the value in --help, as "HOST:PORT" does.
  std::string name;
  std::function<absl::StatusOr<T>(std::string_view)> parse;
};

// Any UTF-8.
Syntax<std::string> Text(std::string name);
// Every path comes through these three, which refuse any other URL.
Syntax<std::string> Path(std::string name = "PATH");
inline Syntax<std::string> Folder() { return Path("DIR"); }
// A path, or s3://BUCKET/KEY.
Syntax<std::string> Location(std::string name = "LOCATION");
// What `read` makes of the file or folder at a path.
template <typename T, typename Read>
Syntax<T> ReadFrom(const Syntax<std::string>& path, Read read) {
  return {path.name, [parse = path.parse, read](std::string_view text) -> absl::StatusOr<T> {
            ASSIGN_OR_RETURN(const std::string checked, parse(text));
            return read(checked);
          }};
}
// HOST:PORT. Port 0, which asks for any free port, makes sense only for listening.
Syntax<net::Address> ListenAddress();
Syntax<std::string> Address();
// Distinct addresses, with commas between.
Syntax<std::vector<std::string>> Addresses();
// A number with an optional unit: "512MiB", "2GB".
Syntax<uint64_t> ByteCount(uint64_t least);
// Not negative, and perhaps with a fraction.
Syntax<double> Decimal(std::string name);
// More than zero seconds, perhaps with a fraction.
Syntax<Duration> Timeout(Duration longest);

absl::StatusOr<uint64_t> ParseInteger(std::string_view text, uint64_t least, uint64_t most);

// Not negative.
template <typename T>
Syntax<T> Integer(T least = 0, T most = std::numeric_limits<T>::max()) {
  return {"N", [=](std::string_view text) -> absl::StatusOr<T> {
            ASSIGN_OR_RETURN(const uint64_t value, ParseInteger(text, least, most));
            return static_cast<T>(value);
          }};
}

// One of a few words.
template <typename T>
Syntax<T> Choice(std::string name, std::vector<std::pair<std::string, T>> choices) {
  return {std::move(name),
          [choices = std::move(choices)](std::string_view text) -> absl::StatusOr<T> {
            std::string words;
            for (const auto& [word, value] : choices) {
              if (word == text) return value;
              words += (words.empty() ? "" : ", ") + word;
            }
            return Invalid("'{}' is not one of {}", text, words);
          }};
}

}  // namespace roundel::cli
