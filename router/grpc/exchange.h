#pragma once

#include <google/protobuf/arena.h>

#include <array>
#include <cstddef>

#include "base/protobuf_compat.h"
#include "roundel/v1/roundel.pb.h"

namespace roundel::router::rpc {

// A request and its response, on an arena that needs no allocation for those of usual size.
class Exchange {
 public:
  Exchange()
      : arena_(block_.data(), block_.size()),
        request_(NewMessage<v1::PipelineRequest>(arena_)),
        response_(NewMessage<v1::PipelineResponse>(arena_)) {}

  v1::PipelineRequest& request() { return *request_; }
  v1::PipelineResponse& response() { return *response_; }

 private:
  alignas(8) std::array<char, 2048> block_;
  google::protobuf::Arena arena_;
  v1::PipelineRequest* request_;
  v1::PipelineResponse* response_;
};

}  // namespace roundel::router::rpc
