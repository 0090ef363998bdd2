#include "bench/subscriber.h"

#include <cstring>

#include "base/status.h"
#include "client/client.h"

namespace roundel::bench {
namespace {

std::optional<Instant> StampOf(const v1::StreamRecord& record) {
  const auto& attributes = record.new_image().attributes();
  const auto value = attributes.find("v");
  if (value == attributes.end() || value->second.b().size() < Subscriber::kStampBytes) {
    return std::nullopt;
  }
  Instant::rep ticks = 0;
  std::memcpy(&ticks, value->second.b().data(), sizeof ticks);
  return Instant(Instant::duration(ticks));
}

}  // namespace

Subscriber::~Subscriber() {
  {
    const std::scoped_lock lock(mu_);
    wanted_ = false;
  }
  if (thread_.joinable()) thread_.join();
}

absl::Status Subscriber::Start(const std::string& endpoint, const std::string& table) {
  thread_ = std::thread([this, endpoint, table] { Follow(endpoint, table); });
  std::unique_lock lock(mu_);
  changed_.wait(lock, [this] { return begun_ || !failure_.ok(); });
  return failure_;
}

absl::Status Subscriber::Await(Tally& tally, Duration patience) {
  const uint64_t puts = tally.Latency().count();
  std::unique_lock lock(mu_);
  changed_.wait_for(lock, patience, [&] { return lag_.count() >= puts || !failure_.ok(); });
  RETURN_IF_ERROR(failure_);
  tally.stream_lag = lag_;
  tally.stream_lag_after_answer = lag_after_answer_;
  if (lag_.count() >= puts) return absl::OkStatus();
  return absl::AbortedError(
      fmt::format("the subscriber saw the new images of only {} of {} puts", lag_.count(), puts));
}

void Subscriber::Send(Slot slot, const Request& request) {
  const Instant::rep ticks = (sent_[slot] = Now()).time_since_epoch().count();
  stamped_ = request.value;
  std::memcpy(stamped_.data(), &ticks, sizeof ticks);
  Request put = request;
  put.value = stamped_;
  target_.Send(slot, put);
}

std::optional<Answer> Subscriber::Receive(Instant until) {
  std::optional<Answer> answer = target_.Receive(until);
  if (answer && answer->outcome == Answer::Outcome::kDone) {
    const std::scoped_lock lock(mu_);
    if (!halves_.try_emplace(sent_[answer->slot], Now()).second) {
      halves_.erase(sent_[answer->slot]);
      lag_after_answer_.Add(Duration::zero());
    }
  }
  return answer;
}

void Subscriber::Follow(const std::string& endpoint, const std::string& table) {
  v1::SubscribeRequest request;
  request.mutable_stream()->set_table_name(table);
  const Instant start = Now();
  const auto time_records = [&](const v1::SubscribeResponse& response) {
    const std::scoped_lock lock(mu_);
    const Instant now = Now();
    for (const v1::StreamRecord& record : response.records()) {
      const std::optional<Instant> sent = StampOf(record);
      if (!sent || *sent < start || *sent > now) continue;
      lag_.Add(now - *sent);
      if (const auto [answered, first] = halves_.try_emplace(*sent, now); !first) {
        lag_after_answer_.Add(now - answered->second);
        halves_.erase(answered);
      }
    }
    begun_ = true;
    changed_.notify_one();
    return wanted_;
  };
  absl::Status status =
      client::Client(endpoint, {.security = security_}).Subscribe(request, time_records);
  status.Update(absl::AbortedError("the stream is disabled"));

  const std::scoped_lock lock(mu_);
  failure_ = WithContext(status, "subscribing to " + table);
  changed_.notify_one();
}

}  // namespace roundel::bench
