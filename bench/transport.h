// The two ways to call Roundel, behind the messages of its Pipeline stream.
#pragma once

#include <memory>

#include "bench/http/grpc_calls.h"
#include "bench/target.h"
#include "roundel/v1/roundel.pb.h"

namespace roundel::bench {

// Sends requests to each endpoint in turn. A request's tag is its slot. A broken connection or a
// timeout is answered like any other failure.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual void Send(const v1::PipelineRequest& request) = 0;
  // The next answer, valid until the next call of either method, or null once `until` has come.
  virtual const v1::PipelineResponse* Receive(Instant until) = 0;
};

std::unique_ptr<Transport> MakeUnaryTransport(std::unique_ptr<GrpcCalls> calls,
                                              const Connection& connection);
std::unique_ptr<Transport> MakeStreamTransport(std::unique_ptr<GrpcCalls> calls,
                                               const Connection& connection);

}  // namespace roundel::bench
