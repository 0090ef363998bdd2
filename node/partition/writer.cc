#include "node/partition/writer.h"

#include <xxhash.h>

#include "base/status.h"
#include "node/partition/capture.h"
#include "node/partition/entry_size.h"
#include "node/replica/call.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr uint64_t kAbsentBit = uint64_t{1} << 63;
// A deletion looks like a change to every absent item in its bucket.
constexpr size_t kDeletionBuckets = 8192;

size_t DeletionBucket(TableId table, std::string_view key) {
  return XXH3_64bits_withSeed(key.data(), key.size(), table.value) % kDeletionBuckets;
}

Writer::Result Refusal(wire::Reply reply) { return {{std::move(reply)}}; }

}  // namespace

Writer::Writer(Host& host, const Replica& replica, Gate& gate, Outbox& outbox, const Locks& locks,
               ExpirySchedule& schedule, Statistics& statistics)
    : host_(host),
      replica_(replica),
      gate_(gate),
      outbox_(outbox),
      locks_(locks),
      schedule_(schedule),
      statistics_(statistics) {}

void Writer::Begin(const Leadership& leadership) {
  began_at_ = leadership.applied();
  deleted_at_.clear();
  clock_.Begin(leadership);
}

Writer::Result Writer::Evaluate(const wire::Request& request, const wire::Write& write,
                                Leadership& leadership, Evaluator& evaluator) {
  Gate::TableOrRefusal found = gate_.FindForWrite(request, {write.table()}, leadership);
  if (auto* refusal = std::get_if<wire::Reply>(&found)) return Refusal(std::move(*refusal));
  const cluster::Table& table = *std::get<const cluster::Table*>(found);
  if (table.Rewinds(write.key())) return Refusal(BeingRewound(table));
  if (table.has_recovery() && !clock_.CatchUp()) return Refusal(ReplyOf(wire::NOT_READY));

  const std::string key = store::ItemKey(table.id(), write.key());
  if (const Locks::Holder* holder = locks_.HolderOf(key)) {
    const std::string& name = request.prepare().transaction().name();
    const bool twin = !name.empty() && name == holder->transaction.name();
    return Refusal(ReplyOf(twin ? wire::IN_PROGRESS : wire::LOCKED));
  }
  if (auto refusal = gate_.Throttle(request, table.id(), capacity::kWrite, write.key())) {
    return Refusal(*std::move(refusal));
  }

  auto evaluated =
      evaluator.Evaluate(host_.proxy().catalog(), table, write, leadership.Latest(key));
  if (!evaluated) return Refusal(ReplyOf(wire::WORKING));
  absl::StatusOr<Evaluation>& evaluation = *evaluated;
  if (evaluation.ok() && evaluation->effect) {
    absl::Status fits = CheckEntrySize(*evaluation->effect, evaluation->reply, gate_.catalog());
    if (!fits.ok()) evaluation = std::move(fits);
  }
  if (!evaluation.ok()) {
    return {{ReplyOf(wire::INVALID, std::string(MessageOf(evaluation.status())))}, &table};
  }
  if (const std::optional<Effect>& effect = evaluation->effect) {
    if (auto refusal = RefusalByIndexes(request, *effect)) return Refusal(*std::move(refusal));
    if (table.has_local_index()) {
      const uint64_t bytes =
          store::DecodeNumber(leadership.Latest(CollectionKeyOf(replica_.group(), *effect)));
      evaluation->reply.set_collection_bytes(bytes + effect->CollectionGrowth());
    }
  }
  return {*std::move(evaluation), &table};
}

std::optional<wire::Reply> Writer::RefusalByIndexes(const wire::Request& request,
                                                    const Effect& effect) {
  for (const Effect::OnIndex& change : effect.indexes) {
    if (!change.index->entry.global()) continue;
    if (outbox_.closed()) return ReplyOf(wire::NOT_READY);
    if (outbox_.full()) return ReplyOf(wire::OVERLOADED);
    if (auto refusal = gate_.Throttle(request, change.index->id(), capacity::kWrite, effect.key)) {
      return refusal;
    }
  }
  return std::nullopt;
}

void Writer::Stage(const Effect& effect, const Leadership& leadership, Edit& edit) {
  KeepForBackups(effect, replica_.id(), leadership, edit);
  edit.Add(effect);
  if (effect.undo) {
    const Stamp stamp = effect.stamp ? *effect.stamp : clock_.Next(edit.changes());
    edit.AddUndoRow(effect.table->history(), {effect.key, stamp}, *effect.undo);
  }
  if (effect.old_size && !effect.next) {
    deleted_at_.resize(kDeletionBuckets, began_at_);
    deleted_at_[DeletionBucket(effect.table->id(), effect.key)] = leadership.next_index();
  }
}

uint64_t Writer::VersionOfAbsent(TableId table, std::string_view key) const {
  const raft::LogIndex index =
      deleted_at_.empty() ? began_at_ : deleted_at_[DeletionBucket(table, key)];
  return kAbsentBit | index.value;
}

}  // namespace roundel::node
