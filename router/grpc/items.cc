// Translates the messages of item.proto and vector.proto.
#include <utility>

#include "base/status.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

absl::StatusOr<ReturnValues> ReturnValuesOf(v1::ReturnValues wanted) {
  switch (wanted) {
    case v1::RETURN_VALUES_NONE:
      return ReturnValues::kNone;
    case v1::RETURN_VALUES_ALL_OLD:
      return ReturnValues::kAllOld;
    case v1::RETURN_VALUES_UPDATED_OLD:
      return ReturnValues::kUpdatedOld;
    case v1::RETURN_VALUES_ALL_NEW:
      return ReturnValues::kAllNew;
    case v1::RETURN_VALUES_UPDATED_NEW:
      return ReturnValues::kUpdatedNew;
    default:
      return UnknownEnum("return_values", wanted);
  }
}

absl::StatusOr<Select> SelectOf(v1::Select select) {
  switch (select) {
    case v1::SELECT_UNSPECIFIED:
      return Select::kUnspecified;
    case v1::SELECT_ALL_ATTRIBUTES:
      return Select::kAllAttributes;
    case v1::SELECT_ALL_PROJECTED_ATTRIBUTES:
      return Select::kAllProjectedAttributes;
    case v1::SELECT_SPECIFIC_ATTRIBUTES:
      return Select::kSpecificAttributes;
    case v1::SELECT_COUNT:
      return Select::kCount;
    default:
      return UnknownEnum("select", select);
  }
}

template <typename Message>
absl::Status TakeWriteOptions(Message& in, WriteOptions& options) {
  options.condition_expression = TakeText(in.mutable_condition_expression());
  options.request_id = std::move(*in.mutable_request_id());
  options.return_item_on_condition_failure = in.return_item_on_condition_failure();
  ASSIGN_OR_RETURN(options.return_values, ReturnValuesOf(in.return_values()));
  ASSIGN_OR_RETURN(options.substitutions,
                   TakeSubstitutions(*in.mutable_expression_attribute_names(),
                                     *in.mutable_expression_attribute_values()));
  return absl::OkStatus();
}

template <typename Message>
absl::Status TakePageOptions(Message& in, PageOptions& options) {
  options.index_name = TakeText(in.mutable_index_name());
  options.filter_expression = TakeText(in.mutable_filter_expression());
  options.projection_expression = TakeText(in.mutable_projection_expression());
  options.consistent_read = in.consistent_read();
  if (in.has_limit()) options.limit = in.limit();
  options.offset = in.has_continuation() ? in.continuation().offset() : in.offset();
  if (in.has_continuation()) {
    ASSIGN_OR_RETURN(options.exclusive_start_key,
                     Take(*in.mutable_continuation()->mutable_last_evaluated_key()));
  }
  ASSIGN_OR_RETURN(options.select, SelectOf(in.select()));
  ASSIGN_OR_RETURN(options.substitutions,
                   TakeSubstitutions(*in.mutable_expression_attribute_names(),
                                     *in.mutable_expression_attribute_values()));
  return absl::OkStatus();
}

absl::StatusOr<TableKeys> TakeKeys(v1::TableKeys& in) {
  TableKeys table{.table_name = std::move(*in.mutable_table_name()),
                  .consistent_read = in.consistent_read(),
                  .projection_expression = TakeText(in.mutable_projection_expression()),
                  .names = TakeNames(*in.mutable_expression_attribute_names())};
  for (v1::Item& key : *in.mutable_keys()) {
    ASSIGN_OR_RETURN(table.keys.emplace_back(), Take(key));
  }
  return table;
}

