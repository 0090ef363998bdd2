#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/status.h"
#include "bench/target.h"
#include "bench/unary_calls.h"
#include "etcd/kv.pb.h"

namespace roundel::bench {
namespace {

class EtcdTarget : public Target {
 public:
  EtcdTarget(std::unique_ptr<GrpcCalls> calls, const Connection& connection, bool eventual)
      : responses_(connection.slots), calls_(std::move(calls), connection) {
    range_.set_serializable(eventual);
  }

  void Send(Slot slot, const Request& request) override {
    Response& response = responses_[slot];
    response.is_range = request.verb == Request::Verb::kGet;
    if (response.is_range) {
      range_.set_key(KeyText(request.key));
      calls_.Start(slot, "/etcdserverpb.KV/Range", range_, response.range);
      return;
    }
    CHECK(request.verb == Request::Verb::kPut, "OpenEtcd refuses other workloads");
    put_.set_key(KeyText(request.key));
    put_.mutable_value()->assign(request.value);
    calls_.Start(slot, "/etcdserverpb.KV/Put", put_, response.put);
  }

  std::optional<Answer> Receive(Instant until) override {
    const std::optional<UnaryCalls::Ended> call = calls_.Next(until);
    if (!call) return std::nullopt;
    Answer answer{.slot = call->slot};
    const Response& response = responses_[call->slot];
    if (call->code != absl::StatusCode::kOk) {
      answer.outcome = Answer::Outcome::kFailed;
      answer.error = absl::StatusCodeToString(call->code);
      answer.message = call->text;
    } else if (response.is_range && response.range.kvs().empty()) {
      answer.outcome = Answer::Outcome::kNoItem;
    }
    return answer;
  }

 private:
  struct Response {
    bool is_range = false;
    etcd::RangeResponse range;
    etcd::PutResponse put;
  };

  etcd::RangeRequest range_;
  etcd::PutRequest put_;
  std::vector<Response> responses_;
  UnaryCalls calls_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenEtcd(const Connection& connection,
                                                 const Access& access) {
  if (std::ranges::any_of(
          std::array{Kind::kScan, Kind::kAdd, Kind::kIndexedUpdate, Kind::kTransact},
          [&](Kind kind) { return access.workload.Has(kind); })) {
    return absl::UnimplementedError(fmt::format(
        "workload {} is not supported on etcd, which is driven with single puts and gets",
        access.workload.name));
  }
  ASSIGN_OR_RETURN(auto calls, GrpcCalls::Open(connection));
  auto target = std::make_unique<EtcdTarget>(std::move(calls), connection, access.eventual);
  for (const std::string& endpoint : connection.endpoints) {
    target->Send(0, {.verb = Request::Verb::kGet});
    std::optional<Answer> answer;
    while (!answer) answer = target->Receive(target->Now() + 1s);
    if (answer->outcome == Answer::Outcome::kFailed) {
      return absl::AbortedError(
          fmt::format("reading from etcd at {}: {}: {}", endpoint, answer->error, answer->message));
    }
  }
  return target;
}

}  // namespace roundel::bench
