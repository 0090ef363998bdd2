#include "trigger/copy.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "base/interruption.h"
#include "base/status.h"
#include "base/terminal.h"

namespace roundel::trigger {
namespace {

constexpr Duration kRenewalInterval = 1s;
constexpr Duration kLookInterval = 20ms;
// A copy counts a lease as over this much before the cluster does, to end the call under way.
constexpr Duration kLeaseMargin = 1500ms;
// As in Lambda, unless that makes more than a thousand reads a second.
constexpr Duration kPollInterval = 250ms;
constexpr Duration kPollIntervalPerShard = 1ms;

uint64_t NewCopyId() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1)(device);
}

// A lease, and the thread that uses it.
struct HeldShard {
  ~HeldShard() { lease.Lose(); }

  Lease lease;
  // The thread's until `done`.
  absl::Status status;
  std::atomic<bool> done = false;
  std::jthread thread;
};

class Copy {
 public:
  Copy(client::Client& client, const v1::Trigger& trigger, const Settings& settings,
       const std::string& name)
      : shared_{client, trigger, settings} {
    request_.set_table_name(trigger.stream().table_name());
    request_.set_trigger_id(trigger.id());
    request_.set_copy_id(NewCopyId());
    request_.set_copy_name(name);
  }
  // All at once, before it waits for each.
  ~Copy() {
    for (auto& [id, shard] : held_) shard.lease.Lose();
  }

  absl::StatusOr<Ending> Run() {
    while (true) {
      RETURN_IF_ERROR(CollectWorkers());
      const bool last = request_.leaving() && held_.empty();
      absl::Status renewed = Renew();
      if (last) return Ending::kInterrupted;
      if (!renewed.ok() && !client::DetailOf(renewed).retryable()) return renewed;
      if (ended_ && held_.empty()) return Ending::kStreamEnded;
      if (std::exchange(in_touch_, renewed.ok()) != renewed.ok()) {
        PrintNote(in_touch_ ? "the cluster answers again"
                            : fmt::format("waiting for the cluster: {}", MessageOf(renewed)));
      }
      AwaitNews();
    }
  }

 private:
  absl::Status CollectWorkers() {
    for (auto each = held_.begin(); each != held_.end();) {
      if (!each->second.done) {
        ++each;
        continue;
      }
      RETURN_IF_ERROR(each->second.status);
      request_.add_release(each->first);
      each = held_.erase(each);
    }
    return absl::OkStatus();
  }

  absl::Status Renew() {
    const Instant sent = Now();
    // After a failure the releases stay in the request, so no answer can have those leases again.
    ASSIGN_OR_RETURN(const auto response, shared_.client.LeaseShards(request_));
    request_.clear_release();
    ended_ = response.ended();
    shared_.poll_interval =
        std::max<Duration>(kPollInterval, response.leases_size() * kPollIntervalPerShard);
    const Instant expires = sent + (response.lease_millis() * 1ms) - kLeaseMargin;
    std::set<uint64_t> ids;
    for (const v1::ShardLease& granted : response.leases()) {
      ids.insert(granted.id());
      HeldShard& shard = held_[granted.id()];
      shard.lease.Renew(expires);
      if (granted.surplus()) shard.lease.Release();
      if (shard.thread.joinable()) continue;
      shard.thread = std::jthread([this, granted, &shard] {
        shard.status = ShardWorker(shared_, granted, shard.lease).Run();
        shard.done = true;
      });
    }
    for (auto& [id, shard] : held_) {
      if (!ids.contains(id)) shard.lease.Lose();
    }
    return absl::OkStatus();
  }

  // A worker that ends has a shard for another copy, or has finished the parent of two.
  void AwaitNews() {
    const auto is_done = [](const auto& each) { return each.second.done.load(); };
    for (const Instant due = Now() + kRenewalInterval; Now() < due;) {
      std::this_thread::sleep_for(kLookInterval);
      if (!request_.leaving() && !InterruptionStatus().ok()) {
        request_.set_leaving(true);
        for (auto& [id, shard] : held_) shard.lease.Release();
        return;
      }
      if (std::ranges::any_of(held_, is_done)) return;
    }
  }

  Shared shared_;
  v1::LeaseShardsRequest request_;
  bool ended_ = false;
  bool in_touch_ = true;
  // By the lease's id.
  std::map<uint64_t, HeldShard> held_;
};

}  // namespace

absl::StatusOr<Ending> RunCopy(client::Client& client, const v1::Trigger& trigger,
                               const Settings& settings, const std::string& name) {
  return Copy(client, trigger, settings, name).Run();
}

}  // namespace roundel::trigger
