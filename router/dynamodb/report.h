// ConsumedCapacity and ItemCollectionMetrics.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"
#include "router/ops/items/requests.h"

namespace roundel::router::dynamodb {

// What a request asks to be told beside its result. Each Write adds its member if it was asked for.
class Report {
 public:
  // Only transactions say which kind of units they used.
  enum class Units : uint8_t { kUnnamed, kRead, kWrite };

  void ReadCapacityOption(const Field& input);
  void ReadCollectionOption(const Field& input);

  // Gives a table's name, and remembers how the request spelled it, which the response repeats.
  std::string AddTable(std::string_view name_or_arn);
  std::string ReadTable(const Field& name_or_arn, NameCheck check = NameCheck::kUnits);
  std::string_view SpellingOf(std::string_view table_name) const;

  void Write(Writer& out, const ConsumedCapacity& consumed) const;
  void Write(Writer& out, const std::vector<ConsumedCapacity>& consumed,
             Units kind = Units::kUnnamed) const;
  void Write(Writer& out, const std::optional<ItemCollection>& collection) const;
  void Write(Writer& out, const std::vector<ItemCollection>& collections) const;
  void WriteSearch(Writer& out, uint64_t request_bytes) const;

 private:
  enum class Detail : uint8_t { kIndexes, kTotal, kNone };

  void WriteTable(Writer& out, const ConsumedCapacity& consumed, Units kind) const;

  Detail capacity_ = Detail::kNone;
  bool collections_ = false;
  std::vector<std::string> arns_;
};

}  // namespace roundel::router::dynamodb
