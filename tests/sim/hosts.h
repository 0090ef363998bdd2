// The machines of a simulated cluster. Each outlives the processes that run on it. Starting one
// that runs, or stopping one that does not, does nothing.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/task.h"
#include "node/node.h"
#include "router/errors.h"
#include "router/router.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"

namespace roundel::sim {

class NodeHost {
 public:
  NodeHost(Network& network, node::NodeOptions options, size_t loops, Duration slowest_sync,
           prometheus::Registry& metrics);

  const std::string& address() const { return options_.address; }
  bool running() const { return node_ != nullptr; }
  bool draining() const { return draining_; }
  Process& process() { return *process_; }
  Disk& disk() { return *disk_; }
  // Why the node has said, since it last started, that it must not run. It is left running, to do
  // what harm it can.
  const absl::Status& refusal() const { return refusal_; }

  void Start();
  // The operating system keeps what was written.
  void Kill();
  // Loses that many writes, or all that are not synced if those are fewer.
  void CutPower(size_t lost = SIZE_MAX);
  // Begins a clean stop. `done` is called unless the node dies first.
  void Drain(std::function<void()> done);
  std::unique_ptr<Disk> CopyDisk() const;

  // These are only for while the node is not running.
  void EmptyDisk() { ReplaceDisk(NewDisk()); }
  void ReplaceDisk(std::unique_ptr<Disk> disk);
  // Makes the row with this key unreadable, and salvages the rest. Gives the groups that were lost.
  absl::StatusOr<std::vector<PartitionId>> LoseRow(const std::string& key);
  node::NodeOptions& options() { return options_; }

 private:
  std::unique_ptr<Disk> NewDisk() const;

  Network& network_;
  node::NodeOptions options_;
  size_t loops_;
  Duration slowest_sync_;
  prometheus::Registry& metrics_;
  absl::Status refusal_;
  bool draining_ = false;
  std::unique_ptr<Disk> disk_;
  Process* process_ = nullptr;
  std::unique_ptr<node::Node> node_;
};

template <typename Request>
using ResultOf = absl::StatusOr<router::ResponseTo<Request>>;

class RouterHost {
 public:
  RouterHost(Network& network, std::string address, std::vector<std::string> seeds,
             router::RouterOptions options)
      : network_(network),
        address_(std::move(address)),
        seeds_(std::move(seeds)),
        options_(std::move(options)) {}

  const std::string& address() const { return address_; }
  bool running() const { return life_ != nullptr; }
  Process& process() { return *process_; }

  void Start();
  void Kill();

  // A client's call. Its outcome is unknown if the router dies with it.
  template <typename Request>
  Task<ResultOf<Request>> Send(Request request, Duration timeout = router::kDefaultTimeout,
                               bool first_attempt = false) {
    if (!running()) co_return router::RouterStopping();
    Eventual<ResultOf<Request>> result;
    Begin(std::move(request), timeout, first_attempt, result);
    co_return co_await result;
  }

 private:
  struct Life {
    Life(net::Worker worker, const std::vector<std::string>& seeds, router::RouterOptions options)
        : router(worker, seeds, std::move(options)) {}

    router::Router router;
    TaskScope calls;
  };

  // The router's side of a client's connection. It answers when it is destroyed.
  template <typename Result>
  struct Responder {
    Responder(World& its_world, Eventual<Result>& waiter) : world(its_world), client(waiter) {}
    ~Responder() {
      world.After(100us, [&client = client, result = std::move(result)]() mutable {
        client.Set(std::move(result));
      });
    }

    World& world;
    Eventual<Result>& client;
    Result result = absl::DeadlineExceededError("the router died");
  };

  template <typename Request>
  void Begin(Request request, Duration timeout, bool first_attempt,
             Eventual<ResultOf<Request>>& result) {
    auto responder = std::make_shared<Responder<ResultOf<Request>>>(network_.world(), result);
    const uint64_t call = ++last_call_;
    responders_[call] = responder;
    process_->loop().Post([this, call, timeout, first_attempt, &answer = responder->result,
                           request = std::move(request)]() mutable {
      life_->calls.Spawn(Serve(call, std::move(request), timeout, first_attempt, answer));
    });
  }

  template <typename Request>
  Task<> Serve(uint64_t call, Request request, Duration timeout, bool first_attempt,
               ResultOf<Request>& answer) {
    answer = co_await life_->router.Execute(router::Caller::Unrestricted(), std::move(request),
                                            timeout, first_attempt);
    responders_.erase(call);
  }

  Network& network_;
  std::string address_;
  std::vector<std::string> seeds_;
  router::RouterOptions options_;
  Process* process_ = nullptr;
  uint64_t last_call_ = 0;
  std::map<uint64_t, std::shared_ptr<void>> responders_;
  std::unique_ptr<Life> life_;
};

}  // namespace roundel::sim
