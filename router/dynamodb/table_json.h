// Tables, and the names of their streams and backups, as DynamoDB describes them.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

#include "policy/arn.h"
#include "router/dynamodb/writer.h"
#include "router/ops/streams/requests.h"
#include "router/ops/tables/requests.h"

namespace roundel::router::dynamodb {

using policy::kAccount;
using policy::kRegion;

inline constexpr std::string_view kStreamInArn = "/stream/";

// Takes a table's name, or the id of a backup, an export or an import.
std::string TableArnOf(std::string_view resource);
std::string ArnOf(const StreamName& stream);
// What DynamoDB calls a TableId.
std::string UuidOfTable(ClusterId cluster, uint64_t table);

// The members TableName, TableArn and TableId.
void WriteTableIdentity(Writer& out, const TableDescription& table);
// The member AttributeDefinitions.
void WriteAttributeDefinitions(Writer& out, const wire::Table& table);
// The member KeySchema.
void WriteTableKey(Writer& out, const wire::Table& table);
// The member OnDemandThroughput, if there is a ceiling to tell of.
void WriteCeilings(Writer& out, const wire::Throughput& rates, const RateChange& asked = {});
// The members LocalSecondaryIndexes, GlobalSecondaryIndexes and VectorIndexes, as far as there are
// any. Each index has its name, keys and projection, and then the members that `write_rest` adds.
void WriteIndexes(Writer& out, const wire::Table& table,
                  absl::FunctionRef<void(const wire::Index&)> write_rest);
// The member SSEDescription, if the table requires encryption.
void WriteSseDescription(Writer& out, const wire::Table& table);
// A StreamSpecification.
void WriteStreamSpecification(Writer& out, const wire::Stream& stream);
// A TableDescription. A ceiling that has just been `asked` away shows as -1; any other that the
// table lacks is left out.
void WriteTable(Writer& out, const TableDescription& table, const RateChange& asked = {});
// The members of the response to a request that changes a table.
void WriteChangedTable(Writer& out, const TableDescription& table);

}  // namespace roundel::router::dynamodb
