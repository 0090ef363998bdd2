#include "transfer/source_table.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"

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
constexpr auto kDistances = std::to_array<router::dynamodb::Choice<v1::VectorDistance>>(
    {{"COSINE", v1::VECTOR_DISTANCE_COSINE},
     {"DOT_PRODUCT", v1::VECTOR_DISTANCE_DOT_PRODUCT},
     {"EUCLIDEAN", v1::VECTOR_DISTANCE_EUCLIDEAN}});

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

void ReadVectorOptions(const Field& source, KeyTypes types, v1::Index& index) {
  v1::VectorOptions& vector = *index.mutable_vector();
  vector.set_attribute(
      source["VectorAttribute"].Required()["AttributeName"].Required().OwnedString().value_or(""));
  vector.set_dimensions(source["Dimensions"].Required().Range(1, UINT32_MAX).Integer().value_or(0));
  vector.set_distance(source["DistanceFunction"]
                          .Required()
                          .Enum(kDistances)
                          .value_or(v1::VECTOR_DISTANCE_UNSPECIFIED));
  for (const Field& element : source["SearchSchema"].List()) {
    const std::string_view name = element["AttributeName"].Required().String().value_or("");
    const bool hash = element["SearchSchemaElementType"].Required().String() == "HASH";
    v1::KeyAttribute& key = *(hash ? index.add_partition_key() : vector.add_filters());
    key.set_name(std::string(name));
    key.set_type(types[name]);
  }
}

v1::Index ReadIndex(const Field& source, v1::IndexKind kind, const KeyTypes& types) {
  v1::Index index;
  index.set_index_name(source["IndexName"].Required().OwnedString().value_or(""));
  index.set_kind(kind);
  if (kind == v1::INDEX_KIND_VECTOR) {
    ReadVectorOptions(source, types, index);
  } else {
    *index.mutable_partition_key() = ReadKeys(source, "HASH", types);
    *index.mutable_sort_key() = ReadKeys(source, "RANGE", types);
  }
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
  for (const Field& index : table["VectorIndexes"].List()) {
    if (index["IndexStatus"].String() == "DELETING") continue;
    *design.add_indexes() = ReadIndex(index, v1::INDEX_KIND_VECTOR, types);
  }
  return design;
}

std::string ReadIdentity(const Field& table) {
  const std::string_view id = table["TableId"].String().value_or("");
  const std::optional<double> created = table["CreationDateTime"].Double();
  if (id.empty() && !created) return "";
  return fmt::format("{} {} {:.3f}", table["TableArn"].String().value_or(""), id,
                     created.value_or(0));
}

}  // namespace

absl::StatusOr<SourceDescription> SourceTable::Describe() {
  router::dynamodb::Writer request;
  request.Key("TableName").String(name_);
  ASSIGN_OR_RETURN(const std::string body, client_.Call("DynamoDB_20120810.DescribeTable",
                                                        std::move(request).Finish(), {}));
  const router::dynamodb::Reader answer(body);
  const Field table = answer.root()["Table"].Required();
  SourceDescription description{.design = ReadDesign(table), .identity = ReadIdentity(table)};
  description.item_count = table["ItemCount"].Range(0).Integer().value_or(0);
  description.stream_arn = table["LatestStreamArn"].String().value_or("");
  description.stream_enabled =
      table["StreamSpecification"]["StreamEnabled"].Boolean().value_or(false);
  RETURN_IF_ERROR(client_.Check(answer));
  return description;
}

absl::StatusOr<SourcePage> SourceTable::Scan(size_t segment, size_t segments,
                                             const item::Item& start_key,
                                             const std::stop_token& stop) {
  router::dynamodb::Writer request;
  request.Key("TableName").String(name_).Key("ConsistentRead").Boolean(consistent_);
  request.Key("Limit").Integer(kSourcePageItems);
  request.Key("Segment").Count(segment).Key("TotalSegments").Count(segments);
  if (!start_key.empty()) request.Key("ExclusiveStartKey").Item(start_key);
  ASSIGN_OR_RETURN(const std::string body,
                   client_.Call("DynamoDB_20120810.Scan", std::move(request).Finish(), stop));

  const router::dynamodb::Reader answer(body);
  SourcePage page;
  for (const Field& item : answer.root()["Items"].Required().List()) {
    page.items.push_back(item.Item());
  }
  page.last_key = answer.root()["LastEvaluatedKey"].Item();
  RETURN_IF_ERROR(client_.Check(answer));
  if (!start_key.empty() && page.last_key == start_key) {
    return Invalid("{} gives the same page again and again", client_.url());
  }
  return page;
}

absl::StatusOr<std::vector<item::Item>> SourceTable::Get(std::vector<item::Item> keys,
                                                         const std::stop_token& stop) {
  std::vector<item::Item> items;
  for (Backoff backoff({}, stop);;) {
    router::dynamodb::Writer request;
    request.Key("RequestItems").BeginObject().Key(name_).BeginObject();
    request.Key("ConsistentRead").Boolean(consistent_).Key("Keys").BeginArray();
    for (const item::Item& key : keys) request.Item(key);
    request.EndArray().EndObject().EndObject();
    ASSIGN_OR_RETURN(const std::string body, client_.Call("DynamoDB_20120810.BatchGetItem",
                                                          std::move(request).Finish(), stop));
    const router::dynamodb::Reader answer(body);
    keys.clear();
    // The one table is named as the source likes, which may be by its ARN.
    for (const auto& [table, found] : answer.root()["Responses"].Required().Entries("ItemList")) {
      for (const Field& item : found.List()) items.push_back(item.Item());
    }
    for (const auto& [table, left] :
         answer.root()["UnprocessedKeys"].Entries("KeysAndAttributes")) {
      for (const Field& key : left["Keys"].List()) keys.push_back(key.Item());
    }
    RETURN_IF_ERROR(client_.Check(answer));
    if (keys.empty()) return items;
    if (!backoff.Wait(Setback::kThrottled)) return absl::CancelledError("stopped");
  }
}

}  // namespace roundel::transfer
