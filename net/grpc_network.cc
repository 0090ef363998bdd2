#include "net/grpc_network.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <cstdlib>

#include "net/grpc_link.h"
#include "net/grpc_tls.h"

namespace roundel::net {
namespace {

// Names are to mean what they mean to every other program on the host, so gRPC must use getaddrinfo
// and not c-ares. Only a variable says so, and it is safe to set only before there are threads.
[[gnu::constructor]] void UseSystemResolver() { setenv("GRPC_DNS_RESOLVER", "native", 0); }

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address, const Tls& tls) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kLinkArguments) arguments.SetInt(name, value);
  // Shares neither a connection nor a record of failures with any other channel.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this is how long an attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 2000);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  if (tls.enabled()) arguments.SetSslTargetNameOverride(kClusterName);
  // Without a scheme, a host named "unix" would be taken for one.
  return grpc::CreateCustomChannel("dns:///" + address, DiallingCredentials(tls), arguments);
}

class DialledCall final : public LinkCall {
 public:
  DialledCall(const std::shared_ptr<grpc::Channel>& channel, grpc::CompletionQueue& queue)
      : stream_(grpc::GenericStub(channel).PrepareCall(&context_, kLinkMethod, &queue)) {}

  void Start(void* tag) { stream_->StartCall(tag); }
  void Read(grpc::ByteBuffer& message, void* tag) override { stream_->Read(&message, tag); }
  void Write(const grpc::ByteBuffer& message, void* tag) override { stream_->Write(message, tag); }
  void Cancel() override { context_.TryCancel(); }

 private:
  grpc::ClientContext context_;  // Owns the channel, and so the connection.
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

}  // namespace

GrpcNetwork::~GrpcNetwork() {
  loop_.Stop();
  for (const std::weak_ptr<GrpcLink>& weak : links_) {
    if (const std::shared_ptr<GrpcLink> link = weak.lock()) link->Cut();
  }
}

std::shared_ptr<Link> GrpcNetwork::Dial(const std::string& address, LinkHandler& handler) {
  auto owned_call = std::make_unique<DialledCall>(NewChannel(address, tls_), loop_.queue());
  DialledCall& call = *owned_call;
  auto link = std::make_shared<GrpcLink>(loop_, handler, std::move(owned_call));
  call.Start(link->AwaitOpening());

  std::erase_if(links_, [](const std::weak_ptr<GrpcLink>& weak) { return weak.expired(); });
  links_.push_back(link);
  return link;
}

}  // namespace roundel::net
