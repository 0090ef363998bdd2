// The operations on expiry. The fields mean what their namesakes in proto/roundel/v1 do.
#pragma once

#include <cstddef>
#include <string>

#include "router/ops/operations.h"

namespace roundel::router {

inline constexpr size_t kMaxTimeToLiveAttributeLength = 255;

struct TimeToLive {
  bool enabled = false;
  std::string attribute_name;
};

struct UpdateTimeToLiveRequest {
  using Response = TimeToLive;

  std::string table_name;
  TimeToLive time_to_live;
  std::string request_id;
};

struct DescribeTimeToLiveRequest {
  using Response = TimeToLive;

  std::string table_name;
};

Answer<TimeToLive> Run(Context context, UpdateTimeToLiveRequest request);
Answer<TimeToLive> Run(Context context, DescribeTimeToLiveRequest request);

}  // namespace roundel::router
