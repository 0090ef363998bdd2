#pragma once

#include <string>
#include <string_view>

#include "router/dynamodb/writer.h"
#include "router/ops/requests.h"

namespace roundel::router::dynamodb {

// These are in every ARN, whichever region and key the request was signed with.
inline constexpr std::string_view kRegion = "us-east-1";
inline constexpr std::string_view kAccount = "123456789012";

// Takes a table's name or a backup's id.
std::string TableArnOf(std::string_view resource);

// The members TableName, TableArn and TableId.
void WriteTableIdentity(Writer& out, const TableDescription& table);
// The members IndexName, KeySchema and Projection.
void WriteIndexShape(Writer& out, const IndexDefinition& index);
// The member OnDemandThroughput, if there is a ceiling to tell of.
void WriteCeilings(Writer& out, const Throughput& rates, const RateChange& asked = {});
// The member KeySchema.
void WriteTableKey(Writer& out, const item::KeySchema& schema);
// A TableDescription. A ceiling that has just been `asked` away shows as -1; any other that the
// table lacks is left out.
void WriteTable(Writer& out, const TableDescription& table, const RateChange& asked = {});
// The members of the response to a request that changes a table.
void WriteChangedTable(Writer& out, const TableDescription& table);

}  // namespace roundel::router::dynamodb
