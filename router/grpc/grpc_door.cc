#include "router/grpc/grpc_door.h"

#include <future>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "net/grpc/server.h"
#include "router/grpc/handler.h"
#include "router/grpc/introspection.h"
#include "router/grpc/pipeline.h"
#include "router/grpc/subscriptions.h"

namespace roundel::router {

// What lives on one loop.
struct GrpcDoor::PerLoop {
  PerLoop(net::SocketLoop& loop, const net::TlsContext& tls, Scheduler& scheduler,
          Budget& anonymous_memory, prometheus::Registry& registry)
      : handler(scheduler, registry),
        pipelines(handler),
        subscriptions(handler, scheduler.router(), registry),
        health(scheduler.router()),
        server(loop, tls, scheduler.memory().bodies, anonymous_memory,
               [this](net::GrpcCall& call) { return Serve(call); }) {
    loop.Post([this] { Sweep(); });
  }

  // A stream's requests refer to its call, which goes with the server.
  ~PerLoop() { handler.AbandonTasks(); }

  Task<net::GrpcStatus> Serve(net::GrpcCall& call) {
    const std::string& path = call.path();
    if (const rpc::Method* method = rpc::MethodAt(path)) return handler.ServeUnary(*method, call);
    if (path == rpc::kPipelinePath) return pipelines.Serve(call);
    if (path == rpc::kSubscribePath) return subscriptions.Serve(call);
    if (path == rpc::kHealthCheckPath) return health.Serve(call, /*watch=*/false);
    if (path == rpc::kHealthWatchPath) return health.Serve(call, /*watch=*/true);
    if (rpc::IsReflectionPath(path)) return rpc::ServeReflection(handler, call);
    return Finished(net::GrpcStatus{absl::UnimplementedError("This router has no such method")});
  }

  // One timer for all costs less than setting one for each call.
  void Sweep() {
    server.Sweep();
    health.Sweep();
    handler.loop().After(net::GrpcServer::kSweepInterval, [this] { Sweep(); });
  }

  void Drain() {
    handler.Close();
    subscriptions.Drain();
    health.Drain();
    server.Drain([this] { drained.set_value(); });
  }

  rpc::Handler handler;
  rpc::Pipelines pipelines;
  rpc::Subscriptions subscriptions;
  rpc::HealthService health;
  std::promise<void> drained;
  net::GrpcServer server;  // Last, because its calls use the rest.
};

absl::StatusOr<std::unique_ptr<GrpcDoor>> GrpcDoor::Bind(const net::Address& address, size_t loops,
                                                         const net::Tls& tls,
                                                         const net::Tls& cluster) {
  ASSIGN_OR_RETURN(net::TlsContext context, net::TlsContext::Load(tls));
  context.OfferHttp2();
  ASSIGN_OR_RETURN(auto server, net::LoopServer::Bind(address, loops, cluster));
  return std::unique_ptr<GrpcDoor>(new GrpcDoor(std::move(server), std::move(context)));
}

GrpcDoor::GrpcDoor(std::unique_ptr<net::LoopServer> server, net::TlsContext tls)
    : server_(std::move(server)), tls_(std::move(tls)) {}

GrpcDoor::~GrpcDoor() { Stop(); }

void GrpcDoor::Serve(Scheduler& scheduler, prometheus::Registry& registry) {
  Budget& bodies = scheduler.memory().bodies;
  if (!anonymous_memory_) anonymous_memory_.emplace(bodies.limit() / 8, &bodies);
  loops_.push_back(std::make_unique<PerLoop>(server_->loop(loops_.size()), tls_, scheduler,
                                             *anonymous_memory_, registry));
}

void GrpcDoor::Start() {
  CHECK(loops_.size() == server_->workers().size(), "each loop takes one Scheduler");
  server_->Start([this](size_t loop, net::Descriptor accepted) {
    loops_[loop]->server.Adopt(std::move(accepted));
  });
}

void GrpcDoor::Drain(Duration grace) {
  const Instant deadline = std::chrono::steady_clock::now() + grace;
  server_->StopListening([this](size_t loop) { loops_[loop]->Drain(); });
  for (const std::unique_ptr<PerLoop>& loop_state : loops_)
    loop_state->drained.get_future().wait_until(deadline);
}

void GrpcDoor::Stop() {
  server_->Stop();
  loops_.clear();
}

}  // namespace roundel::router
