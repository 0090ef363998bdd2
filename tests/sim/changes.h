#pragma once

#include <map>
#include <string>

#include "tests/sim/consumer.h"
#include "tests/sim/workload.h"

namespace roundel::sim {

// How long an item may outlast its time on a healthy cluster.
inline constexpr Duration kLongestExpiry = 5s;

// By the observer's clock.
int64_t UnixSeconds(Cluster& cluster);
absl::Status SetExpiry(Cluster& cluster, const std::string& table, bool enabled);

// Puts, updates, deletes and transactions on a table with a stream, whose items often expire within
// a second or two, while a Consumer and a Subscriber follow the stream. Each write stores a value
// of its own, so the records also show how often it was applied. The cluster's clocks must agree.
class Changes final : public Workload {
 public:
  explicit Changes(Cluster& cluster);

 private:
  Task<> Step() override;
  absl::Status Check() override;
  absl::Status CheckWrites();

  template <typename Request>
  Task<> Write(Request request, int64_t value);
  Task<> Erase();
  Task<> Follow();
  Task<> Listen();
  Key AnyKey();
  item::Number AnyTime();
  router::PutItemRequest AnyPut(const Key& key, int64_t value);
  router::UpdateItemRequest AnyUpdate(int64_t value);
  router::TransactWriteItemsRequest AnyTransaction(int64_t value);

  Consumer consumer_;
  Subscriber subscriber_;
  // Of each write, by its value.
  std::map<int64_t, absl::Status> outcomes_;
};

}  // namespace roundel::sim
