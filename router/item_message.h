#pragma once

#include "item/encoded.h"
#include "roundel/v1/value.pb.h"

namespace roundel::router {

// These write the item into an empty message.
void Fill(item::Item item, v1::Item& out);
// Only for a message that is to be sent: the attributes show once it has been serialised.
void Fill(const item::EncodedItem& item, v1::Item& out);

}  // namespace roundel::router
