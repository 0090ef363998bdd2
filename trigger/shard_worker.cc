#include "trigger/shard_worker.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "item/utf8.h"

namespace roundel::trigger {
namespace {

constexpr Duration kFirstPause = 100ms;
constexpr Duration kLongestPause = 5s;
constexpr Duration kWatchInterval = 50ms;
constexpr int kPageRecords = 1000;
// A page ends at 1 MB, but one record can take 800 KB of that.
constexpr size_t kLeastBytesOfFullPage = 128 << 10;
constexpr size_t kMaxErrorBytes = 400;

bool IsError(const absl::Status& status, std::string_view name) {
  return client::DetailOf(status).name() == name;
}

// Our messages are UTF-8, which a checkpoint's must stay.
std::string ShortMessageOf(const absl::Status& status) {
  const std::string_view message = MessageOf(status);
  size_t length = std::min(message.size(), kMaxErrorBytes);
  while (length < message.size() && length > 0 && item::ContinuesCharacter(message[length]))
    --length;
  return std::string(message.substr(0, length));
}

}  // namespace

bool CallSlots::Take(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto place = waiting_.emplace(waiting_.end());
  const bool taken =
      changed_.wait(lock, stop, [&] { return free_ > 0 && place == waiting_.begin(); });
  waiting_.erase(place);
  if (taken) --free_;
  changed_.notify_all();
  return taken;
}

void CallSlots::Return() {
  const std::lock_guard lock(mutex_);
  ++free_;
  changed_.notify_all();
}

ShardWorker::ShardWorker(Shared& shared, const v1::ShardLease& granted, Lease& lease)
    : shared_(shared),
      settings_(shared.settings),
      lease_id_(granted.id()),
      lease_(lease),
      checkpoint_(granted.checkpoint()),
      saved_(checkpoint_.SerializeAsString()),
      read_position_(checkpoint_.position()) {}

absl::Status ShardWorker::Run() {
  while (lease_.wanted() && !checkpoint_.finished()) {
    RETURN_IF_ERROR(Gather());
    if (!pending_.empty()) RETURN_IF_ERROR(Deliver(CountOfBatch()));
  }
  return absl::OkStatus();
}

absl::Status ShardWorker::Gather() {
  Instant window_ends = Now() + settings_.batch_window;
  while (lease_.wanted() && !read_to_end_ && pending_.size() < settings_.batch_size &&
         CountOfBatch() == pending_.size()) {
    if (pending_.empty()) window_ends = Now() + settings_.batch_window;
    const absl::StatusOr<bool> more = ReadPage();
    if (!more.ok()) {
      RETURN_IF_ERROR(Outlast(more.status()));
      continue;
    }
    if (pending_.empty()) {
      checkpoint_.clear_error();
      RETURN_IF_ERROR(Save());
    }
    if (*more || pending_.size() >= settings_.batch_size) continue;
    if (!pending_.empty() && Now() >= window_ends) break;
    SleepUnlessStopped(shared_.poll_interval, lease_.unwanted());
  }
  return absl::OkStatus();
}

absl::Status ShardWorker::OpenIterator() {
  v1::GetShardIteratorRequest request;
  *request.mutable_stream() = shared_.trigger.stream();
  request.set_shard_id(checkpoint_.shard_id());
  request.set_type(read_position_ == 0 ? v1::SHARD_ITERATOR_TYPE_TRIM_HORIZON
                                       : v1::SHARD_ITERATOR_TYPE_AT_SEQUENCE_NUMBER);
  if (read_position_ != 0) request.set_sequence_number(read_position_);
  ASSIGN_OR_RETURN(const auto opened, shared_.client.GetShardIterator(request));
  iterator_ = opened.shard_iterator();
  return absl::OkStatus();
}

absl::StatusOr<bool> ShardWorker::ReadPage() {
  const auto read = [this]() -> absl::StatusOr<v1::GetRecordsResponse> {
    if (iterator_.empty()) RETURN_IF_ERROR(OpenIterator());
    v1::GetRecordsRequest request;
    request.set_shard_iterator(std::exchange(iterator_, {}));
    request.set_limit(kPageRecords);
    return shared_.client.GetRecords(request);
  };
  absl::StatusOr<v1::GetRecordsResponse> page = read();
  if (IsError(page.status(), "ExpiredIteratorException")) page = read();
  if (IsError(page.status(), "TrimmedDataAccessException")) {
    PrintNote(
        fmt::format("{}: records were trimmed from the stream before they were read; going "
                    "on with the oldest that is kept",
                    checkpoint_.shard_id()));
    checkpoint_.set_gaps(checkpoint_.gaps() + 1);
    read_position_ = 0;
    return true;
  }
  RETURN_IF_ERROR(page.status());

  size_t bytes = 0;
  for (v1::StreamRecord& message : *page->mutable_records()) {
    bytes += message.size_bytes();
    ASSIGN_OR_RETURN(Record record, RecordOf(std::move(message), shared_.trigger));
    read_position_ = record.sequence + 1;
    const auto wants = [&record](const Filter& filter) { return filter.Matches(record.json); };
    if (settings_.filters.empty() || std::ranges::any_of(settings_.filters, wants)) {
      pending_.push_back(std::move(record));
    }
  }
  iterator_ = page->next_shard_iterator();
  read_to_end_ = iterator_.empty();
  return read_to_end_ || page->records_size() == kPageRecords || bytes >= kLeastBytesOfFullPage;
}

size_t ShardWorker::CountOfBatch() const {
  const size_t most = std::min(pending_.size(), settings_.batch_size);
  size_t bytes = EventOf({}).size();
  for (size_t count = 0; count < most; ++count) {
    bytes += pending_[count].json.size() + 1;
    if (count > 0 && bytes > kMaxEventBytes) return count;
  }
  return most;
}

absl::Status ShardWorker::Deliver(size_t count) {
  for (std::vector<Part> parts{{count}}; !parts.empty() && lease_.wanted();) {
    RETURN_IF_ERROR(Attempt(parts));
    if (parts.back().count == 0) parts.pop_back();
  }
  return absl::OkStatus();
}

absl::Status ShardWorker::Attempt(std::vector<Part>& parts) {
  Part& part = parts.back();
  if (const size_t old = CountTooOld(part.count); old > 0) return GiveUp(old, true, part);
  if (settings_.max_retries && part.failures > *settings_.max_retries) {
    return GiveUp(part.count, false, part);
  }
  const Batch batch = Batch(pending_).first(part.count);
  const std::optional<Invocation> call = Invoke(batch);
  if (!call) return absl::OkStatus();
  const absl::StatusOr<size_t> answered =
      call->status.ok() ? CountHandled(call->answer, batch) : call->status;
  const size_t handled = answered.value_or(0);
  Drop(handled, part);
  if (part.count == 0) return Save();

  NoteError(answered.ok() ? Invalid("the function reported a record in batchItemFailures")
                          : answered.status());
  RETURN_IF_ERROR(Save());
  if (call->reached && settings_.bisect && part.count > 1) {
    // An answer that names a record has made the cut already.
    if (handled > 0) return absl::OkStatus();
    const size_t half = part.count / 2;
    part.count -= half;
    parts.push_back({half});
    return absl::OkStatus();
  }
  if (call->reached) ++part.failures;
  if (!settings_.max_retries || part.failures <= *settings_.max_retries) PauseAfterFailure();
  return absl::OkStatus();
}

std::optional<Invocation> ShardWorker::Invoke(Batch batch) {
  if (!shared_.slots.Take(lease_.unwanted())) return std::nullopt;
  const absl::Cleanup give_back = [this] { shared_.slots.Return(); };
  if (!lease_.wanted()) return std::nullopt;

  const Instant deadline = Now() + settings_.function_timeout;
  std::stop_source end_call;
  const std::jthread watcher([&](const std::stop_token& over) {
    while (SleepUnlessStopped(kWatchInterval, over)) {
      if (!lease_.held() || Now() >= deadline) end_call.request_stop();
    }
  });
  Invocation call = settings_.function(EventOf(batch) + '\n', end_call.get_token());
  if (call.status.ok() || !end_call.stop_requested()) return call;
  if (Now() < deadline) return std::nullopt;
  call.status = Invalid("the function took longer than --function-timeout");
  return call;
}

size_t ShardWorker::CountTooOld(size_t count) const {
  if (!settings_.max_record_age) return 0;
  const WallTime cutoff = std::chrono::system_clock::now() - *settings_.max_record_age;
  size_t old = 0;
  while (old < count && pending_[old].written < cutoff) ++old;
  return old;
}

absl::Status ShardWorker::GiveUp(size_t count, bool too_old, Part& part) {
  const Batch batch = Batch(pending_).first(count);
  const std::string name = NoticeNameOf(batch, shared_.trigger, checkpoint_.shard_id());
  const std::string notice =
      NoticeOf(batch, {too_old, part.failures, checkpoint_.error()}, shared_.trigger,
               checkpoint_.shard_id(), std::chrono::system_clock::now());
  while (true) {
    const absl::Status stored = settings_.on_failure->WriteAll(name, notice);
    if (stored.ok()) break;
    NoteError(WithContext(stored, "cannot store a batch that is to be given up"));
    RETURN_IF_ERROR(Save());
    PauseAfterFailure();
    if (!lease_.wanted()) return absl::OkStatus();
  }
  PrintNote(fmt::format("gave up {} record{}; see {}", count, count == 1 ? "" : "s",
                        settings_.on_failure->Locate(name)));
  checkpoint_.set_records_given_up(checkpoint_.records_given_up() + count);
  Drop(count, part);
  return Save();
}

void ShardWorker::Drop(size_t count, Part& part) {
  if (count == 0) return;
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<ptrdiff_t>(count));
  part = {part.count - count};
  pause_ = {};
  checkpoint_.clear_error();
}

