#include "transfer/scan_copy.h"

#include <absl/cleanup/cleanup.h>

#include <atomic>
#include <future>
#include <stop_token>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/terminal.h"
#include "transfer/parallel_for.h"

namespace roundel::transfer {
namespace {

struct ScanCopy {
  absl::Status CopySegment(size_t segment, const std::stop_token& stop);
  absl::Status Reject(const absl::Status& cause);

  const SourceOptions& source;
  TargetTable& target;
  Checkpoint& checkpoint;
  Progress& progress;
  const uint64_t max_errors;
  const std::vector<CopyState::Segment> starts;
  std::atomic<uint64_t> rejected = 0;
};

absl::Status ScanCopy::CopySegment(size_t segment, const std::stop_token& stop) {
  if (starts[segment].done) return absl::OkStatus();
  SourceTable table(source);
  std::stop_source abandon;
  const std::stop_callback pass_on(stop, [&abandon] { abandon.request_stop(); });
  // The next page is read while this one is written.
  const auto read_after = [&](const item::Item& key) {
    return std::async(std::launch::async, [&, key] {
      return table.Scan(segment, starts.size(), key, abandon.get_token());
    });
  };
  auto next = read_after(starts[segment].last_key);
  // The future's destructor waits for the read, which may be throttled for ever.
  const absl::Cleanup stop_reading = [&abandon] { abandon.request_stop(); };

  uint64_t left_out = 0;
  const TargetTable::Refused refused = [&](const absl::Status& cause) {
    ++left_out;
    return Reject(cause);
  };
  while (next.valid()) {
    ASSIGN_OR_RETURN(const SourcePage page, next.get());
    if (!page.last_key.empty()) next = read_after(page.last_key);
    const uint64_t left_out_before = left_out;
    RETURN_IF_ERROR(target.Put(page.items, checkpoint, refused, stop));
    progress.Advance(page.items.size() - (left_out - left_out_before), page.items.size());
    if (left_out > 0) continue;
    RETURN_IF_ERROR(checkpoint.Change([&](CopyState& state) {
      state.segments[segment] = {.last_key = page.last_key, .done = page.last_key.empty()};
      state.scanned += page.items.size();
    }));
  }
  return absl::OkStatus();
}

absl::Status ScanCopy::Reject(const absl::Status& cause) {
  const uint64_t count = ++rejected;
  if (count <= max_errors) PrintNote(MessageOf(cause));
  if (count < max_errors) return absl::OkStatus();
  return Invalid("stopped at {}; --max-errors allows more", Counted(max_errors, "bad record"));
}

}  // namespace

absl::StatusOr<uint64_t> CopySegments(const SourceOptions& source, TargetTable& target,
                                      Checkpoint& checkpoint, size_t parallel, uint64_t max_errors,
                                      Progress& progress) {
  ScanCopy copy{source, target, checkpoint, progress, max_errors, checkpoint.state().segments};
  const auto work = [&copy](size_t segment, size_t /*thread*/, const std::stop_token& stop) {
    return copy.CopySegment(segment, stop);
  };
  RETURN_IF_ERROR(ParallelFor(copy.starts.size(), parallel, work));
  return copy.rejected.load();
}

}  // namespace roundel::transfer