absl::StatusOr<WriteRequest> TakeWrite(v1::WriteRequest& in) {
  WriteRequest write{.table_name = std::move(*in.mutable_table_name())};
  if (in.has_put_item()) {
    ASSIGN_OR_RETURN(write.item, Take(*in.mutable_put_item()));
  } else if (in.has_delete_key()) {
    write.kind = WriteRequest::Kind::kDelete;
    ASSIGN_OR_RETURN(write.item, Take(*in.mutable_delete_key()));
  } else {
    return Invalid("A WriteRequest needs put_item or delete_key");
  }
  return write;
}

template <typename Message>
void FillWritten(WriteResponse& response, Message& out) {
  if (response.attributes) Fill(*response.attributes, *out.mutable_attributes());
  Fill(std::move(response.consumed), *out.mutable_consumed_capacity());
  if (response.collection) Fill(*std::move(response.collection), *out.mutable_item_collection());
}

template <typename Message>
void FillPage(PageResponse& page, Message& out) {
  FillEach(std::move(page.items), *out.mutable_items());
  out.set_count(page.count);
  out.set_scanned_count(page.scanned_count);
  if (page.last_evaluated_key) {
    v1::Continuation& next = *out.mutable_continuation();
    Fill(*page.last_evaluated_key, *next.mutable_last_evaluated_key());
    next.set_offset(page.offset_left);
  }
  Fill(std::move(page.consumed), *out.mutable_consumed_capacity());
}

void FillKeys(TableKeys table, v1::TableKeys& out) {
  out.set_table_name(std::move(table.table_name));
  FillEach(std::move(table.keys), *out.mutable_keys());
  out.set_consistent_read(table.consistent_read);
  out.set_projection_expression(table.projection_expression.value_or(""));
  out.mutable_expression_attribute_names()->insert(table.names.begin(), table.names.end());
}

}  // namespace

absl::StatusOr<PutItemRequest> Take(v1::PutItemRequest& in) {
  PutItemRequest request{.table_name = std::move(*in.mutable_table_name())};
  ASSIGN_OR_RETURN(request.item, Take(*in.mutable_item()));
  RETURN_IF_ERROR(TakeWriteOptions(in, request.options));
  return request;
}

absl::StatusOr<GetItemRequest> Take(v1::GetItemRequest& in) {
  GetItemRequest request{.table_name = std::move(*in.mutable_table_name()),
                         .consistent_read = in.consistent_read(),
                         .projection_expression = TakeText(in.mutable_projection_expression()),
                         .names = TakeNames(*in.mutable_expression_attribute_names())};
  ASSIGN_OR_RETURN(request.key, Take(*in.mutable_key()));
  return request;
}

absl::StatusOr<UpdateItemRequest> Take(v1::UpdateItemRequest& in) {
  UpdateItemRequest request{.table_name = std::move(*in.mutable_table_name()),
                            .update_expression = TakeText(in.mutable_update_expression())};
  ASSIGN_OR_RETURN(request.key, Take(*in.mutable_key()));
  RETURN_IF_ERROR(TakeWriteOptions(in, request.options));
  return request;
}

absl::StatusOr<DeleteItemRequest> Take(v1::DeleteItemRequest& in) {
  DeleteItemRequest request{.table_name = std::move(*in.mutable_table_name())};
  ASSIGN_OR_RETURN(request.key, Take(*in.mutable_key()));
  RETURN_IF_ERROR(TakeWriteOptions(in, request.options));
  return request;
}

absl::StatusOr<QueryRequest> Take(v1::QueryRequest& in) {
  QueryRequest request{.table_name = std::move(*in.mutable_table_name()),
                       .key_condition_expression = TakeText(in.mutable_key_condition_expression()),
                       .backward = in.backward()};
  RETURN_IF_ERROR(TakePageOptions(in, request.options));
  return request;
}

absl::StatusOr<ScanRequest> Take(v1::ScanRequest& in) {
  ScanRequest request{.table_name = std::move(*in.mutable_table_name())};
  if (in.has_segment()) request.segment = in.segment();
  if (in.has_total_segments()) request.total_segments = in.total_segments();
  RETURN_IF_ERROR(TakePageOptions(in, request.options));
  return request;
}

