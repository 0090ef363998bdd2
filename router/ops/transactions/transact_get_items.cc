#include <algorithm>
#include <utility>
#include <vector>

#include "item/limits.h"
#include "router/ops/items/read.h"
#include "router/ops/transactions/transaction.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// A read that meets a write goes on for a moment before it is cancelled.
constexpr int kMaxReadRounds = 6;

absl::StatusOr<std::vector<ReadOptions>> PrepareTransactGet(TransactGetItemsRequest& request) {
  Constraints constraints;
  constraints.CheckTransactionSize(request.gets.size());
  RETURN_IF_ERROR(constraints.status());
  std::vector<ReadOptions> all_options;
  for (TransactGet& get : request.gets) {
    RETURN_IF_ERROR(ValidateTableName(get.table_name));
    ASSIGN_OR_RETURN(
        ReadOptions options,
        PrepareRead(/*consistent=*/true, get.projection_expression, std::move(get.names)));
    all_options.push_back(std::move(options));
  }
  return all_options;
}

absl::Status PlanGets(const cluster::Catalog& catalog, const std::vector<TransactGet>& gets,
                      TransactionPlan& plan) {
  for (const TransactGet& get : gets) {
    ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, get.table_name));
    if (const absl::Status fault = item::ValidateKey(table.schema, get.key); !fault.ok()) {
      plan.Reject(table, fault);
      continue;
    }
    std::string key = item::EncodeKey(table.schema, get.key);
    ASSIGN_OR_RETURN(wire::Request* const request, plan.Add(table, key));
    wire::Get& added = *request->mutable_read_versions()->add_gets();
    added.set_table(table.id().value);
    added.set_key(std::move(key));
  }
  return plan.status();
}

bool AnyIs(wire::Outcome outcome, const std::vector<wire::Reply>& items) {
  return std::ranges::count(items, outcome, &wire::Reply::outcome) > 0;
}

// Brings `known` up to a later round, in which an item that has changed counts as a conflict.
void TakeRound(std::vector<wire::Reply> round, bool one_partition,
               std::vector<wire::Reply>& known) {
  for (size_t i = 0; i < known.size(); ++i) {
    if (round[i].version() == known[i].version()) {
      known[i].set_outcome(round[i].outcome());
      continue;
    }
    *round[i].mutable_charge() = known[i].charge();
    known[i] = std::move(round[i]);
    if (!one_partition) known[i].set_outcome(wire::LOCKED);
  }
}

// `known` is empty for the first.
Answer<std::vector<wire::Reply>> ReadRound(Context context, TransactionPlan& plan,
                                           const std::vector<wire::Reply>& known) {
  while (true) {
    plan.FollowSplits(context.proxy);
    for (TransactionPlan::Part& part : plan.parts()) {
      wire::ReadVersions& read = *part.request.mutable_read_versions();
      read.clear_known_versions();
      if (known.empty()) continue;
      for (const size_t place : part.places) read.add_known_versions(known[place].version());
    }
    TransactionPlan::Replies replies = co_await plan.Send(context);
    if (!TransactionPlan::MetSplit(replies)) co_return plan.ItemsOf(std::move(replies));
  }
}

// Items that are unlocked, and as they were in the round before, were all so at one moment between
// the two. One partition reads all its items at one moment, and needs no second round.
Answer<std::vector<wire::Reply>> ReadAtOneMoment(Context context, TransactionPlan& plan) {
  const auto one_partition = [&plan] { return plan.parts().size() == 1; };
  std::vector<wire::Reply> known;
  CO_ASSIGN_OR_RETURN(known, co_await ReadRound(context, plan, known));
  // A lock takes time to go. An item that has only changed can be read again at once.
  bool met_lock = AnyIs(wire::LOCKED, known);
  for (int rounds = 1; rounds < kMaxReadRounds && !AnyIs(wire::THROTTLED, known); ++rounds) {
    if (!AnyIs(wire::LOCKED, known) && (one_partition() || rounds > 1)) break;
    if (met_lock) co_await Sleep(context.loop, ConflictPause(context.loop, rounds));
    CO_ASSIGN_OR_RETURN(std::vector<wire::Reply> round, co_await ReadRound(context, plan, known));
    met_lock = AnyIs(wire::LOCKED, round);
    TakeRound(std::move(round), one_partition(), known);
  }
  CO_RETURN_IF_ERROR(plan.StatusOfItems(known));
  co_return known;
}

absl::StatusOr<TransactGetItemsResponse> GatherItems(const TransactionPlan& plan,
                                                     const std::vector<wire::Reply>& replies,
                                                     const std::vector<ReadOptions>& options) {
  TransactGetItemsResponse response;
  size_t bytes = 0;
  for (size_t i = 0; i < replies.size(); ++i) {
    AddCost(CostOf(replies[i], plan.TableAt(i)), response.consumed);
    std::optional<item::EncodedItem>& found = response.items.emplace_back();
    if (!replies[i].has_item()) continue;
    bytes += replies[i].charge().bytes();
    if (bytes > item::kMaxTransactionBytes) {
      return Invalid("Transaction request cannot be larger than 4 MB");
    }
    found = Projected(replies[i].item(), options[i]);
  }
  return response;
}

}  // namespace

Answer<TransactGetItemsResponse> Run(Context context, TransactGetItemsRequest request) {
  CO_ASSIGN_OR_RETURN(const std::vector<ReadOptions> options, PrepareTransactGet(request));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<TransactGetItemsResponse> {
    TransactionPlan plan(catalog);
    CO_RETURN_IF_ERROR(PlanGets(catalog, request.gets, plan));
    CO_ASSIGN_OR_RETURN(const auto replies, co_await ReadAtOneMoment(context, plan));
    co_return GatherItems(plan, replies, options);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
