// What differs between gRPC 1.51, which Debian has, and current releases.
#pragma once

#include <grpcpp/support/channel_arguments.h>

namespace roundel::bench {

// Does without gRPC's optional filters, but keeps deadlines, which older releases count as one.
inline void UseMinimalStack(grpc::ChannelArguments& arguments) {
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
#ifdef GRPC_ARG_ENABLE_DEADLINE_CHECKS
  arguments.SetInt(GRPC_ARG_ENABLE_DEADLINE_CHECKS, 1);
#endif
}

}  // namespace roundel::bench
