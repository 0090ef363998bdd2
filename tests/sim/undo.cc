#include "tests/sim/undo.h"

#include <algorithm>

#include "base/status.h"
#include "tests/sim/indexes.h"

namespace roundel::sim {
namespace {

constexpr int kUndoAccounts = 4;
constexpr int kUndoRegisters = 8;
constexpr int64_t kUndoBalance = 100;
constexpr size_t kMostCopies = 3;
// The world's clocks differ by half a second, and their readings take a while to travel.
constexpr Stamp kSkew = 1s / 1us;

router::CreateTableRequest IndexedByKey(std::string table) {
  router::CreateTableRequest request = Create(std::move(table));
  *request.table.add_indexes() = GlobalIndex("by_p", StringKey("p"));
  return request;
}

void AddToState(const item::Item& item, std::map<std::string, Value>& state) {
  state[*item.Find("p")->As<std::string>()] = ValueOf(item);
}

}  // namespace

v1::UpdateContinuousBackupsRequest SetRecovery(std::string table, Duration period) {
  v1::UpdateContinuousBackupsRequest request;
  request.set_table_name(std::move(table));
  request.set_recovery_period_seconds(period / 1s);
  return request;
}

router::RestoreTableToPointInTimeRequest RestoreTo(std::string source, std::string target,
                                                   std::optional<Stamp> time) {
  return {std::move(source), time, {std::move(target)}};
}

std::set<Value> Timeline::At(Stamp time, Stamp skew) const {
  // Whatever ended before this began has surely been overwritten.
  Stamp surely_began = 0;
  for (const Write& write : writes_) {
    if (write.ended < time - skew) surely_began = std::max(surely_began, write.began);
  }
  std::set<Value> values;
  for (const Write& write : writes_) {
    if (write.rejected || write.began > time + skew || write.ended < surely_began) continue;
    values.insert(write.values.begin(), write.values.end());
  }
  return values;
}

Undo::Undo(Cluster& cluster)
    : Workload(cluster, IndexedByKey("undo")),
      tables_{table(), "undo_too"},
      // A short one makes undo rows expire under the restores.
      period_(world().OneIn(2) ? Duration(6s) : Duration(1h)) {
  absl::Status ready = cluster.Execute(Create(tables_[1])).status();
  for (int i = 0; i < kUndoAccounts; ++i) {
    accounts_.push_back({tables_[i % 2], fmt::format("account {}", world().Random())});
    ready.Update(cluster.Execute(Put(accounts_.back(), kUndoBalance)).status());
  }
  for (int i = 0; i < kUndoRegisters; ++i) {
    registers_.push_back({tables_[i % 2], fmt::format("register {}", world().Random())});
  }
  if (!ready.ok()) Fail(ready.ToString());
}

Stamp Undo::Now() { return UnixMicros(cluster().loop().WallClock()); }

Stamp Undo::AnyTime() {
  const Duration ago = world().Between({}, world().OneIn(2) ? Duration(1s) : Duration(8s));
  return std::max(Now() - (ago / 1us), earliest_.value_or(0));
}

Task<> Undo::Step() {
  co_await Sleep(cluster().loop(), world().Between({}, 100ms));
  const bool errand = !busy_ && world().OneIn(6);
  busy_ = busy_ || errand;
  Task<> work = errand ? AnyErrand() : AnyRequest();
  co_await work;
  if (errand) busy_ = false;
}

Task<> Undo::AnyRequest() {
  if (world().OneIn(8)) return Audit();
  return world().OneIn(2) ? Pay() : Write();
}

Task<> Undo::AnyErrand() {
  if (!earliest_) return Protect();
  if (world().OneIn(6)) return Rewind();
  return world().OneIn(6) ? Restore() : ReadPast();
}

// It is refused until the cluster's level is raised.
Task<> Undo::Protect() {
  Stamp earliest = 0;
  for (const std::string& name : tables_) {
    const auto response = co_await cluster().AnyRouter().Send(SetRecovery(name, period_), 3s);
    if (!response.ok() || !response->has_window()) co_return;
    earliest = std::max(earliest, response->window().earliest_unix_micros());
  }
  earliest_ = earliest;
}

Task<> Undo::Write() {
  const Key key = registers_[world().Below(registers_.size())];
  const Value value = world().OneIn(4) ? Value() : Value(Fresh());
  Timeline::Write& write = timelines_[key.partition].Begin({value}, Now());
  absl::Status status;
  if (value) {
    status = (co_await Send(Put(key, *value))).status();
  } else {
    status = (co_await Send(Delete(key))).status();
  }
  if (status.ok()) write.ended = Now();
  write.rejected = !status.ok() && !OutcomeUnknown(status);
}

Task<> Undo::Pay() {
  const size_t from = world().Below(kUndoAccounts);
  const size_t to = (from + 1 + world().Below(kUndoAccounts - 1)) % kUndoAccounts;
  const auto amount = int64_t{1} + world().Below(kUndoBalance / 4);
  (co_await Send(Transfer(accounts_[from], accounts_[to], amount))).IgnoreError();
}

Task<> Undo::Audit() {
  const auto result = co_await Send(GetAll(accounts_));
  if (!result.ok()) co_return;
  int64_t total = 0;
  for (const auto& account : result->items) total += ValueOf(account).value_or(0);
  if (total != kUndoAccounts * kUndoBalance) Fail(fmt::format("a read saw a total of {}", total));
}

Task<bool> Undo::Read(Stamp time, Stamp since, State& state) {
  for (const std::string& name : tables_) {
    router::ReadTableAtRequest read;
    read.set_table_name(name);
    read.set_time_unix_micros(time);
    read.set_since_unix_micros(since);
    do {
      const auto page = co_await cluster().AnyRouter().Send(read, 2s);
      if (!page.ok()) co_return false;
      for (const item::EncodedItem& item : page->items) AddToState(item.Decode(), state);
      for (const item::EncodedItem& key : page->deleted_keys) {
        state.erase(*key.Decode().Find("p")->As<std::string>());
      }
      read.set_position(page->next_position);
    } while (!read.position().empty());
  }
  co_return true;
}

// The past never changes, so an earlier state and the changes since must give a later one exactly.
Task<> Undo::ReadPast() {
  const auto [since, time] = std::minmax({AnyTime(), AnyTime()});
  State earlier;
  State later;
  const bool read_later = co_await Read(time, 0, later);
  if (!read_later) co_return;
  world().Count("pasts read");
  Judge("a read", time, later);
  const bool read_earlier = co_await Read(since, 0, earlier);
  const bool read_changes = co_await Read(time, since, earlier);
  if (read_earlier && read_changes && earlier != later) Fail("the changes miss a later state");
}

Task<> Undo::Restore() {
  if (copies_.size() == kMostCopies) co_return;
  const Copy copy = copies_.emplace_back(Copy{fmt::format(".{}", Fresh()), AnyTime()});
  for (const std::string& name : tables_) {
    auto request = RestoreTo(name, name + copy.suffix, copy.time);
    (co_await cluster().AnyRouter().Send(std::move(request), 2s)).IgnoreError();
  }
}

Task<> Undo::Rewind() {
  router::RewindTablesRequest request{tables_, AnyTime()};
  std::vector<Key> keys = registers_;
  if (world().OneIn(3)) {
    keys = {registers_[world().Below(registers_.size())]};
    request.partition_key = item::Value(keys[0].partition);
  }
  // Whatever may turn out to have been written by that time has then begun.
  co_await Sleep(cluster().loop(), std::chrono::microseconds(request.time + kSkew - Now()));
  std::vector<Timeline::Write*> writes;
  for (const Key& key : keys) {
    Timeline& timeline = timelines_[key.partition];
    writes.push_back(&timeline.Begin(timeline.At(request.time, kSkew), Now()));
  }
  const auto result = co_await cluster().AnyRouter().Send(request, 6s);
  const bool finished = result.ok() && !result->front().entry.has_rewind();
  if (finished) world().Count("rewinds");
  for (Timeline::Write* write : writes) {
    if (finished) write->ended = Now();
    write->rejected = !result.ok() && !OutcomeUnknown(result.status());
  }
}

void Undo::Judge(const std::string& what, Stamp time, const State& state) {
  const auto value_of = [&](const Key& key) {
    const auto found = state.find(key.partition);
    return found != state.end() ? found->second : Value();
  };
  int64_t total = 0;
  for (const Key& account : accounts_) total += value_of(account).value_or(0);
  if (total != kUndoAccounts * kUndoBalance) Fail(fmt::format("{} has a total of {}", what, total));
  for (const Key& key : registers_) {
    if (timelines_[key.partition].At(time, kSkew).contains(value_of(key))) continue;
    Fail(fmt::format("{} has {} in an item that did not hold it near that time", what,
                     value_of(key).value_or(-1)));
  }
}

// A restore may have been refused, or never have arrived.
absl::Status Undo::CheckCopy(const Copy& copy) {
  State state;
  for (const std::string& source : tables_) {
    const std::string name = source + copy.suffix;
    const auto settled = [&] {
      const cluster::Table* table = cluster().catalog().FindTable(name);
      return table == nullptr || !table->changing();
    };
    if (!world().RunUntil(settled, 1min)) return absl::DeadlineExceededError(name + " is stuck");
    if (cluster().catalog().FindTable(name) == nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(AwaitExactIndexes(cluster(), name));
    ASSIGN_OR_RETURN(const std::vector<item::Item> items, cluster().ScanAll(name));
    for (const item::Item& item : items) AddToState(item, state);
  }
  if (!copy.suffix.empty()) world().Count("restores to a time");
  Judge("the copy " + copy.suffix, copy.time, state);
  return absl::OkStatus();
}

absl::Status Undo::Check() {
  world().RunFor(5s);
  for (const Copy& copy : copies_) RETURN_IF_ERROR(CheckCopy(copy));
  return CheckCopy({"", Now()});
}

}  // namespace roundel::sim
