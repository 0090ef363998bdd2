// Items and values, to and from their messages. Throughout this folder, Take moves the strings out
// of a message, and checks only what the router's own types cannot hold; Fill writes into an empty
// message.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "item/value.h"
#include "roundel/v1/item.pb.h"
#include "roundel/v1/value.pb.h"
#include "router/ops/requests.h"

namespace roundel::router::rpc {

using NameMessages = google::protobuf::Map<std::string, std::string>;
using ValueMessages = google::protobuf::Map<std::string, v1::Value>;

absl::StatusOr<item::Value> Take(v1::Value& in);
absl::StatusOr<item::Item> Take(v1::Item& in);
void Fill(item::Item item, v1::Item& out);
// Only for a message that is to be sent: the attributes show once it has been serialised.
void Fill(const item::EncodedItem& item, v1::Item& out);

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
