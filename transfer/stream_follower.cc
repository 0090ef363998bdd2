#include "transfer/stream_follower.h"

#include <algorithm>
#include <span>
#include <thread>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "transfer/parallel_for.h"

namespace roundel::transfer {
namespace {

// As often as Lambda polls a shard.
constexpr Duration kPollInterval = 250ms;
constexpr Duration kSurveyInterval = 10s;
constexpr Duration kPauseInOutage = 1s;
// A record may show in AWS's stream a moment after its write was answered.
constexpr Duration kQuietSpell = 2s;
// A reader whose records are this old has more waiting.
constexpr Duration kBacklogAge = 3s;

// AWS gives empty pages for the stretches of a shard in which nothing was written, and never says
// that a reader is at the end. We take a reader to be there if it was near the present already, or
// after a long run of empty pages.
constexpr Duration kNearPresent = 30s;
constexpr size_t kEmptyPagesToEnd = 500;
constexpr size_t kEmptyPagesInPass = 50;

// Even the largest items then fit one answer.
constexpr size_t kKeysInRead = 25;

constexpr std::string_view kBeginAgain = "delete the target table, and run this again";

WallTime WallNow() { return std::chrono::system_clock::now(); }
Instant SteadyNow() { return std::chrono::steady_clock::now(); }

bool HasEnded(const ShardFrontier::value_type& shard) { return shard.second.ended; }

void PassPage(const SourceRecords& page, ShardPosition& position) {
  if (!page.records.empty()) position = {.sequence = page.records.back().sequence, .after = true};
  position.ended = page.next_iterator.empty();
}

absl::Status CannotFollow(std::string_view cause) {
  return absl::FailedPreconditionError(
      fmt::format("{}, so the target may lack changes; {}", cause, kBeginAgain));
}

}  // namespace

StreamFollower::StreamFollower(const SourceOptions& source, const SourceDescription& description,
                               TargetTable& target, Checkpoint& checkpoint, size_t parallel)
    : source_identity_(description.identity),
      stream_arn_(checkpoint.state().stream_arn),
      retry_(source.endpoint.patience.retry),
      target_(target),
      checkpoint_(checkpoint) {
  connections_.reserve(parallel);
  for (size_t i = 0; i < parallel; ++i) {
    connections_.push_back(
        {SourceTable(source), SourceStream(source.streams_endpoint, stream_arn_)});
  }
}

absl::Status StreamFollower::ForEachUnendedShard(const ShardWork& work) {
  std::vector<std::string> shards;
  for (const auto& [id, position] : frontier_) {
    cursors_.try_emplace(id);
    if (!position.ended) shards.push_back(id);
  }
  return ParallelFor(shards.size(), connections_.size(),
                     [&](size_t index, size_t thread, const std::stop_token& stop) {
                       return work(shards[index], connections_[thread], stop);
                     });
}

absl::StatusOr<ShardFrontier> StreamFollower::FindStart() {
  ASSIGN_OR_RETURN(const StreamListing listing, connections_.front().stream.List());
  frontier_ = OpenFrontier(listing.shards);
  if (listing.status != "ENABLED" || frontier_.empty()) {
    return absl::FailedPreconditionError(
        "the source's stream is still being turned on or off; run this again once it is ENABLED");
  }
  // No iterator outlasts a long scan, so the place must be a record's number. A busy shard soon has
  // a new record to give one, which saves reading the hours before it.
  RETURN_IF_ERROR(ForEachUnendedShard(
      [this](const std::string& shard, Connections& connections, const std::stop_token& stop) {
        ASSIGN_OR_RETURN(cursors_.at(shard).iterator,
                         connections.stream.Iterator(shard, "LATEST", "", stop));
        return absl::OkStatus();
      }));
  std::this_thread::sleep_for(kPollInterval);
  RETURN_IF_ERROR(ForEachUnendedShard(
      [this](const std::string& shard, Connections& connections, const std::stop_token& stop) {
        return SkipToEnd(shard, connections.stream, stop);
      }));
  cursors_.clear();
  return frontier_;
}

// Stopping short of the end costs only the time to apply old records.
absl::Status StreamFollower::SkipToEnd(const std::string& shard, SourceStream& stream,
                                       const std::stop_token& stop) {
  ShardPosition& position = frontier_.at(shard);
  const WallTime began = WallNow();
  absl::StatusOr<SourceRecords> page = stream.Read(cursors_.at(shard).iterator, stop);
  if (page.ok()) PassPage(*page, position);
  if (position.after || position.ended) return absl::OkStatus();
  if (!absl::IsAborted(page.status())) RETURN_IF_ERROR(page.status());

  ASSIGN_OR_RETURN(std::string iterator, stream.Iterator(shard, "TRIM_HORIZON", "", stop));
  do {
    page = stream.Read(iterator, stop);
    RETURN_IF_ERROR(page.status());
    PassPage(*page, position);
    iterator = page->next_iterator;
  } while (!position.ended && !page->records.empty() && page->records.back().written < began);
  return absl::OkStatus();
}

absl::Status StreamFollower::CheckPlace() {
  frontier_ = checkpoint_.state().frontier;
  RETURN_IF_ERROR(Survey());
  return ForEachUnendedShard(
      [this](const std::string& shard, Connections& connections, const std::stop_token& stop) {
        return OpenIterator(shard, connections.stream, stop);
      });
}

absl::Status StreamFollower::OpenIterator(const std::string& shard, SourceStream& stream,
                                          const std::stop_token& stop) {
  const ShardPosition& position = frontier_.at(shard);
  absl::StatusOr<std::string> iterator =
      stream.Iterator(shard, position.after ? "AFTER_SEQUENCE_NUMBER" : "AT_SEQUENCE_NUMBER",
                      position.sequence, stop);
  RETURN_IF_ERROR(ExplainLoss(iterator.status()));
  Cursor& cursor = cursors_.at(shard);
  cursor.iterator = *std::move(iterator);
  cursor.empty_pages = 0;
  return absl::OkStatus();
}

absl::Status StreamFollower::ReadShard(const std::string& shard, Connections& connections,
                                       const std::stop_token& stop) {
  Cursor& cursor = cursors_.at(shard);
  for (size_t pages = 0; pages < kEmptyPagesInPass; ++pages) {
    if (cursor.iterator.empty()) RETURN_IF_ERROR(OpenIterator(shard, connections.stream, stop));
    const WallTime asked = WallNow();
    absl::StatusOr<SourceRecords> page = connections.stream.Read(cursor.iterator, stop);
    if (absl::IsAborted(page.status())) {
      cursor.iterator.clear();
      continue;
    }
    RETURN_IF_ERROR(ExplainLoss(page.status()));
    ShardPosition position = frontier_.at(shard);
    PassPage(*page, position);

    bool enough = true;
    if (!page->records.empty()) {
      const WallTime written = std::min(page->records.back().written, asked);
      const size_t count = page->records.size();
      RETURN_IF_ERROR(Apply(std::move(page->records), connections.table, stop));
      changes_ += count;
      cursor.reached = std::max(written, cursor.reached.value_or(written));
      cursor.empty_pages = 0;
      if (asked - written > kBacklogAge) behind_ = true;
    } else if (position.ended) {
      // Its children go on from what it had reached, as it may have closed long ago.
    } else if (connections.stream.empty_page_is_last() ||
               (cursor.reached && asked - *cursor.reached < kNearPresent) ||
               ++cursor.empty_pages >= kEmptyPagesToEnd) {
      cursor.reached = asked;
      cursor.empty_pages = 0;
    } else {
      enough = false;
    }
    cursor.iterator = std::move(page->next_iterator);
    frontier_.at(shard) = position;
    if (enough || position.ended) return absl::OkStatus();
  }
  behind_ = true;
  return absl::OkStatus();
}

absl::Status StreamFollower::Apply(std::vector<SourceRecord> records, SourceTable& table,
                                   const std::stop_token& stop) {
  const item::KeySchema& schema = target_.key();
  // Only an item's last record counts, and a batch cannot have one key twice.
  std::map<std::string, SourceRecord> latest;
  for (SourceRecord& record : records) {
    RETURN_IF_ERROR(item::ValidateKey(schema, record.key));
    const std::string key = item::EncodeKey(schema, record.key);
    latest[key] = std::move(record);
  }
  std::vector<item::Item> images;
  std::vector<item::Item> removed;
  std::vector<item::Item> unknown;
  for (auto& [key, record] : latest) {
    if (record.removed) {
      removed.push_back(std::move(record.key));
    } else if (record.image.empty()) {
      unknown.push_back(std::move(record.key));
    } else {
      images.push_back(std::move(record.image));
    }
  }
  // To go on without an item would leave the target unequal for good.
  const TargetTable::Refused fail = [](const absl::Status& cause) { return cause; };
  RETURN_IF_ERROR(target_.Erase(removed, stop));
  RETURN_IF_ERROR(target_.Put(images, checkpoint_, fail, stop));
  // An item that has changed again since, or is gone, has a later record too.
  for (std::span<const item::Item> keys = unknown; !keys.empty();) {
    const std::span<const item::Item> some = keys.first(std::min(keys.size(), kKeysInRead));
    keys = keys.subspan(some.size());
    ASSIGN_OR_RETURN(const std::vector<item::Item> items,
                     table.Get({some.begin(), some.end()}, stop));
    RETURN_IF_ERROR(target_.Put(items, checkpoint_, fail, stop));
  }
  return absl::OkStatus();
}

absl::Status StreamFollower::Survey() {
  RETURN_IF_ERROR(target_.Describe().status());
  ASSIGN_OR_RETURN(const SourceDescription source, connections_.front().table.Describe());
  if (source.identity != source_identity_) {
    return CannotFollow("the source table was deleted and created again");
  }
  if (!source.stream_arn.empty() && source.stream_arn != stream_arn_) {
    return CannotFollow("the source's stream was replaced by another");
  }
  const absl::StatusOr<StreamListing> listing = connections_.front().stream.List();
  RETURN_IF_ERROR(ExplainLoss(listing.status()));
  RETURN_IF_ERROR(ExplainLoss(AdvanceFrontier(frontier_, listing->shards)));
  for (const auto& [id, position] : frontier_) {
    const auto parent = cursors_.find(listing->shards.shards.at(id).parent);
    if (parent != cursors_.end())
      cursors_.try_emplace(id, Cursor{.reached = parent->second.reached});
  }
  std::erase_if(cursors_, [this](const auto& entry) { return !frontier_.contains(entry.first); });
  stream_off_ = listing->status == "DISABLED";
  surveyed_ = SteadyNow();
  return absl::OkStatus();
}

std::optional<WallTime> StreamFollower::Reached() const {
  WallTime least = WallNow();
  for (const auto& [id, position] : frontier_) {
    if (position.ended && stream_off_) continue;
    const auto cursor = cursors_.find(id);
    if (cursor == cursors_.end() || !cursor->second.reached) return std::nullopt;
    least = std::min(least, *cursor->second.reached);
  }
  return least;
}

bool StreamFollower::IsQuiet() const {
  // A shard without an iterator has not been read yet, or has ended and its children have not.
  return std::ranges::all_of(frontier_, [this](const ShardFrontier::value_type& shard) {
    const auto cursor = cursors_.find(shard.first);
    return cursor != cursors_.end() && !cursor->second.iterator.empty() &&
           cursor->second.reached >= last_change_ + kQuietSpell;
  });
}

absl::StatusOr<bool> StreamFollower::Pass(FollowUntil until) {
  const absl::Status read = ForEachUnendedShard(
      [this](const std::string& shard, Connections& connections, const std::stop_token& stop) {
        return ReadShard(shard, connections, stop);
      });
  if (status_.changes != changes_) last_change_ = WallNow();
  status_.changes = changes_;
  if (frontier_ != stored_frontier_) {
    RETURN_IF_ERROR(checkpoint_.Change([this](CopyState& state) { state.frontier = frontier_; }));
    stored_frontier_ = frontier_;
  }
  RETURN_IF_ERROR(read);

  const auto is_quiet = [&] { return until == FollowUntil::kCaughtUp && IsQuiet(); };
  if (is_quiet() || std::ranges::any_of(frontier_, HasEnded) ||
      SteadyNow() - surveyed_ >= kSurveyInterval) {
    RETURN_IF_ERROR(Survey());
  }
  const bool read_to_end = stream_off_ && std::ranges::all_of(frontier_, HasEnded);
  const bool wants_end = read_to_end || (is_quiet() && !stream_off_);

  // In a backlog, more items that do not fit an index may be about to come.
  const std::optional<WallTime> reached = Reached();
  const bool near_end = reached && WallNow() - *reached < kNearPresent;
  const bool some_removed = !checkpoint_.state().removed_indexes.empty();
  if (some_removed) status_.indexes_ready = false;
  if (!status_.indexes_ready && (!some_removed || near_end || wants_end)) {
    ASSIGN_OR_RETURN(status_.indexes_ready, target_.RestoreIndexes(checkpoint_));
  }
  if (!wants_end || !status_.indexes_ready) return false;
  if (!read_to_end || until == FollowUntil::kStreamOff) return true;
  return absl::FailedPreconditionError(fmt::format(
      "the source's stream was turned off, and all its records are applied; if the source was "
      "written after that, turn the stream on, {}",
      kBeginAgain));
}

absl::Status StreamFollower::Follow(FollowUntil until, const Report& report) {
  stored_frontier_ = checkpoint_.state().frontier;
  frontier_ = stored_frontier_;
  cursors_.clear();
  last_change_ = WallNow();
  while (true) {
    const Instant began = SteadyNow();
    behind_ = false;
    const absl::StatusOr<bool> done = Pass(until);
    const bool outage =
        absl::IsUnavailable(done.status()) || absl::IsDeadlineExceeded(done.status());
    if (!done.ok() && !(outage && retry_)) return done.status();
    if (outage) PrintNote(fmt::format("{}; trying again", MessageOf(done.status())));

    status_.lag.reset();
    if (const std::optional<WallTime> reached = Reached()) status_.lag = WallNow() - *reached;
    status_.quiet_for = WallNow() - last_change_;
    report(status_);
    if (done.value_or(false)) return absl::OkStatus();
    if (outage) {
      std::this_thread::sleep_for(kPauseInOutage);
    } else if (!behind_) {
      std::this_thread::sleep_until(began + kPollInterval);
    }
  }
}

absl::Status StreamFollower::ExplainLoss(const absl::Status& status) const {
  if (!absl::IsOutOfRange(status) && !absl::IsNotFound(status)) return status;
  return CannotFollow(fmt::format("the source has trimmed records of {} that the copy needs ({})",
                                  stream_arn_, MessageOf(status)));
}

}  // namespace roundel::transfer
