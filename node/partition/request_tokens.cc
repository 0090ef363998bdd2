#include "node/partition/request_tokens.h"

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr Duration kTokenLife = 10min;
// The most of the count that is lost with a leader.
constexpr uint64_t kTokenClockStepMillis = 5000;

}  // namespace

RequestTokens::RequestTokens(Loop& loop, Leadership& leadership, const wire::Partition& group)
    : loop_(loop),
      leadership_(leadership),
      partition_{group.id()},
      rows_(leadership, group, store::TokenPrefix, kTokenLife, loop.Now()),
      saved_(store::Decode<wire::TokenClock>(leadership.Latest(store::TokenClockKey(partition_)))),
      origin_(loop.Now() - std::chrono::milliseconds(saved_.now_millis())) {}

std::optional<wire::Decision> RequestTokens::Find(const wire::Transaction& transaction,
                                                  store::Batch& changes) const {
  const std::optional<std::string> row = rows_.Find(transaction.name());
  if (!row) return std::nullopt;
  ByteReader reader(*row);
  const uint64_t fingerprint = reader.Fixed64();
  auto decision = store::Decode<wire::Decision>(reader.rest());
  if (decision.attempt() == transaction.attempt()) return decision;

  const uint64_t owner = decision.first_attempt();
  const bool first = transaction.first_attempt() != 0;
  const bool expired = decision.expires_millis() != 0 && decision.expires_millis() < NowMillis();
  if (expired || (first && owner != 0 && owner != transaction.first_attempt())) return std::nullopt;
  if (fingerprint != transaction.fingerprint()) {
    decision.Clear();
    decision.set_kind(wire::Decision::MISMATCHED);
    return decision;
  }
  if (first && owner == 0) Put(transaction, decision, changes);
  decision.set_kind(wire::Decision::REPLAYED);
  return decision;
}

void RequestTokens::Add(const wire::Decide& commit, store::Batch& changes) {
  wire::Decision kept;
  kept.set_kind(wire::Decision::COMMITTED);
  kept.set_attempt(commit.transaction().attempt());
  *kept.mutable_sizes() = commit.sizes();
  kept.set_expires_millis(NowMillis() + (kTokenLife / 1ms));
  saved_.set_needed_until_millis(kept.expires_millis());
  SaveClock(changes);
  Put(commit.transaction(), std::move(kept), changes);
}

void RequestTokens::Tick(const store::Reader& applied) {
  rows_.Expire(applied, loop_.Now());
  const bool needed =
      saved_.needed_until_millis() != 0 && saved_.now_millis() <= saved_.needed_until_millis();
  if (!needed || NowMillis() < saved_.now_millis() + kTokenClockStepMillis) return;
  store::Batch changes;
  SaveClock(changes);
  leadership_.Propose(std::move(changes), nullptr);
}

uint64_t RequestTokens::NowMillis() const { return (loop_.Now() - origin_) / 1ms; }

void RequestTokens::SaveClock(store::Batch& changes) {
  saved_.set_now_millis(NowMillis());
  changes.Put(store::TokenClockKey(partition_), saved_.SerializeAsString());
}

void RequestTokens::Put(const wire::Transaction& transaction, wire::Decision kept,
                        store::Batch& changes) const {
  kept.set_first_attempt(transaction.first_attempt());
  rows_.Put(transaction.name(),
            store::EncodeNumber(transaction.fingerprint()) + kept.SerializeAsString(), changes);
}

}  // namespace roundel::node
