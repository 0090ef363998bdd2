#include "router/request_log.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/log.h"
#include "base/time_text.h"
#include "item/limits.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr std::string_view kDenied = "AccessDeniedException";
// Roundel's ids and AWS's have this length. What is longer may be a secret in the wrong place.
constexpr size_t kLongestClaimShown = 20;
// When a cluster is in trouble, every request is slow.
constexpr Duration kSlowLineInterval = 200ms;

// Only valid names are written, so nothing needs escaping.
std::string ListOfTables(const Trace& trace, std::string_view quote) {
  return absl::StrJoin(trace.tables, ",", [quote](std::string* out, const std::string& name) {
    *out += fmt::format("{0}{1}{0}", quote, ValidateTableName(name).ok() ? name : "?");
  });
}

}  // namespace

void Trace::NoteTable(std::string_view name) {
  constexpr size_t kTooLongName = 256;
  name = name.substr(0, kTooLongName);
  if (name.empty() || tables.size() > item::kMaxTransactionItems) return;
  if (std::ranges::count(tables, name) == 0) tables.emplace_back(name);
}

void Trace::BeginCall(Instant now) {
  ++calls;
  if (calls_under_way++ == 0) calling_since = now;
}

void Trace::EndCall(PartitionId partition, Instant call_began, Instant now) {
  if (--calls_under_way == 0) calling += now - calling_since;
  if (now - call_began < longest_call) return;
  longest_call = now - call_began;
  slowest_partition = partition;
}

void RequestLog::Finish(const Trace& trace, std::string_view error) {
  const bool data = trace.operation.data;
  // Whoever is not identified can claim any operation. A refused key has a line of its own.
  if (options_.audit && trace.identified && (!data || options_.audit_data || error == kDenied)) {
    Audit(trace, error, /*routine=*/data || !error.empty());
  }
  // Other operations wait by design.
  if (!data || options_.slow == Duration::zero()) return;
  const Instant now = loop_.Now();
  if (now - trace.began >= options_.slow) LogSlow(trace, error, now);
}

void RequestLog::Refuse(Trace trace, std::string_view claimed_key, std::string_view error) const {
  if (!options_.audit) return;
  const bool shown = claimed_key.size() <= kLongestClaimShown &&
                     std::ranges::all_of(claimed_key, absl::ascii_isalnum);
  trace.key_id = shown ? claimed_key : "?";
  Audit(trace, error, /*routine=*/true);
}

void RequestLog::Audit(const Trace& trace, std::string_view error, bool routine) const {
  std::string line = fmt::format(
      R"({{"time":"{}","operation":"{}","key":"{}","address":"{}","door":"{}","tables":[{}],)"
      R"("outcome":"{}")",
      TimeToText(absl::FromChrono(loop_.WallClock()), Precision::kMillis), trace.operation.name,
      trace.key_id, trace.origin.ip(), trace.door, ListOfTables(trace, "\""),
      error.empty() ? "OK" : error);
  if (error == kDenied) line += fmt::format(R"(,"denied":"{}")", trace.denied_action);
  if (!trace.subject_key.empty()) line += fmt::format(R"(,"subject":"{}")", trace.subject_key);
  options_.audit(line + "}", routine);
}

void RequestLog::LogSlow(const Trace& trace, std::string_view error, Instant now) {
  if (now < next_slow_line_) {
    ++slow_unlogged_;
    return;
  }
  next_slow_line_ = now + kSlowLineInterval;
  const auto millis = [](Duration time) { return fmt::format("{:.1f}", Seconds(time) * 1000); };
  const Duration total = now - trace.began;
  std::string line = fmt::format(
      "slow request: operation={} tables={} key={} address={} outcome={} total_ms={} queued_ms={} "
      "router_ms={} nodes_ms={} calls={}",
      trace.operation.name, ListOfTables(trace, ""), trace.key_id, trace.origin.ip(),
      error.empty() ? "OK" : error, millis(total), millis(trace.queued),
      millis(total - trace.queued - trace.calling), millis(trace.calling), trace.calls);
  if (trace.calls > 0) {
    line += fmt::format(" slowest_partition={} slowest_call_ms={}", trace.slowest_partition,
                        millis(trace.longest_call));
  }
  if (slow_unlogged_ > 0) line += fmt::format(" unlogged={}", std::exchange(slow_unlogged_, 0));
  LogLine(Severity::kInfo, line);
}

}  // namespace roundel::router
