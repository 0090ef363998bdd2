#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>

#include "router/grpc/methods.h"

namespace roundel::router::rpc {

// roundel.v1.Roundel with raw messages. Unlike the generated service, it needs one kind of call for
// all methods, and leaves it to us to explain a request that does not parse.
class Service final : public grpc::Service {
 public:
  using Responder = grpc::internal::ServerAsyncStreamingInterface;

  Service() {
    for (const Method& method : Methods()) Add(method.path.c_str(), RpcMethod::NORMAL_RPC);
    Add(kSubscribePath, RpcMethod::SERVER_STREAMING);
    Add(kPipelinePath, RpcMethod::BIDI_STREAMING);
  }

  void RequestUnary(const Method& method, grpc::ServerContext& context, grpc::ByteBuffer& request,
                    Responder& responder, grpc::ServerCompletionQueue& queue, void* tag) {
    RequestAsyncUnary(static_cast<int>(method.index), &context, &request, &responder, &queue,
                      &queue, tag);
  }

  void RequestSubscribe(grpc::ServerContext& context, grpc::ByteBuffer& request, Responder& stream,
                        grpc::ServerCompletionQueue& queue, void* tag) {
    RequestAsyncServerStreaming(methods_added_ - 2, &context, &request, &stream, &queue, &queue,
                                tag);
  }

  void RequestPipeline(grpc::ServerContext& context, Responder& stream,
                       grpc::ServerCompletionQueue& queue, void* tag) {
    RequestAsyncBidiStreaming(methods_added_ - 1, &context, &stream, &queue, &queue, tag);
  }

 private:
  using RpcMethod = grpc::internal::RpcMethod;

  void Add(const char* path, RpcMethod::RpcType type) {
    AddMethod(new grpc::internal::RpcServiceMethod(path, type, nullptr));
    MarkMethodRaw(methods_added_++);
  }

  int methods_added_ = 0;
};

class Desk;

// Where one loop's calls come from and go to.
struct Entrance {
  Service& service;
  grpc::ServerCompletionQueue& queue;
  Desk& desk;
};

}  // namespace roundel::router::rpc
