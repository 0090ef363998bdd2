#include "router/faults.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace roundel::router {
namespace {

constexpr auto kOperationsOnItems = std::to_array<std::string_view>(
    {"PutItem", "UpdateItem", "DeleteItem", "GetItem", "Query", "Scan", "BatchGetItem",
     "BatchWriteItem", "TransactGetItems", "TransactWriteItems", "ExecuteStatement",
     "BatchExecuteStatement", "ExecuteTransaction"});

}  // namespace

void Faults::Restart(const FaultRates& rates) {
  const std::lock_guard lock(mu_);
  rates_ = rates;
  random_.seed(rates.seed);
}

bool Faults::Throttles(std::string_view operation) {
  return std::ranges::count(kOperationsOnItems, operation) > 0 && Draw(&FaultRates::throttles);
}

// Not by a distribution of the standard library, whose results differ between its versions.
bool Faults::Draw(double FaultRates::* share) {
  const std::lock_guard lock(mu_);
  return rates_.*share > 0 && std::ldexp(static_cast<double>(random_() >> 11), -53) < rates_.*share;
}

}  // namespace roundel::router
