#include "node/replica/bulk_queue.h"

namespace roundel::node {
namespace {

// A caller tries another replica after 250 ms of silence.
constexpr int kTicksBetweenWords = 2;
// For a caller that does not say.
constexpr Duration kUsualTimeout = 1s;
// A decoded item or expression takes up to this many times its encoding.
constexpr size_t kDecodedFactor = 48;

Admission::Request RequestFor(const wire::Request& request, TableId table, size_t held_bytes,
                              Instant now, const std::atomic<bool>& cancelled) {
  const Duration timeout = request.timeout_millis() != 0
                               ? std::chrono::milliseconds(request.timeout_millis())
                               : kUsualTimeout;
  // Two reads keep the bulk loop busy. A second write might be to the same item, and so in vain.
  size_t at_once = request.has_read_range() ? 2 : 1;
  // Most searches are so short that the two loops would otherwise wake for each.
  if (request.has_search()) at_once = 8;
  return {.flow = {.table = table.value, .operation = static_cast<uint64_t>(request.kind_case())},
          .bytes = held_bytes,
          .guessed_bytes = Admission::kWindowBytes / at_once,
          .memory = held_bytes + kDecodedFactor * request.read_range().filter().size(),
          .deadline = now + timeout,
          .abandoned = &cancelled};
}

}  // namespace

BulkQueue::Job::Job(BulkQueue& queue, const Call& call, TableId table, size_t held_bytes)
    : queue_(queue),
      call_(call),
      place_(queue.jobs_.insert(queue.jobs_.end(), this)),
      ticket_(queue.admission_,
              RequestFor(call.request, table, held_bytes, queue.loop_.Now(), cancelled_)) {}

void BulkQueue::Cancel(const Call& cancellation) {
  for (Job* job : jobs_) {
    if (job->call_.request.call() == cancellation.request.cancel() &&
        job->call_.caller.SharesLinkWith(cancellation.caller)) {
      job->cancelled_ = true;
    }
  }
}

void BulkQueue::Tick() {
  if (++ticks_ % kTicksBetweenWords != 0) return;
  for (const Job* job : jobs_) {
    const wire::Request& request = job->call_.request;
    if (request.timeout_millis() == 0 || !job->wanted()) continue;
    wire::Reply word = ReplyOf(wire::WORKING);
    word.set_partition(request.partition());
    job->call_.caller.Answer(std::move(word));
  }
}

}  // namespace roundel::node
