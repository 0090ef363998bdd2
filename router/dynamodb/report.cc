#include "router/dynamodb/report.h"

#include <algorithm>
#include <array>
#include <map>

namespace roundel::router::dynamodb {
namespace {

constexpr auto kCapacityOptions = std::to_array<std::string_view>({"INDEXES", "TOTAL", "NONE"});
constexpr auto kCollectionOptions = std::to_array<Choice<bool>>({{"SIZE", true}, {"NONE", false}});

void WriteUnits(Writer& out, double units, Report::Units kind) {
  out.Key("CapacityUnits").Double(units);
  if (kind == Report::Units::kRead) out.Key("ReadCapacityUnits").Double(units);
  if (kind == Report::Units::kWrite) out.Key("WriteCapacityUnits").Double(units);
}

void WriteIndexes(Writer& out, const ConsumedCapacity& consumed, bool global, Report::Units kind) {
  const auto is_listed = [global](const IndexCapacity& index) {
    return index.global == global && !index.vector;
  };
  if (std::ranges::none_of(consumed.indexes, is_listed)) return;
  out.Key(global ? "GlobalSecondaryIndexes" : "LocalSecondaryIndexes").BeginObject();
  for (const IndexCapacity& index : consumed.indexes) {
    if (!is_listed(index)) continue;
    WriteUnits(out.Key(index.index_name).BeginObject(), index.units, kind);
    out.EndObject();
  }
  out.EndObject();
}

void WriteVectorCharges(Writer& out, const ConsumedCapacity& consumed) {
  if (std::ranges::none_of(consumed.indexes, &IndexCapacity::vector)) return;
  out.Key("VectorIndexes").BeginObject();
  for (const IndexCapacity& index : consumed.indexes) {
    if (!index.vector) continue;
    out.Key(index.index_name).BeginObject().Key("VectorWriteRequestBytes");
    out.Double(static_cast<double>(index.bytes)).EndObject();
  }
  out.EndObject();
}

void WriteCollection(Writer& out, const ItemCollection& collection) {
  const auto whole_gigabytes = static_cast<double>(collection.bytes >> 30);
  out.BeginObject().Key("ItemCollectionKey").Item(collection.partition_key);
  out.Key("SizeEstimateRangeGB").BeginArray().Double(whole_gigabytes).Double(whole_gigabytes + 1);
  out.EndArray().EndObject();
}

}  // namespace

void Report::ReadCapacityOption(const Field& input) {
  if (const auto index = input["ReturnConsumedCapacity"].OneOf(kCapacityOptions)) {
    capacity_ = static_cast<Detail>(*index);
  }
}

void Report::ReadCollectionOption(const Field& input) {
  collections_ = input["ReturnItemCollectionMetrics"].Enum(kCollectionOptions).value_or(false);
}

std::string Report::AddTable(std::string_view name_or_arn) {
  const std::string_view name = TableNameIn(name_or_arn);
  if (name.size() != name_or_arn.size()) arns_.emplace_back(name_or_arn);
  return std::string(name);
}

std::string Report::ReadTable(const Field& name_or_arn, NameCheck check) {
  std::string name = name_or_arn.Required().TableName(check);
  const std::string_view spelling = name_or_arn.String().value_or("");
  if (spelling.size() != name.size()) arns_.emplace_back(spelling);
  return name;
}

std::string_view Report::SpellingOf(std::string_view table_name) const {
  const auto arn = std::ranges::find(arns_, table_name, TableNameIn);
  return arn != arns_.end() ? *arn : table_name;
}

void Report::Write(Writer& out, const ConsumedCapacity& consumed) const {
  if (capacity_ == Detail::kNone) return;
  WriteTable(out.Key("ConsumedCapacity"), consumed, Units::kUnnamed);
}

void Report::Write(Writer& out, const std::vector<ConsumedCapacity>& consumed, Units kind) const {
  if (capacity_ == Detail::kNone) return;
  out.Key("ConsumedCapacity").BeginArray();
  for (const ConsumedCapacity& table : consumed) WriteTable(out, table, kind);
  out.EndArray();
}

void Report::Write(Writer& out, const std::optional<ItemCollection>& collection) const {
  if (collections_ && collection) WriteCollection(out.Key("ItemCollectionMetrics"), *collection);
}

void Report::Write(Writer& out, const std::vector<ItemCollection>& collections) const {
  if (!collections_) return;
  std::map<std::string_view, std::vector<const ItemCollection*>> by_table;
  for (const ItemCollection& each : collections) by_table[each.table_name].push_back(&each);
  out.Key("ItemCollectionMetrics").BeginObject();
  for (const auto& [table_name, of_table] : by_table) {
    out.Key(SpellingOf(table_name)).BeginArray();
    for (const ItemCollection* collection : of_table) WriteCollection(out, *collection);
    out.EndArray();
  }
  out.EndObject();
}

void Report::WriteSearch(Writer& out, uint64_t request_bytes) const {
  if (capacity_ == Detail::kNone) return;
  out.Key("ConsumedCapacity").BeginObject().Key("VectorSearchRequestBytes");
  out.Double(static_cast<double>(request_bytes)).EndObject();
}

void Report::WriteTable(Writer& out, const ConsumedCapacity& consumed, Units kind) const {
  out.BeginObject().Key("TableName").String(SpellingOf(consumed.table_name));
  WriteUnits(out, consumed.units, kind);
  if (capacity_ == Detail::kIndexes) {
    double own_units = consumed.units;
    for (const IndexCapacity& index : consumed.indexes) own_units -= index.units;
    WriteUnits(out.Key("Table").BeginObject(), own_units, kind);
    out.EndObject();
    WriteIndexes(out, consumed, /*global=*/false, kind);
    WriteIndexes(out, consumed, /*global=*/true, kind);
    WriteVectorCharges(out, consumed);
  }
  out.EndObject();
}

}  // namespace roundel::router::dynamodb
