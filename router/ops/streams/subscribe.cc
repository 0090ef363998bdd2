#include "router/ops/streams/subscribe.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/ops/tables/table_entry.h"

namespace roundel::router {
namespace {

Answer<SubscriptionStart> ResumeAt(Context context, const SubscribeRequest& request) {
  std::optional<Bookmark> bookmark = Bookmark::Decode(request.position);
  if (!bookmark) co_return Invalid("The position is not one that a subscription gave");
  CO_ASSIGN_OR_RETURN(Stream stream, co_await FindStream(context, bookmark->stream));
  const StreamName name = SummaryOf(*stream.table, *stream.entry).name;
  if (!bookmark->IsIn(stream) ||
      std::ssize(bookmark->positions) != stream.catalog->cluster().ring_size() ||
      request.stream.table_name != name.table_name ||
      (!request.stream.label.empty() && request.stream.label != name.label)) {
    co_return Invalid("The position is not from a subscription to this stream");
  }
  SubscriptionStart start{std::move(stream), *std::move(bookmark)};
  co_return std::move(start);
}

Task<absl::Status> MoveToEnd(Context context, SubscriptionStart& start) {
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

Answer<SubscriptionStart> Run(Context context, SubscribeRequest request) {
  if (!request.position.empty()) co_return co_await ResumeAt(context, request);
  SubscriptionStart start;
  CO_ASSIGN_OR_RETURN(start.stream,
                      co_await FindStream(context, request.stream, /*confirm=*/false));
  start.bookmark.cluster = start.stream.cluster();
  start.bookmark.stream = start.stream.id();
  for (const wire::Partition& partition : start.stream.catalog->cluster().ring()) {
    start.bookmark.positions[PartitionId{partition.id()}] = 0;
  }
  if (!request.from_oldest) CO_RETURN_IF_ERROR(co_await MoveToEnd(context, start));
  co_return std::move(start);
}

}  // namespace roundel::router
