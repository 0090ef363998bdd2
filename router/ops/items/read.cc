#include "router/ops/items/read.h"

#include <utility>

#include "item/evaluate.h"
#include "router/ops/validate.h"

namespace roundel::router {

absl::StatusOr<ReadOptions> PrepareRead(bool consistent,
                                        const std::optional<std::string>& projection_expression,
                                        item::Placeholders::Names names, Expressions trees) {
  ASSIGN_OR_RETURN(Expressions expressions,
                   ParseExpressions({.projection = projection_expression},
                                    {.names = std::move(names)}, std::move(trees)));
  return ReadOptions{consistent, std::move(expressions.projection)};
}

item::EncodedItem Projected(std::string stored, const ReadOptions& options) {
  item::EncodedItem whole(std::move(stored));
  if (!options.projection) return whole;
  return item::EncodedItem(item::Project(*options.projection, whole.Decode()));
}

Answer<GetItemResponse> ReadItem(Context context, const Table& table, std::string key,
                                 const ReadOptions& options) {
  const Token token = item::TokenOf(key);
  wire::Request request;
  request.set_eventual(!options.consistent);
  request.mutable_get()->set_table(table.entry.id());
  request.mutable_get()->set_key(std::move(key));
  CO_ASSIGN_OR_RETURN(wire::Reply reply,
                      co_await CallPartition(context, table, token, std::move(request)));

  GetItemResponse response{.consumed = CostOf(reply, table)};
  if (reply.has_item()) response.item = Projected(std::move(*reply.mutable_item()), options);
  co_return response;
}

}  // namespace roundel::router
