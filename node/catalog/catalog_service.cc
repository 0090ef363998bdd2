#include "node/catalog/catalog_service.h"

#include <algorithm>

#include "cluster/proxy.h"
#include "node/catalog/backup_change.h"
#include "node/catalog/change.h"
#include "node/catalog/key_change.h"
#include "node/catalog/stream_change.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// Spending is saved soon, since losing it would refill a reserve. Losing a refill only costs time.
constexpr Duration kSaveSpendingAfter = 200ms;
constexpr Duration kSaveRefillAfter = 5s;
constexpr size_t kMaxWatchers = 1 << 16;

}  // namespace

void CatalogService::Handle(Call&& call) {
  const wire::Request& request = call.request;
  if (request.has_fetch_catalog()) {
    Read(std::move(call));
  } else if (request.has_catalog_change()) {
    const wire::CatalogChange& change = request.catalog_change();
    if (change.has_end_move() || change.has_end_split() || change.has_decommission() ||
        change.has_raise_level() || change.has_change_settings()) {
      ring_manager_.ReviewSoon();
    } else if (change.has_rebuild_replica()) {
      ring_manager_.ReviewWithinASecond();
    }
    WriteOnce(call,
              RetryRecords::Identify({}, {}, request.request_id(), change, request.first_attempt()),
              [&](Leadership& leadership) {
                // The host's copy may lack changes that have been answered, and room is reckoned
                // from it.
                const cluster::Catalog& copy = host().catalog();
                const wire::CatalogUpdate news = ReadUpdate(host().store(), copy.version());
                const cluster::CatalogPtr newer =
                    news.version() > copy.version() ? copy.With(news) : nullptr;
                CatalogEdit edit(leadership);
                wire::Reply reply =
                    EvaluateChange(change, newer ? *newer : copy, Stamp(), HistoryNow(), edit);
                if (reply.outcome() == wire::NOT_READY) return WriteResult{std::move(reply)};
                return WriteResult{std::move(reply), std::move(edit).Finish()};
              });
  } else if (request.has_node_report() || request.has_describe_usage() ||
             request.has_renew_lease()) {
    Answer(call.caller, ServeSoftState(request));
  } else if (request.has_lease_shards() || request.has_save_checkpoint() ||
             request.has_describe_trigger()) {
    ServeTrigger(call);
  } else if (request.has_key_uses()) {
    Answer(call.caller, NoteKeyUses(request.key_uses()));
  } else {
    Answer(call.caller, ReplyOf(wire::INVALID, "the request is not one for the catalog"));
  }
}

void CatalogService::ServeRead(Call&& call) {
  const wire::FetchCatalog& fetch = call.request.fetch_catalog();
  if (!fetch.wait() || ReadHead(host().store()).version() > fetch.since()) {
    AnswerFetch(call);
  } else if (watchers_.size() < kMaxWatchers) {
    watchers_.push_back({std::move(call), host().loop().Now() + cluster::kLongestWatch});
  } else {
    Answer(call.caller, ReplyOf(wire::OVERLOADED));
  }
}

void CatalogService::AnswerFetch(const Call& call) {
  wire::Reply reply;
  if (replica().installing()) {
    reply.set_outcome(wire::NOT_READY);
  } else {
    *reply.mutable_catalog_update() =
        ReadUpdate(host().store(), call.request.fetch_catalog().since());
  }
  Answer(call.caller, std::move(reply));
}

void CatalogService::ServeTrigger(const Call& call) {
  Leadership* leadership = Admit(call);
  if (leadership == nullptr) return;
  WriteResult result =
      trigger_keeper_.Serve(call.request, host().catalog(), host().loop().Now(), *leadership);
  Leadership::Done answer = AnswerIfDone(call.caller, std::move(result.reply));
  if (result.changes) {
    leadership->Propose(*std::move(result.changes), std::move(answer));
  } else {
    // A leader that has been replaced must not renew a lease.
    leadership->ConfirmLatest(std::move(answer));
  }
}

void CatalogService::OnApplied() {
  const uint64_t version = ReadHead(host().store()).version();
  std::erase_if(watchers_, [&](const Watcher& watcher) {
    const bool behind = watcher.call.request.fetch_catalog().since() < version;
    if (behind) AnswerFetch(watcher.call);
    return behind;
  });
}

