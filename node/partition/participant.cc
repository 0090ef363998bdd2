#include "node/partition/participant.h"

#include <algorithm>

#include "item/limits.h"
#include "node/partition/capture.h"
#include "node/partition/entry_size.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// How long a router gets to finish. A new leader has kept everybody waiting already.
constexpr Duration kLockPatience = 2s;
constexpr Duration kInheritedLockPatience = 500ms;
constexpr Duration kRecoveryTimeout = 1500ms;
constexpr size_t kMostPutOff = item::kMaxTransactionBytes / item::kMaxItemBytes + 1;

wire::Reply TooLarge() {
  return ReplyOf(wire::INVALID, "Transaction request cannot be larger than 4 MB");
}

void Double(wire::Charge& charge) { charge.set_units(charge.units() * 2); }

// Whether the answer is for the whole Prepare, and not a reason for one item.
bool ConcernsAll(wire::Outcome outcome) {
  return outcome == wire::NO_SUCH_TABLE || outcome == wire::IN_PROGRESS ||
         outcome >= wire::NOT_LEADER;
}

wire::PreparedRecord::Change ChangeOf(const wire::Write& write, std::optional<Effect>& effect) {
  wire::PreparedRecord::Change change;
  change.set_table(write.table());
  change.set_key(write.key());
  if (effect && effect->next) {
    *change.mutable_put() = *std::move(effect->next);
  } else if (effect) {
    change.mutable_erase();
  }
  return change;
}

}  // namespace

Participant::Participant(Host& host, Replica& replica, Gate& gate, Writer& writer, Locks& locks)
    : host_(host), replica_(replica), gate_(gate), writer_(writer), locks_(locks) {}

void Participant::Begin() {
  const store::Range prepared = store::Prefixed(store::PreparedKey(replica_.id(), {}));
  for (auto row = host_.store().Scan(prepared, store::Direction::kForward); row->valid();
       row->Next()) {
    locks_.Add(store::Decode<wire::PreparedRecord>(row->value()),
               host_.loop().Now() + kInheritedLockPatience);
  }
}

WriteResult Participant::Prepare(const wire::Request& request, Leadership& leadership,
                                 Evaluator& evaluator) {
  if (locks_.closed()) return {ReplyOf(wire::NOT_READY)};
  if (locks_.full()) return {ReplyOf(wire::OVERLOADED)};
  wire::Reply reply;
  wire::PreparedRecord record;
  std::vector<const cluster::Table*> tables;
  size_t bytes = 0;
  size_t put_off = 0;
  for (const wire::Write& write : request.prepare().writes()) {
    Writer::Result result = writer_.Evaluate(request, write, leadership, evaluator);
    // Going on finds the others that take long, but no more than a transaction's worth at a time.
    if (result.reply.outcome() == wire::WORKING && ++put_off < kMostPutOff) continue;
    if (ConcernsAll(result.reply.outcome())) return {std::move(result.reply)};
    if (result.reply.outcome() != wire::OK) reply.set_outcome(wire::CANCELLED);
    *record.add_changes() = ChangeOf(write, result.effect);
    bytes += record.changes().rbegin()->put().size() + result.reply.item().size();
    if (bytes > item::kMaxTransactionBytes) return {TooLarge(), store::Batch()};
    tables.push_back(result.table);
    *reply.add_items() = std::move(result.reply);
  }
  if (put_off > 0) return {ReplyOf(wire::WORKING)};
  reply.set_transaction_bytes(bytes);

  for (int i = 0; i < reply.items_size(); ++i) {
    wire::Reply& item = *reply.mutable_items(i);
    Double(*item.mutable_charge());
    if (reply.outcome() != wire::OK) item.clear_index_charges();
    if (tables[i] == nullptr) continue;
    gate_.Charge(request, *tables[i], capacity::kWrite, item, request.prepare().writes(i).key());
  }
  store::Batch changes;
  if (reply.outcome() == wire::OK) {
    for (const cluster::Table* table : tables) {
      reply.set_after_cut(std::max(reply.after_cut(), LatestCutOf(*table)));
    }
    if (std::ranges::any_of(tables, &cluster::Table::has_recovery)) {
      reply.set_stamp(writer_.clock().Next(changes));
      // Every participant is then to know of the same histories as this one.
      reply.set_after_cut(gate_.fence());
    }
    record.set_after_cut(reply.after_cut());
    record.set_stamp(reply.stamp());
    *record.mutable_transaction() = request.prepare().transaction();
    changes.Put(store::PreparedKey(replica_.id(), record.transaction().attempt()),
                record.SerializeAsString());
    locks_.Add(record, host_.loop().Now() + kLockPatience);
  }
  return {std::move(reply), std::move(changes)};
}

// The older waits for the younger, so no wait is part of a cycle, and the oldest always wins. One
// coordinator starts a transaction only when its rivals have all their locks, so those wait for
// none.
bool Participant::ShouldWait(const wire::Prepare& prepare) const {
  const wire::Transaction& own = prepare.transaction();
  if (own.coordinator() == 0 || locks_.holders().empty() ||
      locks_.holders().contains(own.attempt())) {
    return false;
  }
  bool locked = false;
  for (const wire::Write& write : prepare.writes()) {
    const Locks::Holder* holder = locks_.HolderOf(store::ItemKey({write.table()}, write.key()));
    if (holder == nullptr) continue;
    const wire::Transaction& rival = holder->transaction;
    if (rival.coordinator() != own.coordinator() &&
        rival.began_unix_micros() <= own.began_unix_micros()) {
      return false;
    }
    locked = true;
  }
  return locked;
}

