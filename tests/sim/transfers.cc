#include "tests/sim/transfers.h"

#include <algorithm>

#include "base/status.h"

namespace roundel::sim {
namespace {

constexpr int kAccounts = 6;
constexpr int64_t kOpeningBalance = 100;

bool Cancelled(const absl::Status& status) {
  return router::DescribeError(status).name == "TransactionCanceledException";
}

}  // namespace

Transfers::Transfers(Cluster& cluster) : Workload(cluster, Create("transfers")) {
  while (accounts_.size() < kAccounts) {
    accounts_.push_back({table(), fmt::format("account {}", world().Random())});
    const absl::Status opened = cluster.Execute(Put(accounts_.back(), kOpeningBalance)).status();
    if (!opened.ok()) Fail(opened.ToString());
  }
}

Task<> Transfers::Step() { return world().OneIn(2) ? Audit() : Pay(); }

// Now and then it repeats a request that has succeeded, as a client does whose answer was lost.
Task<> Transfers::Pay() {
  using enum Order::Outcome;
  Order& order = orders_.emplace_back();
  order.from = world().Below(kAccounts);
  order.to = (order.from + 1 + world().Below(kAccounts - 1)) % kAccounts;
  order.amount = 1 + world().Below(kOpeningBalance / 2);
  order.receipt = {table(), fmt::format("receipt {}", Fresh())};
  auto request = Transfer(accounts_[order.from], accounts_[order.to], order.amount);
  request.writes.push_back(Credit(order.receipt, 1));
  request.client_request_token = order.receipt.partition;

  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto result = co_await Send(request);
    if (result.ok()) {
      if (result->replayed) world().Count("tokens replayed");
      order.outcome = kMade;
      const auto receipt = co_await Send(Get(order.receipt));
      if (receipt.ok() && !receipt->item) Fail("a transfer was answered before it was applied");
    } else if (order.outcome == kMade && Cancelled(result.status())) {
      Fail("a token that had succeeded was then cancelled: " + result.status().ToString());
    } else if (order.outcome != kMade && OutcomeUnknown(result.status())) {
      order.outcome = kUnknown;
    }
    if (order.outcome != kUnknown && !world().OneIn(4)) break;
  }
}

Task<> Transfers::Audit() {
  const auto result = co_await Send(GetAll(accounts_));
  if (!result.ok()) co_return;
  int64_t total = 0;
  for (const std::optional<item::Item>& account : result->items) {
    const int64_t balance = ValueOf(account).value_or(-1);
    if (balance < 0) Fail("an account is overdrawn or missing");
    total += balance;
  }
  if (total != kAccounts * kOpeningBalance) Fail(fmt::format("a read saw a total of {}", total));
}

absl::Status Transfers::Check() {
  world().RunFor(kLongestLock);
  for (const Key& account : accounts_) {
    const absl::Status refusal = cluster().Execute(Swap(account, std::nullopt, 0)).status();
    if (!ConditionFailed(refusal))
      return absl::DataLossError("a lock is left: " + refusal.ToString());
  }
  return CheckBooks();
}

absl::Status Transfers::CheckBooks() {
  ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster().ScanAll(table()));
  std::map<std::string, int64_t> found;
  for (const item::Item& item : items) found[*item.Find("p")->As<std::string>()] = *ValueOf(item);

  std::vector<int64_t> balances(kAccounts, kOpeningBalance);
  for (const Order& order : orders_) {
    const int64_t times = found[order.receipt.partition];
    const int64_t least = order.outcome == Order::Outcome::kMade ? 1 : 0;
    const int64_t most = order.outcome == Order::Outcome::kRejected ? 0 : 1;
    if (times < least || times > most) {
      return absl::DataLossError(fmt::format("{} was applied {} times, and not {} to {}",
                                             order.receipt.partition, times, least, most));
    }
    balances[order.from] -= times * order.amount;
    balances[order.to] += times * order.amount;
  }
  for (size_t i = 0; i < accounts_.size(); ++i) {
    if (found[accounts_[i].partition] != balances[i]) {
      return absl::DataLossError("a balance does not follow from the receipts");
    }
  }
  return absl::OkStatus();
}

}  // namespace roundel::sim