absl::StatusOr<SearchVectorsRequest> Take(v1::SearchVectorsRequest& in) {
  SearchVectorsRequest request{
      .table_name = std::move(*in.mutable_table_name()),
      .index_name = std::move(*in.mutable_index_name()),
      .vector = std::vector<float>(in.search_vector().begin(), in.search_vector().end()),
      .top_k = in.top_k(),
      .condition_expression = TakeText(in.mutable_search_condition_expression()),
      .projection_expression = TakeText(in.mutable_projection_expression())};
  ASSIGN_OR_RETURN(request.substitutions,
                   TakeSubstitutions(*in.mutable_expression_attribute_names(),
                                     *in.mutable_expression_attribute_values()));
  return request;
}

absl::StatusOr<BatchGetItemRequest> Take(v1::BatchGetItemRequest& in) {
  BatchGetItemRequest request;
  for (v1::TableKeys& table : *in.mutable_tables()) {
    ASSIGN_OR_RETURN(request.tables.emplace_back(), TakeKeys(table));
  }
  return request;
}

absl::StatusOr<BatchWriteItemRequest> Take(v1::BatchWriteItemRequest& in) {
  BatchWriteItemRequest request{.request_id = std::move(*in.mutable_request_id()),
                                .loading_table_id = in.loading_table_id()};
  for (v1::WriteRequest& write : *in.mutable_writes()) {
    ASSIGN_OR_RETURN(request.writes.emplace_back(), TakeWrite(write));
  }
  return request;
}

void Fill(WriteResponse& response, v1::PutItemResponse& out) { FillWritten(response, out); }

void Fill(GetItemResponse& response, v1::GetItemResponse& out) {
  if (response.item) Fill(*response.item, *out.mutable_item());
  Fill(std::move(response.consumed), *out.mutable_consumed_capacity());
}

void Fill(WriteResponse& response, v1::UpdateItemResponse& out) { FillWritten(response, out); }

void Fill(WriteResponse& response, v1::DeleteItemResponse& out) { FillWritten(response, out); }

void Fill(PageResponse& response, v1::QueryResponse& out) { FillPage(response, out); }

void Fill(PageResponse& response, v1::ScanResponse& out) { FillPage(response, out); }

void Fill(SearchVectorsResponse& response, v1::SearchVectorsResponse& out) {
  for (const auto& [item, score] : response.results) {
    v1::SearchResult& result = *out.add_results();
    Fill(item, *result.mutable_item());
    result.set_score(score);
  }
  out.set_request_bytes(response.request_bytes);
}

void Fill(BatchGetItemResponse& response, v1::BatchGetItemResponse& out) {
  for (TableItems& table : response.tables) {
    v1::TableItems& found = *out.add_tables();
    found.set_table_name(std::move(table.table_name));
    FillEach(std::move(table.items), *found.mutable_items());
  }
  for (TableKeys& table : response.unprocessed) FillKeys(std::move(table), *out.add_unprocessed());
  out.set_retry_after_millis(Millis(response.retry_after));
  FillEach(std::move(response.consumed), *out.mutable_consumed_capacity());
}

void Fill(BatchWriteItemResponse& response, v1::BatchWriteItemResponse& out) {
  for (WriteRequest& write : response.unprocessed) {
    v1::WriteRequest& left = *out.add_unprocessed();
    left.set_table_name(std::move(write.table_name));
    const bool puts = write.kind == WriteRequest::Kind::kPut;
    Fill(write.encoded ? *write.encoded : item::EncodedItem(write.item),
         puts ? *left.mutable_put_item() : *left.mutable_delete_key());
  }
  out.set_retry_after_millis(Millis(response.retry_after));
  FillEach(std::move(response.consumed), *out.mutable_consumed_capacity());
  FillEach(std::move(response.collections), *out.mutable_item_collections());
}

}  // namespace roundel::router::rpc
