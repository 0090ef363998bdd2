#include "router/grpc/credentials.h"

#include <grpcpp/support/server_interceptor.h>

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace roundel::router::rpc {
namespace {

namespace hooks = grpc::experimental;

using Admits = std::function<bool(Credentials)>;

class ReflectionGuard final : public hooks::Interceptor {
 public:
  ReflectionGuard(grpc::ServerContextBase& call, const Admits& admits)
      : call_(call), admits_(admits) {}

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    const bool asked =
        batch->QueryInterceptionHookPoint(hooks::InterceptionHookPoints::POST_RECV_MESSAGE);
    if (asked && !admits_(CredentialsOf(call_))) call_.TryCancel();
    batch->Proceed();
  }

 private:
  grpc::ServerContextBase& call_;
  const Admits& admits_;
};

class ReflectionGuards final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuards(Admits admits) : admits_(std::move(admits)) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    if (!std::string_view(call->method()).starts_with("/grpc.reflection.")) return nullptr;
    return new ReflectionGuard(*call->server_context(), admits_);
  }

 private:
  Admits admits_;
};

}  // namespace

Credentials CredentialsOf(const grpc::ServerContextBase& call) {
  const auto& metadata = call.client_metadata();
  const auto found = metadata.find("authorization");
  if (found == metadata.end()) return {};
  return CredentialsIn({found->second.data(), found->second.size()});
}

void GuardReflection(grpc::ServerBuilder& builder, Admits admits) {
  std::vector<std::unique_ptr<hooks::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<ReflectionGuards>(std::move(admits)));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

}  // namespace roundel::router::rpc
