#include "router/grpc/grpc_door.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <future>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/grpc/buffers.h"
#include "router/grpc/credentials.h"
#include "router/grpc/desk.h"
#include "router/grpc/pipeline.h"
#include "router/grpc/service.h"
#include "router/grpc/subscriptions.h"
#include "router/grpc/unary.h"

namespace roundel::router {
namespace {

// What lives on one loop.
struct Lane {
  Lane(rpc::Service& service, grpc::ServerCompletionQueue& queue, Router& router,
       prometheus::Registry& registry)
      : desk(router, registry),
        pipelines({service, queue, desk}),
        subscriptions({service, queue, desk}, router, registry) {
    rpc::AcceptUnaryCalls({service, queue, desk});
  }

  rpc::Desk desk;
  rpc::Pipelines pipelines;
  rpc::Subscriptions subscriptions;
};

void SetLimits(grpc::ServerBuilder& builder) {
  // Up to twice the limit, we refuse a request ourselves, and it gets an ErrorDetail.
  builder.SetMaxReceiveMessageSize(2 * rpc::kMaxRequestBytes);
  // A client that has vanished must not keep what its streams hold.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Clients may watch us in the same way.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
}

Task<> TellIfRecognised(Keyring& keyring, Credentials credentials,
                        std::shared_ptr<std::promise<bool>> answer) {
  answer->set_value((co_await keyring.Identify(credentials)).ok());
}

// For a thread that is no loop's. The wait is bounded because the loop may have stopped.
bool Recognises(rpc::Desk& desk, Credentials credentials) {
  const auto answer = std::make_shared<std::promise<bool>>();
  std::future<bool> recognised = answer->get_future();
  desk.loop().Post([&desk, answer, credentials = std::move(credentials)] {
    desk.Spawn(TellIfRecognised(desk.keyring(), credentials, answer));
  });
  return recognised.wait_for(kDefaultTimeout) == std::future_status::ready && recognised.get();
}

}  // namespace

struct GrpcDoor::Parts {
  rpc::Service service;
  std::atomic<rpc::Desk*> any_desk = nullptr;
  std::unique_ptr<net::GrpcServer> server;
  std::vector<std::unique_ptr<Lane>> lanes;
};

absl::StatusOr<std::unique_ptr<GrpcDoor>> GrpcDoor::Bind(const net::Address& address, size_t loops,
                                                         const net::Tls& tls,
                                                         const net::Tls& cluster) {
  // Loading the library does this too, but the linker drops a library that nothing calls.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  auto parts = std::make_unique<Parts>();
  const auto configure = [&](grpc::ServerBuilder& builder) {
    SetLimits(builder);
    rpc::GuardReflection(builder, [&desk = parts->any_desk](Credentials credentials) {
      return desk != nullptr && Recognises(*desk, std::move(credentials));
    });
    builder.RegisterService(&parts->service);
  };
  ASSIGN_OR_RETURN(parts->server, net::GrpcServer::Bind({.address = address,
                                                         .loops = loops,
                                                         .configure = configure,
                                                         .health_services = {rpc::kServiceName},
                                                         .listening = tls,
                                                         .dialling = cluster}));
  return std::unique_ptr<GrpcDoor>(new GrpcDoor(std::move(parts)));
}

GrpcDoor::GrpcDoor(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

GrpcDoor::~GrpcDoor() { Stop(); }

net::GrpcServer& GrpcDoor::server() { return *parts_->server; }

void GrpcDoor::Serve(size_t loop, Router& router, prometheus::Registry& registry) {
  parts_->lanes.push_back(
      std::make_unique<Lane>(parts_->service, server().queue(loop), router, registry));
  parts_->any_desk = &parts_->lanes.back()->desk;
}

// Closing a connection on which a client is still sending resets it, and the client may then lose
// answers that it has yet to read. gRPC pings a client before it closes, so the pipelines end
// first: a client that answers that ping has read all that they wrote.
void GrpcDoor::Drain(Duration grace) {
  const Instant deadline = std::chrono::steady_clock::now() + grace;
  std::vector<std::future<void>> ended;
  for (const std::unique_ptr<Lane>& each : parts_->lanes) {
    const auto promise = std::make_shared<std::promise<void>>();
    ended.push_back(promise->get_future());
    each->desk.loop().Post([&lane = *each, promise] {
      lane.desk.Close();
      lane.subscriptions.Drain();
      lane.pipelines.Drain([promise] { promise->set_value(); });
    });
  }
  for (const std::future<void>& lane : ended) lane.wait_until(deadline);
  server().FinishCalls(deadline - std::chrono::steady_clock::now());
}

void GrpcDoor::Stop() {
  server().Stop();
  parts_->lanes.clear();
}

}  // namespace roundel::router
