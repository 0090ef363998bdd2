#include "transfer/source_table.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"
#include "transfer/worker_group.h"

namespace roundel::transfer {
namespace {

using router::dynamodb::Field;
using Keys = google::protobuf::RepeatedPtrField<v1::KeyAttribute>;
using KeyTypes = std::map<std::string_view, v1::KeyType>;

constexpr int64_t kSourcePageItems = 1000;
constexpr auto kKeyTypes = std::to_array<router::dynamodb::Choice<v1::KeyType>>(
    {{"S", v1::KEY_TYPE_STRING}, {"N", v1::KEY_TYPE_NUMBER}, {"B", v1::KEY_TYPE_BINARY}});
constexpr auto kProjections = std::to_array<router::dynamodb::Choice<v1::ProjectionType>>(
    {{"ALL", v1::PROJECTION_TYPE_ALL},
     {"KEYS_ONLY", v1::PROJECTION_TYPE_KEYS_ONLY},
     {"INCLUDE", v1::PROJECTION_TYPE_INCLUDE}});

// The attributes of `owner`'s key that have this `role`.
Keys ReadKeys(const Field& owner, std::string_view role, KeyTypes types) {
  Keys keys;
  for (const Field& element : owner["KeySchema"].Required().Length(1).List()) {
    if (element["KeyType"].Required().String() != role) continue;
    const std::string_view name = element["AttributeName"].Required().String().value_or("");
    v1::KeyAttribute& key = *keys.Add();
    key.set_name(std::string(name));
    key.set_type(types[name]);
  }
  return keys;
}

v1::Index ReadIndex(const Field& source, v1::IndexKind kind, const KeyTypes& types) {
  v1::Index index;
  index.set_index_name(source["IndexName"].Required().OwnedString().value_or(""));
  index.set_kind(kind);
  *index.mutable_partition_key() = ReadKeys(source, "HASH", types);
  *index.mutable_sort_key() = ReadKeys(source, "RANGE", types);
  const Field projection = source["Projection"];
  index.set_projection(
      projection["ProjectionType"].Enum(kProjections).value_or(v1::PROJECTION_TYPE_ALL));
  for (const Field& name : projection["NonKeyAttributes"].List()) {
    index.add_non_key_attributes(name.OwnedString().value_or(""));
  }
  return index;
}

v1::CreateTableRequest ReadDesign(const Field& table) {
  KeyTypes types;
  for (const Field& attribute : table["AttributeDefinitions"].Required().List()) {
    types[attribute["AttributeName"].Required().String().value_or("")] =
        attribute["AttributeType"].Required().Enum(kKeyTypes).value_or(v1::KEY_TYPE_UNSPECIFIED);
  }
  v1::CreateTableRequest design;
  for (const auto& key : ReadKeys(table, "HASH", types)) *design.mutable_partition_key() = key;
  for (const auto& key : ReadKeys(table, "RANGE", types)) *design.mutable_sort_key() = key;
  for (const Field& index : table["LocalSecondaryIndexes"].List()) {
    *design.add_indexes() = ReadIndex(index, v1::INDEX_KIND_LOCAL, types);
  }
  for (const Field& index : table["GlobalSecondaryIndexes"].List()) {
    if (index["IndexStatus"].String() == "DELETING") continue;
    *design.add_indexes() = ReadIndex(index, v1::INDEX_KIND_GLOBAL, types);
  }
  return design;
}

absl::Status CheckAnswer(const router::dynamodb::Reader& answer, const SourceTable& table) {
  if (answer.status().ok()) return absl::OkStatus();
  return WithContext(answer.status(), table.endpoint.origin.url() + " does not answer as DynamoDB");
}

struct SourcePage {
  std::vector<item::Item> items;
  // Empty on the last page.
  item::Item last_key;
};

absl::StatusOr<SourcePage> ReadPage(const std::string& body, const SourceTable& table) {
  const router::dynamodb::Reader answer(body);
  SourcePage page;
  for (const Field& item : answer.root()["Items"].Required().List()) {
    page.items.push_back(item.Item());
  }
  page.last_key = answer.root()["LastEvaluatedKey"].Item();
  RETURN_IF_ERROR(CheckAnswer(answer, table));
  return page;
}

std::string ScanRequest(const SourceTable& table, size_t segment, size_t segments,
                        const item::Item& start_key) {
  router::dynamodb::Writer request;
  request.Key("TableName").String(table.name).Key("ConsistentRead").Boolean(table.consistent);
  request.Key("Limit").Integer(kSourcePageItems);
  request.Key("Segment").Integer(static_cast<int64_t>(segment));
  request.Key("TotalSegments").Integer(static_cast<int64_t>(segments));
  if (!start_key.empty()) request.Key("ExclusiveStartKey").Item(start_key);
  return std::move(request).Finish();
}

}  // namespace

absl::StatusOr<SourceDescription> SourceTable::Describe() const {
  router::dynamodb::Writer request;
  request.Key("TableName").String(name);
  ASSIGN_OR_RETURN(const std::string body,
                   DynamoDbClient(endpoint).Call("DescribeTable", std::move(request).Finish(), {}));
  const router::dynamodb::Reader answer(body);
  const Field table = answer.root()["Table"].Required();
  SourceDescription description{.design = ReadDesign(table)};
  description.item_count = table["ItemCount"].Range(0).Integer().value_or(0);
  RETURN_IF_ERROR(CheckAnswer(answer, *this));
  return description;
}

absl::Status SourceTable::Scan(size_t segments, const ItemVisitor& visit) const {
  const auto scan = [&](size_t segment, const std::stop_token& stop) -> absl::Status {
    DynamoDbClient client(endpoint);
    item::Item start_key;
    do {
      ASSIGN_OR_RETURN(const std::string body,
                       client.Call("Scan", ScanRequest(*this, segment, segments, start_key), stop));
      ASSIGN_OR_RETURN(SourcePage page, ReadPage(body, *this));
      if (!start_key.empty() && page.last_key == start_key) {
        return Invalid("{} gives the same page again and again", endpoint.origin.url());
      }
      for (item::Item& item : page.items) RETURN_IF_ERROR(visit(std::move(item)));
      start_key = std::move(page.last_key);
    } while (!start_key.empty() && !stop.stop_requested());
    return absl::OkStatus();
  };
  return WorkerGroup(segments, scan).Join();
}

}  // namespace roundel::transfer
