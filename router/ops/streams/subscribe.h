// Finding where a subscription starts. router/ops/streams/subscription.h goes on from there.
#pragma once

#include <string>

#include "router/ops/streams/bookmark.h"
#include "router/ops/streams/stream.h"

namespace roundel::router {

struct SubscriptionStart {
  Stream stream;
  // Of every shard.
  Bookmark bookmark;
};

struct SubscribeRequest {
  using Response = SubscriptionStart;

  StreamName stream;
  bool from_oldest = false;
  // Empty for none.
  std::string position;
};

Answer<SubscriptionStart> Run(Context context, SubscribeRequest request);

}  // namespace roundel::router
