// Between the gRPC messages and the router's own requests and responses. Take moves the strings out
// of a message, and checks only what the router's types cannot hold. Fill writes into an empty
// message, and may move out of the response.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/roundel.pb.h"
#include "router/item_message.h"
#include "router/ops/operations.h"

namespace roundel::router::rpc {

// Each is defined in the file of its subject, unless the router's type is the message itself.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define ROUNDEL_DECLARE(Name, model, ...)                           \
  absl::StatusOr<model::Name##Request> Take(v1::Name##Request& in); \
  void Fill(model::Name##Response& response, v1::Name##Response& out);
// NOLINTEND(bugprone-macro-parentheses)
ROUNDEL_OPERATIONS(ROUNDEL_DECLARE, ROUNDEL_DECLARE, ROUNDEL_SKIP)
#undef ROUNDEL_DECLARE

// The parts that several subjects share.
using router::Fill;
void Fill(const StreamSummary& stream, v1::StreamSummary& out);
void Fill(StreamRecord record, v1::StreamRecord& out);

using NameMessages = google::protobuf::Map<std::string, std::string>;
using ValueMessages = google::protobuf::Map<std::string, v1::Value>;

absl::StatusOr<item::Value> Take(v1::Value& in);
absl::StatusOr<item::Item> Take(v1::Item& in);

// Nothing if the text is empty.
std::optional<std::string> TakeText(std::string* in);
item::Placeholders::Names TakeNames(NameMessages& in);
absl::StatusOr<Substitutions> TakeSubstitutions(NameMessages& names, ValueMessages& values);

void Fill(ConsumedCapacity consumed, v1::ConsumedCapacity& out);
void Fill(ItemCollection collection, v1::ItemCollection& out);

template <typename Element, typename Message>
// NOLINTNEXTLINE(performance-unnecessary-value-param): some kinds of element are moved out.
void FillEach(std::vector<Element> elements, google::protobuf::RepeatedPtrField<Message>& out) {
  out.Reserve(static_cast<int>(elements.size()));
  for (Element& element : elements) Fill(std::move(element), *out.Add());
}

// Rounded up.
uint32_t Millis(Duration duration);

// For a number that the enum of `field` does not have, or does not allow there.
absl::Status UnknownEnum(std::string_view field, int value);

}  // namespace roundel::router::rpc
