#pragma once

#include <string>

#include "tests/sim/cluster.h"
#include "tests/sim/requests.h"

namespace roundel::sim {

// Clients that use a table of their own, and then judge what they saw. Any workload goes with any
// faults. Once started it must be finished, unless the world runs no more.
class Workload {
 public:
  virtual ~Workload() = default;

  void Start(int clients);
  // The clients begin no more requests.
  void Stop() { stopping_ = true; }
  // Lets the clients end their requests, and checks. The cluster must have been healed.
  absl::Status Finish();

 protected:
  Workload(Cluster& cluster, const router::CreateTableRequest& table);

  // One client's next request or few.
  virtual Task<> Step() = 0;
  // For what cannot be judged until the end.
  virtual absl::Status Check() { return absl::OkStatus(); }

  // Through any router, and with any patience. An error that no fault explains fails the workload.
  template <typename Request>
  Task<ResultOf<Request>> Send(Request request) {
    const Duration timeout = world().OneIn(4) ? world().Between(1ms, 300ms) : 3s;
    ResultOf<Request> result = co_await cluster_.AnyRouter().Send(std::move(request), timeout);
    Note(router::Row<Request>::kOperation.name, result.status());
    co_return result;
  }
  void Fail(const std::string& why) { verdict_.Update(absl::DataLossError(why)); }
  // Never the same twice.
  int64_t Fresh() { return ++last_fresh_; }

  Cluster& cluster() { return cluster_; }
  World& world() { return cluster_.world(); }
  const std::string& table() const { return table_; }

 private:
  Task<> RunClient();
  void Note(std::string_view operation, const absl::Status& status);

  Cluster& cluster_;
  std::string table_;
  absl::Status verdict_;
  int64_t last_fresh_ = 0;
  bool stopping_ = false;
  TaskScope clients_;
};

}  // namespace roundel::sim
