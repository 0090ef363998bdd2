#include "tests/sim/transfers.h"

#include <algorithm>
#include <iterator>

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

Task<> Transfers::Step() {
  if (!backing_up_ && world().OneIn(20)) return BackUp();
  return world().OneIn(2) ? Audit() : Pay();
}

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
  for (const std::optional<item::EncodedItem>& account : result->items) {
    const int64_t balance = ValueOf(account).value_or(-1);
    if (balance < 0) Fail("an account is overdrawn or missing");
    total += balance;
  }
  if (total != kAccounts * kOpeningBalance) Fail(fmt::format("a read saw a total of {}", total));
}

Task<> Transfers::BackUp() {
  using enum Order::Outcome;
  backing_up_ = true;
  std::vector<Order::Outcome> known;
  known.reserve(orders_.size());
  for (const Order& order : orders_) known.push_back(order.outcome == kMade ? kMade : kUnknown);
  router::CreateBackupRequest create;
  create.add_table_names(table());
  create.set_backup_name("audit");
  const auto created = co_await cluster().AnyRouter().Send(create, 3s);
  if (created.ok()) {
    router::DeleteBackupRequest drop;
    drop.set_backup_id(created->front().id);
    const auto items = co_await ReadWhole(drop.backup_id());
    if (items) {
      world().Count("backups read");
      const absl::Status books = CheckBooks(*items, std::move(known));
      if (!books.ok()) Fail("in a backup: " + books.ToString());
    }
    (co_await cluster().AnyRouter().Send(drop, 3s)).IgnoreError();
  }
  backing_up_ = false;
}

// It gives up after a number of failures that may be too small for the backup to be finished.
Task<std::optional<std::vector<item::Item>>> Transfers::ReadWhole(std::string backup_id) {
  router::ReadBackupRequest read;
  read.set_backup_id(std::move(backup_id));
  std::vector<item::Item> items;
  for (uint64_t tries = world().Below(20); tries > 0;) {
    auto page = co_await cluster().AnyRouter().Send(read, 1s);
    if (!page.ok()) {
      --tries;
      co_await Sleep(cluster().loop(), 200ms);
      continue;
    }
    std::ranges::transform(page->items, std::back_inserter(items), &item::EncodedItem::Decode);
    if (page->next_position.empty()) co_return items;
    read.set_position(page->next_position);
  }
  co_return std::nullopt;
}

absl::Status Transfers::Check() {
  world().RunFor(kLongestLock);
  for (const Key& account : accounts_) {
    const absl::Status refusal = cluster().Execute(Swap(account, std::nullopt, 0)).status();
    if (!ConditionFailed(refusal))
      return absl::DataLossError("a lock is left: " + refusal.ToString());
  }
  ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster().ScanAll(table()));
  std::vector<Order::Outcome> known;
  known.reserve(orders_.size());
  for (const Order& order : orders_) known.push_back(order.outcome);
  return CheckBooks(items, std::move(known));
}

absl::Status Transfers::CheckBooks(const std::vector<item::Item>& items,
                                   std::vector<Order::Outcome> known) const {
  known.resize(orders_.size(), Order::Outcome::kUnknown);
  std::map<std::string, int64_t> found;
  for (const item::Item& item : items) found[*item.Find("p")->As<std::string>()] = *ValueOf(item);

  std::vector<int64_t> balances(kAccounts, kOpeningBalance);
  for (size_t i = 0; i < orders_.size(); ++i) {
    const Order& order = orders_[i];
    const int64_t times = found[order.receipt.partition];
    const int64_t least = known[i] == Order::Outcome::kMade ? 1 : 0;
    const int64_t most = known[i] == Order::Outcome::kRejected ? 0 : 1;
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
