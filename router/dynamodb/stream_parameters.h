// How streams are named and specified in DynamoDB's protocol.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"
#include "router/ops/requests.h"

namespace roundel::router::dynamodb {

std::string ArnOf(const StreamName& stream);
std::optional<StreamName> ReadStreamArn(const Field& field);

// Of 21 digits, the first of which is not zero, so that they sort alike as text and as numbers.
std::string SequenceNumberText(uint64_t sequence);
std::optional<uint64_t> ReadSequenceNumber(const Field& field);

std::string_view NameOfView(StreamView view);
// The view that a StreamSpecification asks for. Nothing if it is absent or turns the stream off.
std::optional<StreamView> ReadStreamSpecification(const Field& specification);
// The members of a TableDescription that tell of its latest stream.
void WriteLatestStream(Writer& out, const StreamSummary& stream);

}  // namespace roundel::router::dynamodb