void ShardWorker::NoteError(const absl::Status& error) {
  const std::string message = ShortMessageOf(error);
  if (message != checkpoint_.error()) PrintNote(checkpoint_.shard_id() + ": " + message);
  checkpoint_.set_error(message);
}

absl::Status ShardWorker::Save() {
  checkpoint_.set_position(pending_.empty() ? read_position_ : pending_.front().sequence);
  checkpoint_.set_finished(read_to_end_ && pending_.empty());
  v1::SaveCheckpointRequest request;
  request.set_table_name(shared_.trigger.stream().table_name());
  request.set_trigger_id(shared_.trigger.id());
  request.set_lease_id(lease_id_);
  *request.mutable_checkpoint() = checkpoint_;
  for (const std::string next = checkpoint_.SerializeAsString(); saved_ != next;) {
    const absl::Status status = shared_.client.SaveCheckpoint(request).status();
    if (status.ok()) {
      saved_ = next;
    } else if (IsError(status, "ResourceInUseException") || !lease_.held()) {
      lease_.Lose();
      break;
    } else {
      RETURN_IF_ERROR(Outlast(status));
    }
  }
  return absl::OkStatus();
}

absl::Status ShardWorker::Outlast(const absl::Status& failure) {
  // Without the lease, even a shard that is gone is another's concern.
  if (lease_.held() && !client::DetailOf(failure).retryable()) return failure;
  std::this_thread::sleep_for(kFirstPause);
  return absl::OkStatus();
}

void ShardWorker::PauseAfterFailure() {
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  SleepUnlessStopped(pause_, lease_.unwanted());
}

}  // namespace roundel::trigger
