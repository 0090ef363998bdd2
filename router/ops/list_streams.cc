#include <algorithm>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/stream.h"
#include "router/ops/table_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ValidateListStreams(const ListStreamsRequest& request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxStreamsListed);
  if (request.table_name) constraints.CheckTableName("tableName", *request.table_name);
  return constraints.status();
}

}  // namespace

Answer<ListStreamsResponse> Run(Context context, ListStreamsRequest request) {
  CO_RETURN_IF_ERROR(ValidateListStreams(request));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));

  ListStreamsResponse response;
  std::vector<StreamSummary>& streams = response.streams;
  for (const Stream& stream : StreamsIn(catalog)) {
    if (request.table_name && PublicNameOf(*stream.table) != *request.table_name) continue;
    if (!context.caller.May(Role::kReadOnly, PublicNameOf(*stream.table))) continue;
    streams.push_back(SummaryOf(*stream.table, *stream.entry));
  }
  if (request.table_name && streams.empty() && catalog->FindTable(*request.table_name) == nullptr) {
    co_return TableNotFound(*request.table_name);
  }

  std::erase_if(streams, [&](const StreamSummary& stream) {
    return request.exclusive_start_stream && stream.name <= *request.exclusive_start_stream;
  });
  std::ranges::sort(streams, {}, &StreamSummary::name);
  if (const int64_t limit = request.limit.value_or(kMaxStreamsListed);
      std::ssize(streams) > limit) {
    streams.resize(limit);
    response.last_evaluated_stream = streams.back().name;
  }
  co_return std::move(response);
}

}  // namespace roundel::router
