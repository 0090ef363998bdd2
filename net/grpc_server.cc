#include "net/grpc_server.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>

#include <algorithm>

#include "base/check.h"
#include "base/status.h"
#include "net/grpc_tls.h"
#include "net/listener.h"
#include "net/tcp_network.h"

namespace roundel::net {
namespace {

using grpc::internal::RpcMethod;
using grpc::internal::RpcServiceMethod;

// The protocol's Check; its Watch is optional. The service is synchronous, which beside
// asynchronous ones means a thread that sleeps and polls no socket.
class HealthService final : public grpc::Service {
 public:
  explicit HealthService(std::vector<std::string> names) : names_(std::move(names)) {
    AddMethod(new RpcServiceMethod("/grpc.health.v1.Health/Check", RpcMethod::NORMAL_RPC,
                                   new grpc::internal::RpcMethodHandler<HealthService, Name, State>(
                                       &HealthService::Check, this)));
  }

 private:
  // On the wire these are HealthCheckRequest and HealthCheckResponse.
  using Name = google::protobuf::StringValue;
  using State = google::protobuf::Int32Value;
  static constexpr int kServing = 1;

  grpc::Status Check(grpc::ServerContext* /*context*/, const Name* name, State* state) const {
    if (!name->value().empty() && std::ranges::count(names_, name->value()) == 0) {
      return {grpc::StatusCode::NOT_FOUND, "no such service"};
    }
    state->set_value(kServing);
    return grpc::Status::OK;
  }

  std::vector<std::string> names_;
};

}  // namespace

struct GrpcServer::Parts {
  struct Shard {
    grpc::ServerCompletionQueue* queue;  // The loop owns it.
    std::unique_ptr<GrpcLoop> loop;
    std::unique_ptr<TcpNetwork> network;
  };

  Address address;
  std::unique_ptr<HealthService> health;
  std::vector<Shard> shards;
  std::unique_ptr<grpc::Server> server;
};

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Bind(const ServerOptions& options) {
  CHECK(options.loops > 0, "a server needs a loop");
  const std::string attempt = "cannot listen on " + options.address.ToString();
  // gRPC tells why it could not bind only to its log, and is content with any one of a name's
  // addresses while another program holds the rest. So the addresses are tried here first.
  RETURN_IF_ERROR(WithContext(Listener::Bind(options.address).status(), attempt));
  ASSIGN_OR_RETURN(const TlsContext dialling, TlsContext::Load(options.dialling));

  auto parts = std::make_unique<Parts>();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.address.ToString(), ListeningCredentials(options.listening),
                           &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  parts->health = std::make_unique<HealthService>(options.health_services);
  builder.RegisterService(parts->health.get());
  options.configure(builder);
  parts->shards.resize(options.loops);
  for (Parts::Shard& shard : parts->shards) {
    std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
    shard.queue = queue.get();
    shard.loop = std::make_unique<GrpcLoop>(std::move(queue));
    shard.network = std::make_unique<TcpNetwork>(*shard.loop, dialling);
  }

  parts->server = builder.BuildAndStart();
  if (!parts->server) {
    return absl::FailedPreconditionError(attempt + ": the port was just taken; choose another");
  }
  parts->address = {.host = options.address.host, .port = static_cast<uint16_t>(port)};
  return std::unique_ptr<GrpcServer>(new GrpcServer(std::move(parts)));
}

GrpcServer::GrpcServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

GrpcServer::~GrpcServer() { Stop(); }

const Address& GrpcServer::address() const { return parts_->address; }

std::vector<Worker> GrpcServer::workers() {
  std::vector<Worker> workers;
  workers.reserve(parts_->shards.size());
  for (Parts::Shard& shard : parts_->shards) workers.push_back({*shard.loop, *shard.network});
  return workers;
}

GrpcLoop& GrpcServer::loop(size_t index) { return *parts_->shards.at(index).loop; }

grpc::ServerCompletionQueue& GrpcServer::queue(size_t index) {
  return *parts_->shards.at(index).queue;
}

void GrpcServer::Start() {
  for (Parts::Shard& shard : parts_->shards) shard.loop->Start();
}

void GrpcServer::FinishCalls(Duration grace) {
  parts_->server->Shutdown(std::chrono::system_clock::now() + grace);
}

void GrpcServer::Stop() {
  for (Parts::Shard& shard : parts_->shards) shard.loop->Stop();
  for (Parts::Shard& shard : parts_->shards) shard.network.reset();
  FinishCalls(Duration(0));
  for (Parts::Shard& shard : parts_->shards) shard.loop->Drain();
}

}  // namespace roundel::net
