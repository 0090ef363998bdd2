#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "tests/sim/workload.h"

namespace roundel::sim {

// How long a transaction's locks may outlast its router or a leader.
inline constexpr Duration kLongestLock = 5s;

// Transactions that move money between accounts, each retried under one token through any routers,
// and transactional reads of all accounts, whose total must never change. A transfer also counts
// itself on a receipt, which shows afterwards whether it was made, and how often.
// A backup, taken now and then, must balance against the receipts in it.
class Transfers final : public Workload {
 public:
  explicit Transfers(Cluster& cluster);

 private:
  struct Order {
    enum class Outcome : uint8_t { kRejected, kUnknown, kMade };

    size_t from = 0;
    size_t to = 0;
    int64_t amount = 0;
    Key receipt;
    Outcome outcome = Outcome::kRejected;
  };

  Task<> Step() override;
  Task<> Pay();
  Task<> Audit();
  Task<> BackUp();
  Task<std::optional<std::vector<item::Item>>> ReadWhole(std::string backup_id);
  absl::Status Check() override;
  // `known` has the outcomes of the first orders. The rest are unknown.
  absl::Status CheckBooks(const std::vector<item::Item>& items,
                          std::vector<Order::Outcome> known) const;

  std::vector<Key> accounts_;
  std::deque<Order> orders_;
  bool backing_up_ = false;
};

}  // namespace roundel::sim
