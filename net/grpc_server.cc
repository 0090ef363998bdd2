#include "net/grpc_server.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/method_handler.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/check.h"
#include "base/status.h"
#include "net/grpc_link.h"
#include "net/grpc_network.h"
#include "net/grpc_tls.h"

namespace roundel::net {
namespace {

using grpc::internal::RpcMethod;
using grpc::internal::RpcServiceMethod;

struct AcceptedCall final : LinkCall {
  void Read(grpc::ByteBuffer& message, void* tag) override { stream.Read(&message, tag); }
  void Write(const grpc::ByteBuffer& message, void* tag) override { stream.Write(message, tag); }
  void Cancel() override { context.TryCancel(); }

  grpc::ServerContext context;
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream{&context};
};

class LinkService final : public grpc::Service {
 public:
  LinkService() {
    AddMethod(new RpcServiceMethod(kLinkMethod, RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRaw(0);
  }

  void Request(AcceptedCall& call, grpc::ServerCompletionQueue& queue, void* tag) {
    RequestAsyncBidiStreaming(0, &call.context, &call.stream, &queue, &queue, tag);
  }
};

// Keeps one request for a link outstanding on a loop.
class LinkAcceptor final : public Completion {
 public:
  LinkAcceptor(LinkService& service, GrpcLoop& loop, grpc::ServerCompletionQueue& queue,
               LinkHandler& handler)
      : service_(service), loop_(loop), queue_(queue), handler_(handler) {
    RequestNext();
  }

  void Done(bool ok) override {
    if (!ok) return;
    std::make_shared<GrpcLink>(loop_, handler_, std::move(call_))->Open();
    RequestNext();
  }
  void Discard() override { call_.reset(); }

 private:
  void RequestNext() {
    call_ = std::make_unique<AcceptedCall>();
    service_.Request(*call_, queue_, tag());
  }

  LinkService& service_;
  GrpcLoop& loop_;
  grpc::ServerCompletionQueue& queue_;
  LinkHandler& handler_;
  std::unique_ptr<AcceptedCall> call_;
};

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

// Returns errno, or zero.
int TryBind(const addrinfo& address) {
  const int fd = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return errno;
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int error = bind(fd, address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  close(fd);
  return error;
}

// gRPC tells why it could not bind only to its log, and is content with any one of a name's
// addresses while another program holds the rest. So the addresses are tried here first.
absl::Status CheckBindable(const Address& address) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    return Invalid("{}; give a name or address of this machine", gai_strerror(error));
  }
  std::vector<int> errors;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    errors.push_back(TryBind(*each));
  }
  freeaddrinfo(found);

  if (std::ranges::count(errors, EADDRINUSE) > 0) {
    return absl::FailedPreconditionError(
        "the port is in use; stop the program that holds it, or choose another port");
  }
  if (std::ranges::count(errors, 0) > 0) return absl::OkStatus();
  return Invalid("{}; choose an address of this machine and a port above 1023",
                 std::generic_category().message(errors.front()));
}

}  // namespace

struct GrpcServer::Parts {
  struct Shard {
    grpc::ServerCompletionQueue* queue;  // The loop owns it.
    std::unique_ptr<GrpcLoop> loop;
    std::unique_ptr<GrpcNetwork> network;
    std::unique_ptr<LinkAcceptor> acceptor;
  };

  Address address;
  std::unique_ptr<LinkService> links;
  std::unique_ptr<HealthService> health;
  std::vector<Shard> shards;
  std::unique_ptr<grpc::Server> server;
};

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Bind(const ServerOptions& options) {
  CHECK(options.loops > 0, "a server needs a loop");
  const std::string attempt = "cannot listen on " + options.address.ToString();
  RETURN_IF_ERROR(WithContext(CheckBindable(options.address), attempt));

  auto parts = std::make_unique<Parts>();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.address.ToString(), ListeningCredentials(options.listening),
                           &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  if (options.configure) {
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    parts->health = std::make_unique<HealthService>(options.health_services);
    builder.RegisterService(parts->health.get());
    options.configure(builder);
  } else {
    for (const auto& [name, value] : kLinkArguments) builder.AddChannelArgument(name, value);
    parts->links = std::make_unique<LinkService>();
    builder.RegisterService(parts->links.get());
  }
  parts->shards.resize(options.loops);
  for (Parts::Shard& shard : parts->shards) {
    std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
    shard.queue = queue.get();
    shard.loop = std::make_unique<GrpcLoop>(std::move(queue));
    shard.network = std::make_unique<GrpcNetwork>(*shard.loop, options.dialling);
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

void GrpcServer::AcceptLinks(size_t index, LinkHandler& handler) {
  Parts::Shard& shard = parts_->shards.at(index);
  CHECK(parts_->links && !shard.acceptor, "a loop of a server for links takes one handler");
  shard.acceptor =
      std::make_unique<LinkAcceptor>(*parts_->links, *shard.loop, *shard.queue, handler);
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
