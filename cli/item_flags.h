// What the commands on items have in common.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <functional>
#include <string>

#include "cli/command.h"
#include "cli/remote.h"
#include "roundel/v1/value.pb.h"
#include "transfer/plain_json.h"

namespace roundel::cli {

// A JSON object, as transfer/plain_json.h reads it.
Syntax<v1::Item> JsonItem();

// An expression as it is. Or, for a JSON object, one that tests each of its attributes with "=",
// whose placeholders are added to `names` and `values`.
absl::StatusOr<std::string> ConditionOf(const std::string& argument,
                                        google::protobuf::Map<std::string, std::string>& names,
                                        google::protobuf::Map<std::string, v1::Value>& values);

struct ItemFlags {
  // The first positional argument.
  void DeclareTable(Command& command);
  void DeclareValues(Command& command);
  // The flags that every such command ends with.
  void DeclareCommon(Command& command);

  // A request with the table and the placeholders.
  template <typename Request>
  Request NewRequest() const {
    Request request;
    request.set_table_name(table);
    for (const auto& [placeholder, name] : names.attributes()) {
      (*request.mutable_expression_attribute_names())[placeholder] = name.s();
    }
    if constexpr (requires { request.expression_attribute_values(); }) {
      *request.mutable_expression_attribute_values() = values.attributes();
    }
    return request;
  }

  std::string table;
  v1::Item names;
  v1::Item values;
  bool consumed = false;
  Remote remote;
};

struct ReadFlags : ItemFlags {
  void DeclareReading(Command& command);

  template <typename Request>
  Request NewRead() const {
    auto request = NewRequest<Request>();
    request.set_projection_expression(projection);
    request.set_consistent_read(consistent);
    return request;
  }

  std::string projection;
  bool consistent = false;
};

// Adds up what a command's requests cost. If `wanted`, it prints the sum when it is
// destroyed, since a command that fails has cost something too.
class CostReport {
 public:
  // `kind` is "read" or "write".
  CostReport(bool wanted, const char* kind) : wanted_(wanted), kind_(kind) {}
  CostReport(const CostReport&) = delete;
  CostReport& operator=(const CostReport&) = delete;
  ~CostReport();

  void Add(const v1::ConsumedCapacity& cost) {
    units_ += cost.units();
    bytes_ += cost.bytes();
  }

 private:
  bool wanted_;
  const char* kind_;
  double units_ = 0;
  uint64_t bytes_ = 0;
};

// Is given an item, and how many came before it.
using ItemVisitor = std::function<absl::Status(v1::Item item, uint64_t index)>;
using JsonParser = absl::StatusOr<v1::Item> (*)(std::string_view);

// Visits the item that `argument` holds as JSON or, if it is "-", each JSON object on standard
// input as soon as it has arrived. The first error ends it, and names the line.
absl::Status ForEachItem(const std::string& argument, const ItemVisitor& visit,
                         JsonParser parse = transfer::ItemFromJson);

}  // namespace roundel::cli
