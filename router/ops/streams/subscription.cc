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
  CO_ASSIGN_OR_RETURN(Stream stream, co_await FindStream(context, bookmark->stream));
  const StreamName name = stream.summary().name;
  if (!bookmark->IsIn(stream) ||
      std::ssize(bookmark->positions) != stream.catalog->cluster().ring_size() ||
      request.stream().table_name() != name.table_name ||
      (!request.stream().label().empty() && request.stream().label() != name.label)) {
    co_return Invalid("The position is not from a subscription to this stream");
  }
  SubscribeResponse start{std::move(stream), *std::move(bookmark)};
  co_return std::move(start);
}

Task<absl::Status> MoveToEnd(Context context, SubscribeResponse& start) {
  std::vector<Answer<wire::StreamPage>> asks;
  asks.reserve(start.bookmark.positions.size());
  for (const auto& entry : start.bookmark.positions) {
    asks.push_back(ReadShard(context, start.stream, {.partition = entry.first}));
  }
  const std::vector<absl::StatusOr<wire::StreamPage>> pages = co_await WhenAll(std::move(asks));
  auto page = pages.begin();
  for (auto& entry : start.bookmark.positions) {
    CO_RETURN_IF_ERROR(page->status());
    entry.second = (*page++)->end();
  }
  co_return absl::OkStatus();
}

}  // namespace

Answer<SubscribeResponse> Run(Context context, SubscribeRequest request) {
  if (!request.position().empty()) co_return co_await ResumeAt(context, request);
  SubscribeResponse start;
  const StreamName name{request.stream().table_name(), request.stream().label()};
  CO_ASSIGN_OR_RETURN(start.stream, co_await FindStream(context, name, /*confirm=*/false));
  start.bookmark.cluster = start.stream.cluster();
  start.bookmark.stream = start.stream.id();
  for (const wire::Partition& partition : start.stream.catalog->cluster().ring()) {
    start.bookmark.positions[PartitionId{partition.id()}] = 0;
  }
  if (!request.from_oldest()) CO_RETURN_IF_ERROR(co_await MoveToEnd(context, start));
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
  for (const auto& [partition, position] : delivered_.positions) {
    waiting_.push_back({partition, position});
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
  const ShardRead read{.partition = follower.partition,
                       .position = follower.position,
                       .limit = kMaxRecordsRead,
                       .eventual = true,
                       .wait = !follower.behind};
  const size_t reserved = follower.behind ? kFullPageBytes : 0;
  self->reserved_bytes_ += reserved;
  absl::StatusOr<wire::StreamPage> page = co_await ReadShard(context, self->stream_, read);
  self->reserved_bytes_ -= reserved;

  self->failure_.Update(page.status());
  if (self->failure_.ok()) self->Accept(follower, *std::move(page));
  self->StartReads();
  if (self->has_news()) self->WakeReader();
}

void Subscription::Accept(Follower follower, wire::StreamPage page) {
  // Long polls reserve no room, or a few idle shards would take it all. If many are answered at
  // once, the pages that do not fit are read again later.
  if (!follower.behind && buffered_bytes_ >= kSubscriptionBufferBytes) {
    follower.behind = true;
    waiting_.push_back(follower);
    return;
  }
  follower.position = PositionAfter(page, follower.position);
  follower.behind = page.more();
  if (IsLast(page)) {
    --open_shards_;
  } else {
    waiting_.push_back(follower);
  }
  if (page.records().empty()) {
    // The buffer may hold earlier records of this shard.
    if (buffer_.empty()) delivered_.positions[follower.partition] = follower.position;
    return;
  }
  const size_t bytes = page.ByteSizeLong();
  buffered_bytes_ += bytes;
  buffer_.push_back({follower.partition, std::move(page), follower.position, bytes});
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
    RETURN_IF_ERROR(AppendRecords(stream_, next.partition, next.page, batch.records));
    delivered_.positions[next.partition] = next.position_after;
    buffered_bytes_ -= next.bytes;
  }
  batch.position = delivered_.Encode();
  batch.last = open_shards_ == 0 && buffer_.empty();
  return batch;
}

}  // namespace roundel::router
