// The JSON that Lambda and a function exchange about a stream's records. There is no I/O here.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "roundel/v1/stream.pb.h"
#include "roundel/v1/trigger.pb.h"

namespace roundel::trigger {

// Of an event's records, unless there is only one.
inline constexpr size_t kMaxEventBytes = size_t{6} << 20;

struct Record {
  uint64_t sequence = 0;
  WallTime written;
  std::string json;
};
using Batch = std::span<const Record>;

absl::StatusOr<Record> RecordOf(v1::StreamRecord message, const v1::Trigger& trigger);
std::string EventOf(Batch batch);

// How many of the batch's first records the answer of a call that succeeded leaves handled: all,
// unless it has batchItemFailures. If it has more lines than its JSON, those must come first. An
// error means that the answer is unclear, and the whole batch has failed.
absl::StatusOr<size_t> CountHandled(std::string_view answer, Batch batch);
// If an answer over HTTP is a Lambda runtime's report of an error, what it says. Otherwise OK.
absl::Status RuntimeErrorIn(std::string_view answer);

// Why a batch is given up.
struct Abandonment {
  bool too_old = false;
  uint64_t calls = 0;
  // The last call's.
  std::string error;
};

// What Lambda would write to a bucket about it, with the event in `payload`.
std::string NoticeOf(Batch batch, const Abandonment& why, const v1::Trigger& trigger,
                     std::string_view shard_id, WallTime now);
// Where that goes: TABLE/TRIGGER/SHARD-FIRST-COUNT.json. Only the same records can have that name.
std::string NoticeNameOf(Batch batch, const v1::Trigger& trigger, std::string_view shard_id);

}  // namespace roundel::trigger