// If only the first entries commit, the record stays, and the next leader writes the same again.
bool Participant::Resolve(const wire::Resolve& resolve, Leadership& leadership) {
  const std::string& attempt = resolve.attempt();
  if (!locks_.holders().contains(attempt)) return false;
  gate_.Follow(leadership);
  const std::string key = store::PreparedKey(replica_.id(), attempt);
  Edit edit = writer_.NewEdit(leadership);
  if (resolve.commit()) {
    writer_.clock().Observe(resolve.stamp(), edit.changes());
    const auto record = store::Decode<wire::PreparedRecord>(leadership.Latest(key));
    for (const wire::PreparedRecord::Change& change : record.changes()) {
      // With their index entries, the writes may be far too much for one log entry.
      if (edit.bytes() >= kFullEntryBytes) leadership.Propose(edit.Finish(), nullptr);
      ApplyPrepared(change, resolve, leadership, edit);
    }
  }
  edit.changes().Delete(key);
  leadership.Propose(edit.Finish(), nullptr);
  locks_.Remove(attempt);
  return true;
}

// Index entries are worked out now, so that an index added since the prepare gets them too.
void Participant::ApplyPrepared(const wire::PreparedRecord::Change& change,
                                const wire::Resolve& resolve, Leadership& leadership, Edit& edit) {
  const cluster::Table* table = host_.catalog().FindTable(TableId{change.table()});
  if (table == nullptr || (table->entry.deleting() && !table->has_recovery())) return;
  if (!change.has_put() && !change.has_erase()) return;
  // Only a recovery splits a partition that has locks.
  if (!HoldsToken(replica_.group(), item::TokenOf(change.key()))) return;
  std::optional<Content> next;
  if (change.has_put()) next = change.put();
  const std::optional<std::string> old =
      leadership.Latest(store::ItemKey(table->id(), change.key()));
  Effect effect = EffectOf(*table, change.key(), StoredItem::FromRowIfAny(old), std::move(next));
  effect.after_cut = resolve.after_cut();
  effect.stamp = resolve.stamp();
  // Some participant may apply it before it hears of the history. So in all, it comes before that.
  if (resolve.stamp() == 0 || resolve.after_cut() < table->entry.recovery().since()) {
    effect.undo.reset();
  }
  writer_.Stage(effect, leadership, edit);
}

void Participant::RecoverOverdue() {
  const Instant now = host_.loop().Now();
  std::vector<wire::Transaction> overdue;
  for (auto& [attempt, holder] : locks_.holders()) {
    if (now < holder.overdue_at) continue;
    holder.overdue_at = now + kRecoveryTimeout;
    overdue.push_back(holder.transaction);
  }
  for (wire::Transaction& transaction : overdue) tasks_.Spawn(Recover(std::move(transaction)));
}

// The decider sees a commit through by itself, so only an abort is left to do here.
Task<> Participant::Recover(wire::Transaction transaction) {
  wire::Request request;
  *request.mutable_decide()->mutable_transaction() = transaction;
  const Token decider{transaction.decider()};
  const absl::StatusOr<wire::Reply> reply = co_await host_.proxy().Call(
      decider, std::move(request), host_.loop().Now() + kRecoveryTimeout);
  if (!reply.ok() || !reply->has_decision()) co_return;
  Leadership* leadership = replica_.leadership();
  if (reply->decision().kind() != wire::Decision::COMMITTED && leadership != nullptr &&
      !leadership->handing_over()) {
    wire::Resolve abort;
    abort.set_attempt(transaction.attempt());
    Resolve(abort, *leadership);
  }
}

wire::Reply Participant::ReadVersions(const wire::Request& request, const Leadership& leadership) {
  const wire::ReadVersions& read = request.read_versions();
  const bool first_round = read.known_versions_size() != read.gets_size();
  wire::Reply reply;
  std::vector<const cluster::Table*> tables;
  size_t bytes = 0;
  for (const wire::Get& get : read.gets()) {
    Gate::TableOrRefusal found = gate_.Find(request, {get.table()});
    if (auto* refusal = std::get_if<wire::Reply>(&found)) return std::move(*refusal);
    tables.push_back(std::get<const cluster::Table*>(found));
    // A rewind undoes a transaction item by item.
    if (tables.back()->Rewinds(get.key())) return BeingRewound(*tables.back());
    wire::Reply& item = *reply.add_items();
    if (auto refusal = first_round
                           ? gate_.Throttle(request, {get.table()}, capacity::kRead, get.key())
                           : std::nullopt) {
      item = *std::move(refusal);
      continue;
    }

    const std::string key = store::ItemKey({get.table()}, get.key());
    const std::optional<std::string> row = leadership.Latest(key);
    const StoredItem stored = row ? StoredItem::FromRow(*row)
                                  : StoredItem{writer_.VersionOfAbsent({get.table()}, get.key())};
    bytes += stored.size;
    if (bytes > item::kMaxTransactionBytes) return TooLarge();
    if (locks_.HolderOf(key) != nullptr) item.set_outcome(wire::LOCKED);
    item.set_version(stored.version);
    if (row && (first_round || stored.version != read.known_versions(reply.items_size() - 1))) {
      item.set_item(std::string(stored.bytes));
    }
    if (first_round) {
      *item.mutable_charge() =
          capacity::ReadCharge(stored.size, /*eventual=*/false, host_.catalog().settings());
      Double(*item.mutable_charge());
    }
  }
  for (int i = 0; first_round && i < reply.items_size(); ++i) {
    gate_.Charge(request, *tables[i], capacity::kRead, reply.items(i), read.gets(i).key());
  }
  return reply;
}

}  // namespace roundel::node
