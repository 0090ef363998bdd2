// A server with its caller's own service.
#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server_builder.h>

#include "net/grpc_server.h"
#include "tests/net/await.h"

namespace roundel::net {
namespace {

// One call, which is answered with NOT_FOUND when the test says so.
struct HeldCall final : Completion {
  void Done(bool ok) override { ++(ok ? steps : refusals); }
  void Discard() override { ++discards; }
  void Answer() { stream.Finish({grpc::StatusCode::NOT_FOUND, ""}, tag()); }

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  std::atomic<int> steps = 0;
  std::atomic<int> refusals = 0;
  int discards = 0;
};

class ServiceTest : public testing::Test {
 protected:
  ServiceTest() {
    const ServerOptions options{
        .address = {"127.0.0.1", 0},
        .configure =
            [&](grpc::ServerBuilder& builder) { builder.RegisterAsyncGenericService(&service_); },
        .health_services = {"known"}};
    server_ = GrpcServer::Bind(options).value();
    for (HeldCall* call : {&first_, &second_}) {
      grpc::ServerCompletionQueue& queue = server_->queue(0);
      service_.RequestCall(&call->context, &call->stream, &queue, &queue, call->tag());
    }
    server_->Start();
  }
  ~ServiceTest() override { server_->Stop(); }

  std::pair<grpc::StatusCode, std::string> Call(const std::string& method,
                                                const std::string& request = "") {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    grpc::GenericStub stub(grpc::CreateCustomChannel(
        server_->address().ToString(), grpc::InsecureChannelCredentials(), arguments));
    grpc::ClientContext context;
    grpc::CompletionQueue queue;
    grpc::Slice bytes(request);
    grpc::ByteBuffer response;
    grpc::Status status;
    const auto call = stub.PrepareUnaryCall(&context, method, {&bytes, 1}, &queue);
    call->StartCall();
    call->Finish(&response, &status, nullptr);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    if (!response.DumpToSingleSlice(&bytes).ok()) return {status.error_code(), ""};
    return {status.error_code(), std::string(bytes.begin(), bytes.end())};
  }

  std::future<grpc::StatusCode> BeginCall() {
    auto code = std::async(std::launch::async, [this] { return Call("/test/Held").first; });
    EXPECT_TRUE(Eventually([&] { return first_.steps + second_.steps == 1; }));
    return code;
  }

  grpc::AsyncGenericService service_;
  std::unique_ptr<GrpcServer> server_;
  HeldCall first_;
  HeldCall second_;
};

TEST_F(ServiceTest, AnswersHealthChecks) {
  const std::string check = "/grpc.health.v1.Health/Check";
  const std::pair<grpc::StatusCode, std::string> serving(grpc::StatusCode::OK, "\x08\x01");
  EXPECT_EQ(Call(check), serving);
  EXPECT_EQ(Call(check, "\x0a\x05known"), serving);
  EXPECT_EQ(Call(check, "\x0a\x05other").first, grpc::StatusCode::NOT_FOUND);
}

TEST_F(ServiceTest, FinishesTheCallsUnderWayAndRefusesNewOnes) {
  std::future<grpc::StatusCode> code = BeginCall();
  const std::jthread finisher([&] { server_->FinishCalls(1min); });
  ASSERT_TRUE(Eventually([&] { return second_.refusals == 1; }));
  RunOn(server_->loop(0), [&] { first_.Answer(); });
  EXPECT_EQ(code.get(), grpc::StatusCode::NOT_FOUND);
}

TEST_F(ServiceTest, StopCancelsCallsAndDiscardsTags) {
  std::future<grpc::StatusCode> code = BeginCall();
  server_->Stop();
  EXPECT_THAT(code.get(),
              testing::AnyOf(grpc::StatusCode::UNAVAILABLE, grpc::StatusCode::CANCELLED));
  EXPECT_EQ(second_.discards, 1);
  EXPECT_EQ(second_.refusals, 0);
}

}  // namespace
}  // namespace roundel::net
