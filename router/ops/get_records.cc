#include <optional>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/bookmark.h"
#include "router/ops/stream.h"
#include "router/ops/table_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr Duration kIteratorLifetime = 15min;

absl::Status InvalidIterator() { return Invalid("Invalid ShardIterator"); }

absl::StatusOr<Bookmark> IteratorOf(const GetRecordsRequest& request, WallTime now) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxRecordsRead);
  RETURN_IF_ERROR(constraints.status());
  std::optional<Bookmark> iterator = Bookmark::Decode(request.shard_iterator);
  if (!iterator || iterator->positions.size() != 1) return InvalidIterator();
  if (iterator->issued < now - kIteratorLifetime) return ExpiredIterator();
  return *std::move(iterator);
}

}  // namespace

Answer<GetRecordsResponse> Run(Context context, GetRecordsRequest request) {
  CO_ASSIGN_OR_RETURN(Bookmark iterator, IteratorOf(request, context.loop.WallClock()));
  CO_ASSIGN_OR_RETURN(const Stream stream, co_await FindStream(context, iterator.stream));
  if (!iterator.IsIn(stream)) co_return InvalidIterator();
  // The refusal must not name the table, since an iterator can be made up.
  if (!context.caller.May(Role::kReadOnly, PublicNameOf(*stream.table))) {
    co_return absl::PermissionDeniedError("The key is not authorized for this iterator's table");
  }

  const ShardRead read{.partition = iterator.positions.begin()->first,
                       .position = iterator.positions.begin()->second,
                       .limit = static_cast<uint32_t>(request.limit.value_or(kMaxRecordsRead))};
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  GetRecordsResponse response{.view = static_cast<StreamView>(stream.entry->view())};
  CO_RETURN_IF_ERROR(AppendRecords(stream, read.partition, page, response.records));
  if (!IsLast(page)) {
    iterator.issued = context.loop.WallClock();
    iterator.positions[read.partition] = PositionAfter(page, read.position);
    response.next_shard_iterator = iterator.Encode();
  }
  co_return std::move(response);
}

}  // namespace roundel::router
