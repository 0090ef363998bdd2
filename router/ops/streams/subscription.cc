#include "router/ops/streams/subscription.h"

#include <utility>

#include "base/status.h"

namespace roundel::router {
namespace {

constexpr size_t kFullPageBytes = 1 << 20;
constexpr size_t kSubscriptionBufferBytes = 4 * kFullPageBytes;
constexpr Duration kHeartbeatInterval = 1s;

Answer<SubscribeResponse> ResumeAt(Context context, const SubscribeRequest& request) {
  std::optional<Bookmark> bookmark = Bookmark::Decode(request.position());
  if (!bookmark) co_return Invalid("The position is not one that a subscription gave");
  CO_ASSIGN_OR_RETURN(Stream stream,
                      co_await FindStream(context, bookmark->stream, bookmark->newest()));
  const StreamName name = stream.summary().name;
  if (!bookmark->IsIn(stream) || !bookmark->Covers(stream) ||
      request.stream().table_name() != name.table_name ||
      (!request.stream().label().empty() && request.stream().label() != name.label)) {
    co_return Invalid("The position is not from a subscription to this stream");
  }
  SubscribeResponse start{std::move(stream), *std::move(bookmark)};
  co_return std::move(start);
}

// Yields a shard that has split without the stream's catalog knowing, or else zero.
Answer<ShardNumber> MoveToEnd(Context context, SubscribeResponse& start) {
  start.bookmark.positions.clear();
  std::vector<Answer<wire::StreamPage>> asks;
  for (const Shard* shard : start.stream.shards()) {
    if (start.stream.HasChildren(*shard)) continue;
    start.bookmark.positions[shard->number] = 0;
    asks.push_back(ReadShard(context, start.stream, {.shard = shard->number}));
  }
  const std::vector<absl::StatusOr<wire::StreamPage>> pages = co_await WhenAll(std::move(asks));
  auto page = pages.begin();
  for (auto& entry : start.bookmark.positions) {
    CO_RETURN_IF_ERROR(page->status());
    if ((*page)->split()) co_return entry.first;
    entry.second = (*page++)->end();
  }
  co_return ShardNumber();
}

}  // namespace

Answer<SubscribeResponse> Run(Context context, SubscribeRequest request) {
  if (!request.position().empty()) co_return co_await ResumeAt(context, request);
  SubscribeResponse start;
  const StreamName name{request.stream().table_name(), request.stream().label()};
  CO_ASSIGN_OR_RETURN(start.stream, co_await FindStream(context, name, /*confirm=*/false));
  start.bookmark.cluster = start.stream.cluster();
  start.bookmark.stream = start.stream.id();
  for (const Shard* shard : start.stream.shards()) {
    if (start.stream.FindShard(shard->parent) == nullptr)
      start.bookmark.positions[shard->number] = 0;
  }
  while (!request.from_oldest()) {
    CO_ASSIGN_OR_RETURN(const ShardNumber split, co_await MoveToEnd(context, start));
    if (split.value == 0) break;
    CO_ASSIGN_OR_RETURN(start.stream,
                        co_await AwaitChildren(context, start.bookmark.stream, split));
  }
  co_return std::move(start);
}

Subscription::Subscription(Loop& loop, cluster::Proxy& proxy, TaskScope& tasks,
                           SubscribeResponse start)
    : loop_(loop),
      proxy_(proxy),
      tasks_(tasks),
      stream_(std::move(start.stream)),
      delivered_(std::move(start.bookmark)),
      open_shards_(delivered_.positions.size()) {
  for (const auto& [shard, position] : delivered_.positions) {
    waiting_.push_back({shard, position});
  }
}

Answer<RecordBatch> Subscription::Next() {
  while (!has_news()) {
    Eventual<bool> woken;
    reader_ = &woken;
    co_await woken;
  }
  absl::StatusOr<RecordBatch> batch = TakeBatch();
  next_heartbeat_ = loop_.Now() + kHeartbeatInterval;
  StartReads();
  co_return std::move(batch);
}

void Subscription::Stop(absl::Status why) {
  failure_ = std::move(why);
  buffer_.clear();
  WakeReader();
}

void Subscription::StartReads() {
  while (failure_.ok() && !waiting_.empty() &&
         buffered_bytes_ + reserved_bytes_ < kSubscriptionBufferBytes) {
    const Follower follower = waiting_.front();
    waiting_.pop_front();
    tasks_.Spawn(Read(shared_from_this(), follower));
  }
}

Task<> Subscription::Read(std::shared_ptr<Subscription> self, Follower follower) {
  const Context context{self->loop_, self->proxy_, self->loop_.Now() + cluster::kLongestCall};
  const ShardRead read{.shard = follower.shard,
                       .position = follower.position,
                       .limit = kMaxRecordsRead,
                       .eventual = true,
                       .wait = !follower.behind};
  const size_t reserved = follower.behind ? kFullPageBytes : 0;
  self->reserved_bytes_ += reserved;
  const Stream stream = self->stream_;
  absl::StatusOr<wire::StreamPage> page = co_await ReadShard(context, stream, read);
  if (page.ok() && page->split() && !self->stream_.FindShard(follower.shard)->split()) {
    absl::StatusOr<Stream> later = co_await AwaitChildren(context, stream.id(), follower.shard);
    self->failure_.Update(later.status());
    if (later.ok()) self->Follow(*std::move(later));
  }
  self->reserved_bytes_ -= reserved;

  self->failure_.Update(page.status());
  if (self->failure_.ok()) self->Accept(follower, *std::move(page));
  self->StartReads();
  if (self->has_news()) self->WakeReader();
}

// Only a recovery takes shards away.
void Subscription::Follow(Stream later) {
  const auto is_kept = [&](const Shard* shard) {
    return later.FindShard(shard->number) != nullptr;
  };
  if (std::ranges::all_of(stream_.shards(), is_kept)) {
    stream_ = std::move(later);
  } else {
    failure_.Update(ShardNotFound());
  }
}

void Subscription::Accept(Follower follower, wire::StreamPage page) {
  // Long polls reserve no room, or a few idle shards would take it all. If many are answered at
  // once, the pages that do not fit are read again later.
  if (!follower.behind && buffered_bytes_ >= kSubscriptionBufferBytes) {
    follower.behind = true;
    waiting_.push_back(follower);
    return;
  }
  std::vector<Follower> children;
  if (IsLast(page) && page.split()) children = ChildrenOf(follower, page);
  follower.position = PositionAfter(page, follower.position);
  follower.behind = page.more();
  if (IsLast(page)) {
    // Their pages can only come behind this one in the buffer.
    waiting_.insert(waiting_.end(), children.begin(), children.end());
    open_shards_ = open_shards_ + children.size() - 1;
  } else {
    waiting_.push_back(follower);
  }

  if (page.records().empty() && children.empty()) {
    // The buffer may hold earlier records of this shard, or its parent's last.
    if (buffer_.empty()) delivered_.positions[follower.shard] = follower.position;
    return;
  }
  const size_t bytes = page.ByteSizeLong();
  buffered_bytes_ += bytes;
  buffer_.push_back(
      {follower.shard, std::move(page), follower.position, bytes, std::move(children)});
}

// A subscriber that has yet to find its oldest record goes on looking. Any other must not pass over
// records that have been trimmed.
std::vector<Subscription::Follower> Subscription::ChildrenOf(const Follower& parent,
                                                             const wire::StreamPage& last) const {
  const bool from_oldest = parent.position == 0 && last.records().empty();
  std::vector<Follower> children;
  for (const ShardNumber child : stream_.FindShard(parent.shard)->children) {
    const Shard* shard = stream_.FindShard(child);
    if (shard != nullptr) children.push_back({child, from_oldest ? 0 : shard->start()});
  }
  return children;
}

bool Subscription::has_news() const {
  return !buffer_.empty() || !failure_.ok() || open_shards_ == 0 || loop_.Now() >= next_heartbeat_;
}

// Deferred, so that the pages of one turn of the loop leave together.
void Subscription::WakeReader() {
  if (reader_ != nullptr)
    loop_.Defer([woken = std::exchange(reader_, nullptr)] { woken->Set(true); });
}

absl::StatusOr<RecordBatch> Subscription::TakeBatch() {
  if (buffer_.empty()) RETURN_IF_ERROR(failure_);
  RecordBatch batch;
  for (size_t bytes = 0; !buffer_.empty(); buffer_.pop_front()) {
    const BufferedPage& next = buffer_.front();
    bytes += next.bytes;
    if (bytes > kFullPageBytes && !batch.records.empty()) break;
    RETURN_IF_ERROR(AppendRecords(stream_, next.shard, next.page, batch.records));
    delivered_.positions[next.shard] = next.position_after;
    if (!next.children.empty()) delivered_.positions.erase(next.shard);
    for (const Follower& child : next.children) delivered_.positions[child.shard] = child.position;
    buffered_bytes_ -= next.bytes;
  }
  batch.position = delivered_.Encode();
  batch.last = open_shards_ == 0 && buffer_.empty();
  return batch;
}

}  // namespace roundel::router
