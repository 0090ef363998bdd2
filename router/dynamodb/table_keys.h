// Keys and indexes as the JSON protocol defines them: by names, whose types are listed apart.
//
// DynamoDB checks the constraints of a whole request before it relates one part to another. So each
// part is first read, and later resolved.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "router/dynamodb/reader.h"
#include "router/ops/tables/requests.h"

namespace roundel::router::dynamodb {

using AttributeDefinitions = std::vector<wire::KeyAttribute>;

struct KeyElement {
  std::string name;
  bool hash = false;
};

struct IndexParameters {
  std::string name;
  bool global = false;
  std::vector<KeyElement> key;
  std::optional<wire::Index::Projection> projection;
  std::vector<std::string> non_key_attributes;
  RateChange rates;
  // For a vector index, whose `key` is its search schema. It has no filters yet.
  std::optional<wire::Index::Vector> vector;
};

// Absent is not the same as empty.
using IndexList = std::optional<std::vector<IndexParameters>>;

AttributeDefinitions ReadAttributeDefinitions(const Field& list);
// Only a global index's key may have more than two elements.
std::vector<KeyElement> ReadKeySchema(const Field& list, bool global);
IndexParameters ReadIndex(const Field& index, bool global);
IndexList ReadIndexList(const Field& list, bool global);
IndexParameters ReadVectorIndex(const Field& index);
IndexList ReadVectorIndexList(const Field& list);

// Checks that no attribute is defined twice.
absl::Status CheckDistinct(const AttributeDefinitions& attributes);
absl::Status TooFewDefinitions();
absl::Status ResolveTableKey(const std::vector<KeyElement>& key,
                             const AttributeDefinitions& attributes, wire::Table& table);
absl::StatusOr<wire::Index> ResolveIndex(const IndexParameters& index,
                                         const AttributeDefinitions& attributes);
// As messages list them: "[a, b]".
std::string ListOfNames(const AttributeDefinitions& attributes);

}  // namespace roundel::router::dynamodb
