// The parameters that the operations on tables share, except keys and indexes.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>

#include "router/dynamodb/reader.h"
#include "router/ops/tables/requests.h"

namespace roundel::router::dynamodb {

// The request's TableName. If it is faulty, DynamoDB reports no other broken constraint.
std::string ReadTableName(const Field& input);

// Whether it is PROVISIONED.
std::optional<bool> ReadBillingMode(const Field& mode);
// Whether TableClass is STANDARD_INFREQUENT_ACCESS.
std::optional<bool> ReadInfrequentAccess(const Field& input);

// The ProvisionedThroughput, OnDemandThroughput and WarmThroughput of `owner`, which messages call
// `title`: "table" or "index NAME".
RateChange ReadRates(const Field& owner, std::string_view title);
// Only the first two, under whatever names.
RateChange ReadRates(const Field& provision, const Field& ceilings, std::string_view title);
// The rates of something new, which is provisioned if it was given a ProvisionedThroughput.
absl::StatusOr<wire::Throughput> ThroughputOf(const RateChange& rates);
wire::WarmThroughput WarmThroughputOf(const RateChange& rates);

void ReadTags(const Field& list, google::protobuf::RepeatedPtrField<wire::Tag>& out);
// The view that a StreamSpecification asks for. Nothing if it is absent or turns the stream off.
std::optional<wire::Stream::View> ReadStreamSpecification(const Field& specification,
                                                          bool new_table);

std::optional<wire::Encryption> ReadSseSpecification(const Field& specification);

// Refuses global tables. Gives whether the request mentions them, if only to turn them off.
bool RefuseAbsentFeatures(const Field& input);

}  // namespace roundel::router::dynamodb
