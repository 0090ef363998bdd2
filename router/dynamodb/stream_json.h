// A stream's records in DynamoDB's JSON, which GetRecords and Lambda's events share.
#pragma once

#include <cstdint>
#include <string>

#include "router/dynamodb/writer.h"
#include "router/ops/streams/requests.h"

namespace roundel::router::dynamodb {

std::string SequenceNumberText(uint64_t sequence);
// All but userIdentity, which the two spell differently.
void WriteRecordMembers(Writer& out, const StreamRecord& record, wire::Stream::View view);

}  // namespace roundel::router::dynamodb
