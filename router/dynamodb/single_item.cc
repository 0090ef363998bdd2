// GetItem, PutItem, UpdateItem and DeleteItem.
#include <algorithm>
#include <array>
#include <utility>

#include "router/dynamodb/legacy.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/parameters.h"
#include "router/dynamodb/report.h"

namespace roundel::router::dynamodb {
namespace {

constexpr auto kReturnValues = std::to_array<Choice<ReturnValues>>({
    {"ALL_NEW", ReturnValues::kAllNew},
    {"UPDATED_OLD", ReturnValues::kUpdatedOld},
    {"ALL_OLD", ReturnValues::kAllOld},
    {"NONE", ReturnValues::kNone},
    {"UPDATED_NEW", ReturnValues::kUpdatedNew},
});

void ReadWriteOptions(const Field& input, Call call, Report& report, WriteOptions& options) {
  report.ReadCapacityOption(input);
  report.ReadCollectionOption(input);
  options.return_values = input["ReturnValues"].Enum(kReturnValues).value_or(ReturnValues::kNone);
  options.return_item_on_condition_failure = WantsItemOnFailure(input);
  options.trees.condition = ReadExpected(input);
  options.condition_expression = input["ConditionExpression"].OwnedString();
  options.substitutions = ReadSubstitutions(input);
  options.request_id = call.request_id;
}

struct WriteEncoder {
  void operator()(Writer& out, const WriteResponse& response) const {
    if (response.attributes) out.Key("Attributes").Item(*response.attributes);
    report.Write(out, response.consumed);
    report.Write(out, response.collection);
  }

  Report report;
};

template <typename Request>
Work ExecuteWrite(Call call, Request request, WriteEncoder encoder) {
  const bool conditional = request.options.condition_expression.has_value();
  Work work = Execute(call, std::move(request), std::move(encoder));
  if (conditional) return CountingAsConstraint("Invalid ConditionExpression:", std::move(work));
  return work;
}

// PutItem and DeleteItem differ only in the parameter that holds the item or its key.
template <typename Request>
Work WriteWholeItem(const Field& input, Call call, std::string_view parameter,
                    item::Item Request::* member) {
  Report report;
  Request request{.table_name = ReadSoleTable(input, report)};
  CheckStyle(input, {"ConditionExpression"}, {"Expected", "ConditionalOperator"});
  input.UseWording(parameter == "Item" ? Wording::kItemToPut : Wording::kNewerWrite);
  request.*member = input[parameter].Required().Item();
  input.UseWording(Wording::kNewerWrite);
  ReadWriteOptions(input, call, report, request.options);
  return ExecuteWrite(call, std::move(request), WriteEncoder{std::move(report)});
}

bool OnlyDeletes(const item::Update& update) {
  return std::ranges::all_of(update.actions, [](const item::Action& action) {
    return action.verb == item::Verb::kRemove || action.verb == item::Verb::kDelete;
  });
}

}  // namespace

Work GetItem(const Field& input, Call call) {
  input.UseWording(Wording::kNewerRead);
  Report report;
  GetItemRequest request{.table_name = ReadSoleTable(input, report)};
  CheckStyle(input, {"ProjectionExpression"}, {"AttributesToGet"});
  report.ReadCapacityOption(input);
  request.key = input["Key"].Required().Item();
  ReadProjection(input, request);
  return Execute(call, std::move(request),
                 [report = std::move(report)](Writer& out, const GetItemResponse& response) {
                   if (response.item) out.Key("Item").Item(*response.item);
                   report.Write(out, response.consumed);
                 });
}

Work PutItem(const Field& input, Call call) {
  return WriteWholeItem(input, call, "Item", &PutItemRequest::item);
}

Work DeleteItem(const Field& input, Call call) {
  return WriteWholeItem(input, call, "Key", &DeleteItemRequest::key);
}

Work UpdateItem(const Field& input, Call call) {
  input.UseWording(Wording::kNewerWrite);
  WriteEncoder encoder;
  UpdateItemRequest request{
      .table_name = ReadSoleTable(input, encoder.report, NameCheck::kCharacters), .like_aws = true};
  CheckStyle(input, {"UpdateExpression", "ConditionExpression"},
             {"AttributeUpdates", "Expected", "ConditionalOperator"});
  request.key = input["Key"].Required().Item();
  request.update_expression = input["UpdateExpression"].OwnedString();
  Expressions& trees = request.options.trees;
  trees.update = ReadAttributeUpdates(input);
  ReadWriteOptions(input, call, encoder.report, request.options);

  if (!trees.update) return ExecuteWrite(call, std::move(request), std::move(encoder));
  // Unlike an expression, AttributeUpdates that only delete do not create the item.
  request.skip_if_missing = OnlyDeletes(*trees.update);
  return InLegacyWords(Execute(call, std::move(request), std::move(encoder)));
}

}  // namespace roundel::router::dynamodb