void CatalogService::Tick() {
  Service::Tick();
  // A watcher that came for want of a leader is sent on to the new one.
  const bool elsewhere = replica().leadership() == nullptr && replica().leader() != NodeId{};
  while (!watchers_.empty() && (elsewhere || watchers_.front().until <= host().loop().Now())) {
    AnswerFetch(watchers_.front().call);
    watchers_.pop_front();
  }
  Leadership* leadership = writable();
  if (leadership == nullptr) return;
  SaveBalances(*leadership);
  scaler_.Tick(host().catalog(), host().loop().Now(), Stamp(), *leadership);
  ring_manager_.Tick(*leadership);
  if (const std::optional<WallTime> time = host().clocks().MajorityTime(replica().plan())) {
    job_keeper_.Tick(host().catalog(), host().loop().Now(), *time, *leadership);
  }
  if (host().loop().Now() >= retire_streams_at_) {
    retire_streams_at_ = host().loop().Now() + 1s;
    trigger_keeper_.Expire(host().loop().Now());
    RetireTriggers(host().catalog(), *leadership);
    if (const std::optional<WallTime> now = host().clocks().MajorityTime(replica().plan())) {
      RetireStreams(host().catalog(), *now, *leadership);
      RetireBackups(host().catalog(), *now, *leadership);
      AdvanceHorizons(host().catalog(), UnixMicros(*now), *leadership);
    }
  }
}

void CatalogService::OnLeadership(Leadership& leadership) {
  Service::OnLeadership(leadership);
  scaler_ = {};
  ring_manager_ = {};
  job_keeper_ = {};
  trigger_keeper_ = TriggerKeeper(host().loop().Now());
  balances_saved_at_ = host().loop().Now();
  pool_.emplace(store::Decode<wire::Balances>(leadership.Latest(store::CatalogBalancesKey())),
                balances_saved_at_);
}

wire::Reply CatalogService::ServeSoftState(const wire::Request& request) {
  Leadership* leadership = writable();
  if (leadership == nullptr) return ReplyOf(wire::NOT_LEADER);
  const cluster::Catalog& catalog = host().catalog();
  if (request.has_renew_lease()) {
    return job_keeper_.Renew(request.renew_lease(), catalog, host().loop().Now());
  }
  if (request.has_node_report()) ring_manager_.Hear(request.node_report(), catalog);
  // The pool forgets the tables that it is not shown, so the host's copy must be the newest.
  if (catalog.version() < ReadHead(host().store()).version()) return ReplyOf(wire::NOT_READY);

  wire::Reply reply;
  const Instant now = host().loop().Now();
  if (request.has_describe_usage()) {
    const wire::Table* table = catalog.FindAccount(TableId{request.describe_usage().table()});
    if (table == nullptr) return ReplyOf(wire::NO_SUCH_TABLE);
    *reply.mutable_usage() = pool_->Describe(catalog, *table, now);
    reply.set_stamp(HistoryNow().value_or(0));
    return reply;
  }

  const wire::NodeReport& report = request.node_report();
  progress_.Note(catalog, report);
  if (!report.leaders().empty())
    progress_.FinishChanges(catalog, Stamp(), HistoryNow(), *leadership);
  if (report.has_usage()) {
    scaler_.Hear(report.usage(), now);
    *reply.mutable_grants() = pool_->Exchange(catalog, {report.member().id()}, report.usage(), now);
    reply.mutable_grants()->set_term(leadership->term().value);
  }
  return reply;
}

// It answers before the entry commits, since nothing rests on these times.
wire::Reply CatalogService::NoteKeyUses(const wire::KeyUses& reported) {
  Leadership* leadership = writable();
  if (leadership == nullptr) return ReplyOf(wire::NOT_LEADER);
  if (leadership->full()) return ReplyOf(wire::OVERLOADED);
  wire::Reply reply;
  wire::KeyUses& known = *reply.mutable_key_uses();
  known = store::Decode<wire::KeyUses>(leadership->Latest(store::CatalogKeyUsesKey()));
  if (MergeKeyUses(reported, host().catalog().cluster(), Stamp(), known)) {
    store::Batch changes;
    changes.Put(store::CatalogKeyUsesKey(), known.SerializeAsString());
    leadership->Propose(std::move(changes), nullptr);
  }
  return reply;
}

HistoryTime CatalogService::HistoryNow() {
  const std::optional<WallTime> now = host().clocks().HistoryTime(replica().plan());
  if (!now) return std::nullopt;
  return UnixMicros(*now);
}

void CatalogService::SaveBalances(Leadership& leadership) {
  const Instant now = host().loop().Now();
  const Duration interval = pool_->spent_since_save() ? kSaveSpendingAfter : kSaveRefillAfter;
  if (now - balances_saved_at_ < interval || leadership.full()) return;
  balances_saved_at_ = now;
  const std::string balances = pool_->Save().SerializeAsString();
  if (balances == leadership.Latest(store::CatalogBalancesKey()).value_or("")) return;
  store::Batch changes;
  changes.Put(store::CatalogBalancesKey(), balances);
  leadership.Propose(std::move(changes), nullptr);
}

}  // namespace roundel::node
