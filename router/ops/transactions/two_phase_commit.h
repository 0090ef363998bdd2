#pragma once

#include <string_view>
#include <vector>

#include "router/ops/transactions/transaction.h"

namespace roundel::router {

struct Committed {
  // The reply for each item. After a replay, it has only what reading the item would cost.
  std::vector<wire::Reply> items;
  // An earlier request with the same token did the work.
  bool replayed = false;
};

// Carries out a plan of Prepare requests, all or none (docs/transactions.md). `token` may be empty.
Answer<Committed> CommitInTwoPhases(Context context, TransactionPlan& plan, std::string_view token);

}  // namespace roundel::router
