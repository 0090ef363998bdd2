#include "cli/syntax.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "transfer/storage.h"

namespace roundel::cli {
namespace {

struct ByteUnit {
  const char* suffix;
  double bytes;
};

constexpr auto kByteUnits = std::to_array<ByteUnit>({
    {"", 1},
    {"B", 1},
    {"KB", 1e3},
    {"MB", 1e6},
    {"GB", 1e9},
    {"TB", 1e12},
    {"KiB", 0x1p10},
    {"MiB", 0x1p20},
    {"GiB", 0x1p30},
    {"TiB", 0x1p40},
});

template <typename T>
bool ParseWhole(std::string_view text, T& value) {
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && stop == text.data() + text.size();
}

absl::StatusOr<double> ParseDecimal(std::string_view text) {
  double value = 0;
  if (!ParseWhole(text, value) || !std::isfinite(value) || value < 0) {
    return Invalid("'{:.60}' is not a number of 0 or more", text);
  }
  return value;
}

absl::StatusOr<uint64_t> ParseByteCount(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string suffix(text.substr(digits));
  const absl::StatusOr<double> count = ParseDecimal(text.substr(0, digits));
  for (const ByteUnit& unit : kByteUnits) {
    if (count.ok() && absl::EqualsIgnoreCase(suffix, unit.suffix) && *count * unit.bytes < 0x1p62) {
      return static_cast<uint64_t>(*count * unit.bytes);
    }
  }
  return Invalid("'{:.60}' is not a size such as 512MiB or 2GB", text);
}

absl::StatusOr<std::string> ParsePath(std::string_view text) {
  if (text.empty()) return Invalid("give a path");
  const std::optional<std::string_view> scheme = transfer::SchemeOf(text);
  if (!scheme) return std::string(text);
  return Invalid(
      "'{:.60}://...' is a URL, and only a local path will do; copy the files with a tool such as "
      "`aws s3 sync`, or put ./ before a folder of that name",
      *scheme);
}

absl::StatusOr<std::string> ParseLocation(std::string_view text) {
  RETURN_IF_ERROR(transfer::CheckLocation(text));
  return std::string(text);
}

absl::StatusOr<std::string> ParseRemoteAddress(std::string_view text) {
  ASSIGN_OR_RETURN(const net::Address address, net::ParseAddress(text));
  if (address.port == 0) return Invalid("'{}' needs the server's port, which is never 0", text);
  return address.ToString();
}

absl::StatusOr<std::vector<std::string>> ParseRemoteAddresses(std::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(text), ',');
  std::vector<std::string> addresses;
  for (const std::string& part : parts) {
    ASSIGN_OR_RETURN(std::string address, ParseRemoteAddress(part));
    if (std::ranges::count(addresses, address) > 0) return Invalid("{} is given twice", address);
    addresses.push_back(std::move(address));
  }
  return addresses;
}

}  // namespace

Syntax<std::string> Text(std::string name) {
  return {std::move(name), [](std::string_view text) -> absl::StatusOr<std::string> {
            if (!simdjson::validate_utf8(text)) return Invalid("the text is not UTF-8");
            return std::string(text);
          }};
}

Syntax<std::string> Location(std::string name) { return {std::move(name), ParseLocation}; }

Syntax<std::string> Path(std::string name) { return {std::move(name), ParsePath}; }

Syntax<net::Address> ListenAddress() { return {"HOST:PORT", net::ParseAddress}; }

Syntax<std::string> Address() { return {"HOST:PORT", ParseRemoteAddress}; }

Syntax<std::vector<std::string>> Addresses() { return {"HOST:PORT,...", ParseRemoteAddresses}; }

Syntax<uint64_t> ByteCount(uint64_t least) {
  return {"SIZE", [least](std::string_view text) -> absl::StatusOr<uint64_t> {
            ASSIGN_OR_RETURN(const uint64_t bytes, ParseByteCount(text));
            if (bytes < least) return Invalid("'{}' is under the least, {}KiB", text, least >> 10);
            return bytes;
          }};
}

Syntax<double> Decimal(std::string name) { return {std::move(name), ParseDecimal}; }

Syntax<Duration> Timeout(Duration longest) {
  return {"SECONDS", [longest](std::string_view text) -> absl::StatusOr<Duration> {
            ASSIGN_OR_RETURN(const double seconds, ParseDecimal(text));
            if (seconds == 0 || seconds > Seconds(longest)) {
              return Invalid("give more than 0 and at most {} seconds", Seconds(longest));
            }
            return std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds));
          }};
}

absl::StatusOr<uint64_t> ParseInteger(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  if (!ParseWhole(text, value) || value < least || value > most) {
    return Invalid("'{:.60}' is not a whole number from {} to {}", text, least, most);
  }
  return value;
}

}  // namespace roundel::cli
