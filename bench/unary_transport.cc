#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "bench/transport.h"
#include "bench/unary_calls.h"

namespace roundel::bench {
namespace {

v1::Failure FailureOfCall(const UnaryCalls::Ended& call) {
  v1::Failure failure;
  failure.set_code(static_cast<int>(call.code));
  failure.set_message(call.text);
  v1::RpcStatus status;
  if (status.ParseFromString(call.details) && !status.details().empty() &&
      !status.details(0).UnpackTo(failure.mutable_detail())) {
    failure.clear_detail();
  }
  return failure;
}

class UnaryTransport : public Transport {
 public:
  UnaryTransport(std::unique_ptr<GrpcCalls> calls, const Connection& connection)
      : responses_(connection.slots), calls_(std::move(calls), connection) {}

  void Send(const v1::PipelineRequest& request) override {
    v1::PipelineResponse& response = responses_[request.tag()];
    response.set_tag(request.tag());
    const auto call = [&](const char* name, const auto& in, auto* out) {
      method_.assign("/roundel.v1.Roundel/").append(name);
      calls_.Start(request.tag(), method_, in, *out);
    };
    if (request.has_get_item()) {
      call("GetItem", request.get_item(), response.mutable_get_item());
    } else if (request.has_put_item()) {
      call("PutItem", request.put_item(), response.mutable_put_item());
    } else if (request.has_update_item()) {
      call("UpdateItem", request.update_item(), response.mutable_update_item());
    } else if (request.has_query()) {
      call("Query", request.query(), response.mutable_query());
    } else if (request.has_transact_write_items()) {
      call("TransactWriteItems", request.transact_write_items(),
           response.mutable_transact_write_items());
    } else if (request.has_describe_table()) {
      call("DescribeTable", request.describe_table(), response.mutable_describe_table());
    } else {
      CHECK(request.has_create_table(), "no workload makes this request");
      call("CreateTable", request.create_table(), response.mutable_create_table());
    }
  }

  const v1::PipelineResponse* Receive(Instant until) override {
    const std::optional<UnaryCalls::Ended> call = calls_.Next(until);
    if (!call) return nullptr;
    v1::PipelineResponse& response = responses_[call->slot];
    if (call->code != absl::StatusCode::kOk) *response.mutable_failure() = FailureOfCall(*call);
    return &response;
  }

 private:
  std::string method_;
  std::vector<v1::PipelineResponse> responses_;
  UnaryCalls calls_;
};

}  // namespace

std::unique_ptr<Transport> MakeUnaryTransport(std::unique_ptr<GrpcCalls> calls,
                                              const Connection& connection) {
  return std::make_unique<UnaryTransport>(std::move(calls), connection);
}

}  // namespace roundel::bench
