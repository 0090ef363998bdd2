#include "tests/sim/registers.h"

#include "base/status.h"

namespace roundel::sim {

using Kind = Operation::Kind;

Linearizable::Linearizable(Cluster& cluster, const std::string& table, int partition_keys,
                           int sort_keys)
    : Workload(cluster, Create(table)) {
  for (int p = 0; p < partition_keys; ++p) {
    const std::string partition = std::to_string(world().Random());
    for (int s = 0; s < sort_keys; ++s) cells_.push_back({.key = {table, partition, s}});
  }
}

Task<> Linearizable::Read(Cell& cell) {
  const History::Call call = cell.history.Begin();
  const auto result = co_await Send(Get(cell.key));
  if (!result.ok()) co_return;
  cell.last_seen = ValueOf(result->item);
  cell.history.End(call, {Kind::kRead, cell.last_seen});
}

absl::Status Linearizable::Check() {
  for (Cell& cell : cells_) {
    const History::Call call = cell.history.Begin();
    const auto last = cluster().Execute(Get(cell.key), 0, 30s);
    if (!last.ok()) return WithContext(last.status(), "reading after the faults");
    cell.history.End(call, {Kind::kRead, ValueOf(last->item)});
    RETURN_IF_ERROR(cell.history.CheckLinearizable());
  }
  return absl::OkStatus();
}

template <typename Request>
Task<> Registers::Write(Cell& cell, Request request, Operation operation) {
  const History::Call call = cell.history.Begin();
  const auto result = co_await Send(std::move(request));
  if (result.ok()) {
    cell.last_seen = operation.value;
    cell.history.End(call, operation);
  } else if (ConditionFailed(result.status())) {
    cell.history.End(call, {.kind = Kind::kRefused, .expected = operation.expected});
  } else if (OutcomeUnknown(result.status())) {
    cell.history.Abandon(call, operation);
  }
}

Task<> Registers::Step() {
  Cell& cell = AnyCell();
  const int64_t value = Fresh();
  switch (world().Below(8)) {
    case 0:
      return Write(cell, Put(cell.key, value, world().Below(500)), {Kind::kWrite, value});
    case 1:
    case 2:
      return Write(cell, Swap(cell.key, cell.last_seen, value),
                   {Kind::kSwap, value, cell.last_seen});
    case 3:
      return Write(cell, Delete(cell.key), {Kind::kWrite});
    case 4:
      return ReadNeighbours(cell.key);
    default:
      return Read(cell);
  }
}

Task<> Registers::ReadNeighbours(const Key& key) {
  std::vector<std::pair<Cell*, History::Call>> calls;
  for (Cell& cell : cells()) {
    if (cell.key.partition == key.partition) calls.emplace_back(&cell, cell.history.Begin());
  }
  const auto page = co_await Send(Query(key));
  if (!page.ok()) co_return;
  std::map<Value, Value> found;
  for (const auto& item : page->items) found[ValueOf(item, "s")] = ValueOf(item);
  for (const auto& [cell, call] : calls) {
    cell->history.End(call, {Kind::kRead, found[cell->key.sort]});
  }
}

Task<> Counters::Step() { return world().OneIn(4) ? Read(AnyCell()) : Increment(AnyCell()); }

// Now and then it repeats a request that has succeeded, as a client does whose answer was lost.
Task<> Counters::Increment(Cell& cell) {
  const router::UpdateItemRequest request = Add(cell.key, std::to_string(Fresh()));
  const History::Call call = cell.history.Begin();
  Value sum;
  bool in_doubt = false;
  for (int attempt = 0; attempt < 5 && (!sum || world().OneIn(8)); ++attempt) {
    const auto result = co_await Send(request);
    in_doubt = in_doubt || OutcomeUnknown(result.status());
    if (!result.ok()) continue;
    if (in_doubt) world().Count("doubts settled by a retry");
    if (!sum) {
      sum = ValueOf(result->attributes);
      cell.history.End(call, {Kind::kAdd, sum});
    } else if (sum != ValueOf(result->attributes)) {
      Fail("a repeated request got another result");
    }
  }
  if (!sum && in_doubt) cell.history.Abandon(call, {Kind::kAdd});
}

}  // namespace roundel::sim
