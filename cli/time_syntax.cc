#include "cli/time_syntax.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <optional>

namespace roundel::cli {
namespace {

struct TimeUnit {
  std::string_view word;
  int64_t seconds;
};

constexpr auto kTimeUnits = std::to_array<TimeUnit>(
    {{"weeks", 604'800}, {"days", 86'400}, {"hours", 3600}, {"minutes", 60}, {"seconds", 1}});

// Any beginning of a unit's name will do, and so will "hrs", "mins" and "secs". But "ms" is none.
const TimeUnit* UnitNamed(std::string_view word) {
  if (word == "hr" || word == "hrs") word = "h";
  if (word == "mins" || word == "secs") word.remove_suffix(1);
  const auto* unit = std::ranges::find_if(
      kTimeUnits, [&](const TimeUnit& each) { return each.word.starts_with(word); });
  return word.empty() || unit == kTimeUnits.end() ? nullptr : unit;
}

std::string_view TakeRun(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

// Takes lower case.
std::optional<absl::Duration> ParseSpan(std::string_view text) {
  absl::Duration sum;
  do {
    double count = 0;
    if (!absl::SimpleAtod(std::string(TakeRun(text, "0123456789. ")), &count)) return std::nullopt;
    const TimeUnit* unit = UnitNamed(TakeRun(text, "abcdefghijklmnopqrstuvwxyz"));
    if (unit == nullptr) return std::nullopt;
    sum += count * absl::Seconds(unit->seconds);
    TakeRun(text, " ");
  } while (!text.empty());
  return sum;
}

absl::StatusOr<absl::Time> ParseMoment(std::string_view given) {
  const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(given)));
  if (text == "now") return absl::Now();
  if (text.ends_with("ago")) {
    if (const auto span = ParseSpan(text.substr(0, text.size() - 3))) return absl::Now() - *span;
  }
  if (absl::Time time; text.find_first_not_of("0123456789.") == std::string::npos) {
    if (absl::Duration since; absl::ParseDuration(text + "s", &since)) return time + since;
  }
  for (const std::string layout :
       {"%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d%ET%H:%M", "%Y-%m-%d %H:%M"}) {
    absl::Time time;
    if (absl::ParseTime(layout + " %Ez", text, &time, nullptr) ||
        absl::ParseTime(layout + " utc", text, &time, nullptr)) {
      return time;
    }
    if (absl::ParseTime(layout, text, &time, nullptr)) {
      return Invalid("'{}' has no time zone; add Z for UTC, or an offset such as +01:00", given);
    }
  }
  return Invalid("'{}' is not a time such as 2027-01-01T09:30:00Z or '10m ago'", given);
}

}  // namespace

Syntax<uint32_t> RecoveryPeriod() {
  return {"PERIOD", [](std::string_view given) -> absl::StatusOr<uint32_t> {
            const std::string text = absl::AsciiStrToLower(std::string(given));
            if (text == "off") return 0;
            const absl::Duration longest = absl::FromChrono(cluster::kLongestRecoveryPeriod);
            const std::optional<absl::Duration> span = text == "on" ? longest : ParseSpan(text);
            if (!span || *span < absl::Seconds(1) || *span > longest) {
              return Invalid("'{}' is not on, off, or a period from 1s to 35d", given);
            }
            return static_cast<uint32_t>(absl::ToInt64Seconds(*span));
          }};
}

std::string RecoveryPeriodToText(uint32_t seconds) {
  if (seconds == 0) return "off";
  const auto* unit =
      std::find_if(kTimeUnits.begin() + 1, kTimeUnits.end(),
                   [&](const TimeUnit& each) { return seconds % each.seconds == 0; });
  return fmt::format("{}{}", seconds / unit->seconds, unit->word.front());
}

Syntax<cluster::Stamp> Moment() {
  return {"TIME", [](std::string_view text) -> absl::StatusOr<cluster::Stamp> {
            ASSIGN_OR_RETURN(const absl::Time time, ParseMoment(text));
            if (time <= absl::UnixEpoch() || time > absl::Now() + absl::Hours(24 * 365)) {
              return Invalid("'{}' is far outside any recovery window", text);
            }
            return absl::ToUnixMicros(time);
          }};
}

}  // namespace roundel::cli
