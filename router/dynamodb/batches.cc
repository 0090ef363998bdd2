// BatchGetItem and BatchWriteItem.
#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/parameters.h"
#include "router/dynamodb/report.h"
#include "router/ops/validate.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kMaxWritesPerTable = 25;

using TableEntries = std::vector<std::pair<std::string_view, Field>>;

void CheckTableNames(const Field& tables, const TableEntries& entries, Notation notation) {
  const auto is_valid = [](const auto& entry) {
    return ValidateTableName(TableNameIn(entry.first)).ok();
  };
  if (std::ranges::all_of(entries, is_valid)) return;
  tables.BreakRule(
      "Map keys must satisfy constraint: [Member must have length less than or equal to 255, "
      "Member must have length greater than or equal to 3, Member must satisfy regular expression "
      "pattern: [a-zA-Z0-9_.-]+]",
      notation);
}

TableKeys ReadTableKeys(std::string table_name, const Field& input) {
  TableKeys table{.table_name = std::move(table_name)};
  CheckStyle(input, {"ProjectionExpression"}, {"AttributesToGet"});
  ReadProjection(input, table);
  for (const Field& key : input["Keys"].Required().List()) table.keys.push_back(key.Item());
  return table;
}

// One table's ProjectionExpression rules out another's AttributesToGet.
void CheckOneStyle(const Field& input, const std::vector<TableKeys>& tables) {
  const auto is_modern = [](const TableKeys& t) { return t.projection_expression.has_value(); };
  const auto is_legacy = [](const TableKeys& t) { return t.trees.projection.has_value(); };
  if (std::ranges::any_of(tables, is_modern) && std::ranges::any_of(tables, is_legacy)) {
    input.Refuse(MixedStyles("AttributesToGet", "ProjectionExpression"));
  }
}

template <typename Item>
void WriteItems(Writer& out, const std::vector<Item>& items) {
  out.BeginArray();
  for (const Item& item : items) out.Item(item);
  out.EndArray();
}

// In a form that can be sent again as it is.
void WriteTableKeys(Writer& out, const TableKeys& table) {
  WriteItems(out.BeginObject().Key("Keys"), table.keys);
  if (table.consistent_read) out.Key("ConsistentRead").Boolean(true);
  if (table.projection_expression) {
    out.Key("ProjectionExpression").String(*table.projection_expression);
  }
  if (!table.names.empty()) {
    out.Key("ExpressionAttributeNames").BeginObject();
    for (const auto& [placeholder, name] : table.names) out.Key(placeholder).String(name);
    out.EndObject();
  }
  if (table.trees.projection) {
    out.Key("AttributesToGet").BeginArray();
    for (const item::Path& path : table.trees.projection->paths) out.String(path.attribute);
    out.EndArray();
  }
  out.EndObject();
}

void WriteBatchGet(Writer& out, const BatchGetItemResponse& response, const Report& report) {
  out.Key("Responses").BeginObject();
  for (const TableItems& table : response.tables) {
    WriteItems(out.Key(report.SpellingOf(table.table_name)), table.items);
  }
  out.EndObject().Key("UnprocessedKeys").BeginObject();
  for (const TableKeys& table : response.unprocessed) {
    WriteTableKeys(out.Key(report.SpellingOf(table.table_name)), table);
  }
  out.EndObject();
  report.Write(out, response.consumed);
}

WriteRequest ReadWriteRequest(const std::string& table_name, const Field& input) {
  const Field put = input["PutRequest"];
  const Field erase = input["DeleteRequest"];
  if (static_cast<bool>(put) == static_cast<bool>(erase)) {
    input.Refuse(  // AWS's words, though no AttributeValue is at fault.
        Invalid("Supplied AttributeValue has more than one datatypes set, must contain exactly one "
                "of the supported datatypes"));
  }
  if (put) return {table_name, WriteRequest::Kind::kPut, put["Item"].Required().Item()};
  return {table_name, WriteRequest::Kind::kDelete, erase["Key"].Required().Item()};
}

void WriteBatchWrite(Writer& out, const BatchWriteItemResponse& response, const Report& report) {
  std::map<std::string_view, std::vector<const WriteRequest*>> by_table;
  for (const WriteRequest& write : response.unprocessed) {
    by_table[write.table_name].push_back(&write);
  }
  out.Key("UnprocessedItems").BeginObject();
  for (const auto& [table_name, writes] : by_table) {
    out.Key(report.SpellingOf(table_name)).BeginArray();
    for (const WriteRequest* write : writes) {
      const bool put = write->kind == WriteRequest::Kind::kPut;
      out.BeginObject().Key(put ? "PutRequest" : "DeleteRequest");
      out.BeginObject().Key(put ? "Item" : "Key").Item(write->item).EndObject().EndObject();
    }
    out.EndArray();
  }
  out.EndObject();
  report.Write(out, response.consumed);
  report.Write(out, response.collections);
}

}  // namespace

Work BatchGetItem(const Field& input, Call call) {
  input.UseWording(Wording::kNewerRead);
  Report report;
  BatchGetItemRequest request;
  const Field tables = input["RequestItems"].Required();
  const TableEntries entries = tables.Entries("KeysAndAttributes");
  CheckTableNames(tables, entries, Notation::kJson);
  for (const auto& [table, keys] : entries) {
    request.tables.push_back(ReadTableKeys(report.AddTable(table), keys));
  }
  CheckOneStyle(input, request.tables);
  report.ReadCapacityOption(input);
  return Execute(call, std::move(request),
                 [report = std::move(report)](Writer& out, const BatchGetItemResponse& response) {
                   WriteBatchGet(out, response, report);
                 });
}

Work BatchWriteItem(const Field& input, Call call) {
  Report report;
  report.ReadCapacityOption(input);
  report.ReadCollectionOption(input);
  const Field tables = input["RequestItems"].Required();
  input.StopIfBroken();
  const TableEntries entries =
      tables.Entries("java.util.List<com.amazonaws.dynamodb.v20120810.WriteRequest>");
  CheckTableNames(tables, entries, Notation::kJava);

  BatchWriteItemRequest request{.request_id = std::string(call.request_id)};
  for (const auto& [table, list] : entries) {
    const std::vector<Field> writes = list.List();
    if (writes.empty() || writes.size() > kMaxWritesPerTable) {
      tables.BreakRule(
          "Map value must satisfy constraint: [Member must have length less than or equal to 25, "
          "Member must have length greater than or equal to 1]");
      break;
    }
    const std::string name = report.AddTable(table);
    for (const Field& write : writes) request.writes.push_back(ReadWriteRequest(name, write));
  }
  return Execute(call, std::move(request),
                 [report = std::move(report)](Writer& out, const BatchWriteItemResponse& response) {
                   WriteBatchWrite(out, response, report);
                 });
}

}  // namespace roundel::router::dynamodb
