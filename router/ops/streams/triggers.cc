// The operations on triggers.
#include "router/ops/operations.h"

namespace roundel::router {

Answer<v1::CreateTriggerResponse> Run(Context /*context*/, v1::CreateTriggerRequest /*request*/) {
  co_return absl::UnimplementedError("Triggers are not supported");
}

Answer<v1::ListTriggersResponse> Run(Context /*context*/, v1::ListTriggersRequest /*request*/) {
  co_return absl::UnimplementedError("Triggers are not supported");
}

Answer<v1::DeleteTriggerResponse> Run(Context /*context*/, v1::DeleteTriggerRequest /*request*/) {
  co_return absl::UnimplementedError("Triggers are not supported");
}

Answer<v1::LeaseShardsResponse> Run(Context /*context*/, v1::LeaseShardsRequest /*request*/) {
  co_return absl::UnimplementedError("Triggers are not supported");
}

Answer<v1::SaveCheckpointResponse> Run(Context /*context*/, v1::SaveCheckpointRequest /*request*/) {
  co_return absl::UnimplementedError("Triggers are not supported");
}

}  // namespace roundel::router
