#include "node/partition/partition.h"

#include <algorithm>

#include "base/status.h"
#include "item/key.h"
#include "node/partition/backfill.h"
#include "node/partition/delivery.h"
#include "node/partition/read_history.h"
#include "node/partition/stream.h"
#include "node/partition/work.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

constexpr size_t kMaxSubscribers = 1024;
constexpr size_t kMaxUnconfirmedBytes = 8 << 20;
constexpr size_t kMaxContenders = 64;
// Well within a router's patience with a silent node.
constexpr Duration kLongestContention = 250ms;

// Whether every key and token that the request names is one of the partition's.
bool IsAddressedTo(const wire::Partition& partition, const wire::Request& request) {
  if (request.has_token() && !HoldsToken(partition, {request.token()})) return false;
  const auto holds = [&](const auto& keyed) {
    return keyed.key().size() >= sizeof(Token) && HoldsToken(partition, item::TokenOf(keyed.key()));
  };
  return (!request.has_write() || holds(request.write())) &&
         (!request.has_get() || holds(request.get())) &&
         std::ranges::all_of(request.prepare().writes(), holds) &&
         std::ranges::all_of(request.read_versions().gets(), holds) &&
         std::ranges::all_of(request.deliver().changes(), holds);
}

bool HasNoNews(const wire::Reply& reply) {
  const wire::StreamPage& page = reply.stream_page();
  return reply.has_stream_page() && page.records().empty() && !page.closed();
}

bool IsMetered(const wire::Request& request, const cluster::Table& table) {
  return (request.has_get() || request.has_read_range()) && !table.entry.has_backup();
}

// The table, index, stream or history that a plain read is of.
TableId SubjectOf(const wire::Request& request) {
  if (request.has_get()) return {request.get().table()};
  if (request.measure().probe() != 0) return {request.measure().probe()};
  if (request.has_measure()) return {request.measure().table()};
  if (request.has_read_stream()) return {request.read_stream().stream()};
  if (request.has_read_history()) return {request.read_history().history()};
  const wire::ReadRange& range = request.read_range();
  return {range.index() != 0 ? range.index() : range.table()};
}

}  // namespace

Partition::Partition(Host& host, NodeId node, wire::ReplicaRecord record,
                     uint64_t log_retention_bytes, capacity::Meter& meter, Searcher& searcher)
    : Service(host, node, std::move(record), log_retention_bytes),
      searcher_(searcher),
      gate_(host, replica(), meter, statistics_),
      outbox_(host, replica(), gate_, meter),
      writer_(host, replica(), gate_, outbox_, locks_, expiry_schedule_, statistics_),
      participant_(host, replica(), gate_, writer_, locks_),
      decider_(host, replica()),
      histories_(host, replica(), gate_, writer_, locks_),
      maintenance_(host, replica(), gate_, outbox_, writer_, locks_, expiry_schedule_, histories_),
      splitter_(host, replica(), locks_, outbox_, statistics_) {}

void Partition::Handle(Call&& call) {
  if (std::optional<wire::Reply> refusal = RefusalOfRange(call.request)) {
    Answer(call.caller, *std::move(refusal));
    return;
  }
  switch (call.request.kind_case()) {
    case wire::Request::kGet:
    case wire::Request::kReadRange:
    case wire::Request::kMeasure:
    case wire::Request::kReadStream:
    case wire::Request::kReadHistory:
      Read(std::move(call));
      break;
    case wire::Request::kSearch:
      tasks_.Spawn(Search(std::move(call)));
      break;
    case wire::Request::kWrite:
      host().pacer().NoteUser(host().loop().Now());
      Change(std::move(call));
      break;
    case wire::Request::kDeliver:
      Deliver(call);
      break;
    case wire::Request::kPrepare:
      host().pacer().NoteUser(host().loop().Now());
      WaitForLock(std::move(call));
      break;
    case wire::Request::kDecide:
      Decide(call);
      break;
    case wire::Request::kResolve:
      Resolve(call);
      break;
    case wire::Request::kReadVersions:
      ReadVersions(call);
      break;
    default:
      Answer(call.caller, ReplyOf(wire::INVALID, "the request is not one for this partition"));
  }
}

// What will be throttled reads no item, and so takes little of the disk from others.
std::vector<store::Read> Partition::ReadsOf(const wire::Request& request) {
  std::vector<store::Read> reads;
  const bool leads = replica().leadership() != nullptr;
  if ((!leads && !request.follower_may_answer()) || RefusalOfRange(request)) return reads;
  if (leads && (request.has_write() || request.has_prepare() || request.has_decide())) {
    retries().AddReadsOf(IdentityOf(request), reads);
  }
  const auto add = [&](const auto& item, capacity::Flow flow) {
    if (gate_.WouldAdmit(request, {item.table()}, flow)) {
      reads.emplace_back(store::ItemKey({item.table()}, item.key()));
    }
  };
  if (request.has_get()) add(request.get(), capacity::kRead);
  for (const wire::Get& get : request.read_versions().gets()) add(get, capacity::kRead);
  if (request.has_write()) add(request.write(), capacity::kWrite);
  for (const wire::Write& write : request.prepare().writes()) add(write, capacity::kWrite);
  for (const wire::IndexChange& change : request.deliver().changes()) {
    if (!change.has_expiry()) reads.emplace_back(store::ItemKey({change.index()}, change.key()));
  }
  if (request.has_read_range() && gate_.WouldAdmit(request, SubjectOf(request), capacity::kRead)) {
    reads.emplace_back(FirstRowsOf(replica().group(), request.read_range(), host().quick_work()));
  }
  return reads;
}

// Whatever has waited is checked again, since the partition may have split meanwhile.
std::optional<wire::Reply> Partition::RefusalOfRange(const wire::Request& request) {
  if (IsAddressedTo(replica().group(), request)) return std::nullopt;
  wire::Reply reply = ReplyOf(wire::WRONG_RANGE);
  reply.set_last_token(replica().group().last_token());
  return reply;
}

void Partition::ServeRead(Call&& call) {
  if (!call.request.has_measure()) host().pacer().NoteUser(host().loop().Now());
  if (call.request.has_read_range()) {
    tasks_.Spawn(ReadPage(std::move(call)));
    return;
  }
  if (call.request.has_read_history()) {
    tasks_.Spawn(ReadPast(std::move(call)));
    return;
  }
  wire::Reply reply = EvaluateRead(call);
  if (!call.request.read_stream().wait() || !HasNoNews(reply)) {
    Answer(call.caller, std::move(reply));
  } else if (subscribers_.size() < kMaxSubscribers) {
    subscribers_.push_back({std::move(call), host().loop().Now() + cluster::kLongestWatch});
  } else {
    Answer(call.caller, ReplyOf(wire::OVERLOADED));
  }
}

Gate::TableOrRefusal Partition::AdmitRead(const Call& call) {
  const wire::Request& request = call.request;
  if (call.caller.backed_up()) return ReplyOf(wire::OVERLOADED);
  if (replica().installing()) return ReplyOf(wire::NOT_READY);
  if (std::optional<wire::Reply> refusal = RefusalOfRange(request)) return *std::move(refusal);
  const TableId subject = SubjectOf(request);
  Gate::TableOrRefusal found = gate_.Find(request, subject);
  const auto* table = std::get_if<const cluster::Table*>(&found);
  // A page is admitted once, in its first part.
  if (table != nullptr && IsMetered(request, **table) && !request.read_range().has_bytes_before()) {
    if (auto refusal = gate_.Throttle(request, subject, capacity::kRead)) return *refusal;
  }
  return found;
}

TableRows Partition::RowsOf(const cluster::Table& table) {
  return {host().store(), replica().group(), table, host().catalog().settings()};
}

wire::Reply Partition::EvaluateRead(const Call& call) {
  const wire::Request& request = call.request;
  Gate::TableOrRefusal found = AdmitRead(call);
  if (auto* refusal = std::get_if<wire::Reply>(&found)) return std::move(*refusal);
  const TableRows source = RowsOf(*std::get<const cluster::Table*>(found));
  if (request.has_measure()) return Measure(source, request.measure());
  if (request.has_read_stream()) {
    // A follower may have dropped the stream's rows by a catalog that it has yet to hear of.
    const bool behind = host().catalog().version() < gate_.applied_fence();
    return behind ? ReplyOf(wire::NOT_READY) : ReadStream(source, request.read_stream());
  }
  wire::Reply reply = ReadItem(source, request);
  if (IsMetered(request, source.table)) gate_.Charge(request, source.table, capacity::kRead, reply);
  return reply;
}

Task<> Partition::ReadPage(Call call) { Answer(call.caller, co_await EvaluatePage(call)); }

Task<wire::Reply> Partition::EvaluatePage(const Call& call) {
  const wire::Request& request = call.request;
  Gate::TableOrRefusal found = AdmitRead(call);
  if (auto* refusal = std::get_if<wire::Reply>(&found)) co_return std::move(*refusal);
  const cluster::CatalogPtr catalog = host().proxy().catalog();
  const cluster::Table& table = *std::get<const cluster::Table*>(found);
  PageRead page(RowsOf(table), request);

  if (bool finished = page.Advance(host().quick_work()); !finished) {
    page.Detach(host().store());
    BulkQueue::Job job(host().bulk_queue(), call, table.id(),
                       request.ByteSizeLong() + page.bytes());
    Admission::Ticket& ticket = job.ticket();
    const bool admitted = co_await ticket;
    // Those before it may have spent the table's capacity.
    if (admitted && job.ticket().waited()) found = AdmitRead(call);
    if (auto* refusal = std::get_if<wire::Reply>(&found)) co_return std::move(*refusal);
    auto slice = [&, work = work::kSliceFactor * host().quick_work()] {
      finished = page.Resume(work);
    };
    while (admitted && job.wanted() && !finished) co_await job.Run(slice);
    if (!finished) co_return ReplyOf(wire::OVERLOADED);
    // The table or the index may have gone, and its account with it.
    found = gate_.Find(request, SubjectOf(request));
    if (auto* refusal = std::get_if<wire::Reply>(&found)) co_return std::move(*refusal);
  }

  absl::StatusOr<wire::Reply> reply = std::move(page).Finish();
  if (!reply.ok()) co_return ReplyOf(wire::INVALID, std::string(MessageOf(reply.status())));
  if (IsMetered(request, table)) {
    gate_.Charge(request, *std::get<const cluster::Table*>(found), capacity::kRead, *reply);
  }
  co_return *std::move(reply);
}

Gate::TableOrRefusal Partition::AdmitHistoryRead(const Call& call) {
  if (writable() == nullptr) return ReplyOf(wire::NOT_LEADER);
  Gate::TableOrRefusal found = AdmitRead(call);
  if (std::holds_alternative<wire::Reply>(found)) return found;
  const cluster::Table& table = *std::get<const cluster::Table*>(found);
  if (auto refusal = histories_.RefusalToRead(table, call.request.read_history())) return *refusal;
  return found;
}

Task<> Partition::ReadPast(Call call) {
  const wire::Request& request = call.request;
  BulkQueue::Job job(host().bulk_queue(), call, SubjectOf(request), request.ByteSizeLong());
  Admission::Ticket& ticket = job.ticket();
  const bool admitted = co_await ticket;
  Gate::TableOrRefusal found = ReplyOf(wire::OVERLOADED);
  if (admitted) found = AdmitHistoryRead(call);
  if (auto* refusal = std::get_if<wire::Reply>(&found)) {
    Answer(call.caller, std::move(*refusal));
    co_return;
  }
  const cluster::CatalogPtr catalog = host().proxy().catalog();
  const std::unique_ptr<store::Reader> view = host().store().Pin();
  wire::Reply reply;
  reply.set_last_token(
      std::min(replica().group().last_token(), request.read_history().last_token()));
  auto slice = [&, id = replica().id(), now = host().clocks().Stamp(replica().plan())] {
    *reply.mutable_history_page() =
        ReadHistory(*view, *std::get<const cluster::Table*>(found), id,
                    {{request.token()}, {reply.last_token()}}, request.read_history(), now);
  };
  co_await job.Run(slice);
  Answer(call.caller, std::move(reply));
}

// It is asked for the search's first part, and the loop's other partitions join in.
Task<> Partition::Search(Call call) {
  wire::Reply reply = ReplyOf(wire::NOT_LEADER);
  if (replica().leadership() != nullptr) reply = co_await searcher_.Search(call);
  Answer(call.caller, std::move(reply));
}

RetryRecords::Identity Partition::IdentityOf(const wire::Request& request) {
  if (request.has_write()) {
    const wire::Write& write = request.write();
    return RetryRecords::Identify(item::TokenOf(write.key()),
                                  store::ItemKey({write.table()}, write.key()),
                                  request.request_id(), write, request.first_attempt());
  }
  if (request.has_decide()) {
    const wire::Transaction& transaction = request.decide().transaction();
    return RetryRecords::Identify({transaction.decider()}, "decide", transaction.attempt(),
                                  transaction);
  }
  // A prepare is never sent on to a child, so its record stays here, under the lowest token.
  const wire::Partition& group = replica().group();
  const wire::Transaction& transaction = request.prepare().transaction();
  return RetryRecords::Identify({group.has_birth() ? group.first_token() : 0}, "prepare",
                                transaction.attempt(), transaction);
}

void Partition::Change(Call&& call) {
  Evaluator evaluator;
  TryChange(call, evaluator);
  if (evaluator.has_deferred()) tasks_.Spawn(ChangeInBulk(std::move(call)));
}

void Partition::TryChange(const Call& call, Evaluator& evaluator) {
  evaluator.SetBudget(host().quick_work());
  if (std::optional<wire::Reply> refusal = RefusalOfRange(call.request)) {
    Answer(call.caller, *std::move(refusal));
  } else if (call.request.has_write()) {
    Write(call, evaluator);
  } else {
    Prepare(call, evaluator);
  }
}

// It starts afresh, since the writes that are before it in the queue may change its items.
Task<> Partition::ChangeInBulk(Call call) {
  const wire::Request& request = call.request;
  const wire::Write& first = request.has_write() ? request.write() : request.prepare().writes(0);
  BulkQueue::Job job(host().bulk_queue(), call, {first.table()}, request.ByteSizeLong());
  Admission::Ticket& ticket = job.ticket();
  const bool admitted = co_await ticket;
  Evaluator evaluator;
  auto slice = [&evaluator] { evaluator.RunDeferred(); };
  while (admitted && job.wanted()) {
    if (evaluator.has_deferred()) {
      co_await job.Run(slice);
      continue;
    }
    TryChange(call, evaluator);
    if (!evaluator.has_deferred()) co_return;
  }
  Answer(call.caller, ReplyOf(wire::OVERLOADED));
}

void Partition::Write(const Call& call, Evaluator& evaluator) {
  const wire::Request& request = call.request;
  const wire::Write& write = request.write();
  const auto evaluate = [&](Leadership& leadership) -> WriteResult {
    Writer::Result result = writer_.Evaluate(request, write, leadership, evaluator);
    // An earlier attempt may arrive once the lock has gone, so this one cannot be told "no".
    if (result.reply.outcome() == wire::LOCKED && request.in_doubt()) {
      return {ReplyOf(wire::NOT_READY)};
    }
    if (result.table == nullptr) return {std::move(result.reply)};
    // Not at the commit, or all the writes under way would get past an empty reserve.
    gate_.Charge(request, *result.table, capacity::kWrite, result.reply);
    Edit edit = writer_.NewEdit(leadership);
    if (result.effect) writer_.Stage(*result.effect, leadership, edit);
    return {std::move(result.reply), edit.Finish()};
  };
  const auto conclude = [this, wait = request.wait_for_indexes()](const Caller& caller,
                                                                  wire::Reply reply) {
    const bool indexed = reply.index_charges_size() > 0;
    AnswerAfterIndexes(caller, std::move(reply), wait && indexed);
  };
  WriteOnce(call, IdentityOf(request), evaluate, conclude);
}

void Partition::Deliver(const Call& call) {
  Leadership* leadership = Admit(call);
  if (leadership == nullptr) return;
  Edit edit = writer_.NewEdit(*leadership);
  if (auto refusal = TakeDelivery(call.request, replica().id(), gate_, *leadership, edit)) {
    Answer(call.caller, *std::move(refusal));
  } else {
    for (const wire::IndexChange& change : call.request.deliver().changes()) {
      statistics_.NoteRequest(item::TokenOf(change.key()), 1);
    }
    leadership->Propose(edit.Finish(), AnswerIfDone(call.caller, {}));
  }
}

void Partition::WaitForLock(Call&& call) {
  const wire::Prepare& prepare = call.request.prepare();
  if (lock_waiters_.size() >= kMaxContenders || !participant_.ShouldWait(prepare)) {
    Change(std::move(call));
    return;
  }
  const int64_t began = prepare.transaction().began_unix_micros();
  lock_waiters_.emplace(began,
                        LockWaiter{std::move(call), host().loop().Now() + kLongestContention});
}

// The oldest is first. Once it has the locks, the others are too young to wait, and are cancelled.
void Partition::ReviewLockWaiters() {
  for (auto next = lock_waiters_.begin(); next != lock_waiters_.end();) {
    const auto& [call, until] = next->second;
    if (host().loop().Now() < until && participant_.ShouldWait(call.request.prepare())) {
      ++next;
    } else {
      Change(std::move(lock_waiters_.extract(next++).mapped().call));
    }
  }
}

void Partition::Prepare(const Call& call, Evaluator& evaluator) {
  WriteOnce(call, IdentityOf(call.request), [&](Leadership& leadership) {
    WriteResult verdict = participant_.Prepare(call.request, leadership, evaluator);
    // Only a call that is left unanswered may be evaluated again.
    if (verdict.reply.outcome() != wire::WORKING) evaluator = {};
    return verdict;
  });
}

// A router's commit and a participant's abort are one request, so that the first stands.
void Partition::Decide(const Call& call) {
  WriteOnce(
      call, IdentityOf(call.request),
      [&](Leadership& /*leadership*/) {
        return decider_.Decide(call.request, call.request.generation());
      },
      [this](const Caller& caller, const wire::Reply& reply) {
        decider_.Complete(reply.decision(), AnswerIfDone(caller, reply));
      });
}

// It is never refused for overload, which it relieves.
void Partition::Resolve(const Call& call) {
  Leadership* leadership = writable();
  const wire::Resolve& resolve = call.request.resolve();
  // What came after a backup's cut in one partition must come after it in all.
  if (leadership == nullptr || !gate_.open() || host().catalog().version() < resolve.after_cut()) {
    Answer(call.caller, ReplyOf(leadership == nullptr ? wire::NOT_LEADER : wire::NOT_READY));
    return;
  }
  Leadership::Done done = [this, caller = call.caller,
                           wait = call.request.wait_for_indexes()](bool applied) {
    AnswerAfterIndexes(caller, ReplyOf(applied ? wire::OK : wire::INTERRUPTED), applied && wait);
  };
  if (participant_.Resolve(resolve, *leadership)) {
    leadership->Barrier(std::move(done));
    ReviewLockWaiters();
  } else {
    // It was resolved before, unless this leader was deposed before the prepare.
    leadership->ConfirmLatest(std::move(done));
  }
}

void Partition::ReadVersions(const Call& call) {
  Leadership* leadership = replica().leadership();
  if (leadership == nullptr || leadership->full() || unconfirmed_bytes_ >= kMaxUnconfirmedBytes ||
      call.caller.backed_up()) {
    Answer(call.caller, ReplyOf(leadership == nullptr ? wire::NOT_LEADER : wire::OVERLOADED));
    return;
  }
  wire::Reply reply = participant_.ReadVersions(call.request, *leadership);
  const size_t bytes = reply.ByteSizeLong();
  unconfirmed_bytes_ += bytes;
  leadership->ConfirmLatest(
      [this, bytes, caller = call.caller, reply = std::move(reply)](bool done) mutable {
        unconfirmed_bytes_ -= bytes;
        // Other partitions may have filled the link meanwhile.
        if (caller.backed_up()) reply = ReplyOf(wire::OVERLOADED);
        Answer(caller, done ? std::move(reply) : ReplyOf(wire::INTERRUPTED));
      });
}

void Partition::AnswerAfterIndexes(const Caller& caller, wire::Reply reply, bool wait) {
  if (wait) {
    outbox_.Await(AnswerIfDone(caller, std::move(reply)));
  } else {
    Answer(caller, std::move(reply));
  }
}

void Partition::OnLeadership(Leadership& leadership) {
  Service::OnLeadership(leadership);
  statistics_.Begin(host().loop().Now());
  gate_.Begin(leadership);
  outbox_.Begin();
  writer_.Begin(leadership);
  participant_.Begin();
  decider_.Begin(leadership);
  maintenance_.Begin();
  splitter_.Begin(leadership);
  searcher_.OnLeadership(replica(), gate_);
  OnCatalog();
}

void Partition::OnLeadershipEnd() {
  outbox_.End();
  locks_.Clear();
  decider_.End();
  splitter_.End();
  searcher_.OnLeadershipEnd(replica());
}

void Partition::OnApplied() {
  outbox_.Pump();
  std::erase_if(subscribers_, [this](const Subscriber& subscriber) {
    wire::Reply reply = EvaluateRead(subscriber.call);
    if (HasNoNews(reply)) return false;
    Answer(subscriber.call.caller, std::move(reply));
    return true;
  });
}

void Partition::OnCatalog() {
  Service::OnCatalog();
  if (Leadership* leadership = writable()) gate_.Follow(*leadership);
  outbox_.Pump();
}

void Partition::Tick() {
  Service::Tick();
  for (; !subscribers_.empty() && subscribers_.front().until <= host().loop().Now();
       subscribers_.pop_front()) {
    Answer(subscribers_.front().call.caller, EvaluateRead(subscribers_.front().call));
  }
  ReviewLockWaiters();
  Leadership* leadership = writable();
  if (leadership == nullptr) return;
  gate_.Follow(*leadership);
  outbox_.Trim(*leadership);
  decider_.Trim(*leadership);
  participant_.RecoverOverdue();
  maintenance_.Step();
  splitter_.Step(*leadership);
  if (!host().catalog().changing_tables().empty()) tasks_.Spawn(FillWithinTick());
}

bool Partition::quiet() {
  if (!Service::quiet() || !subscribers_.empty() || !lock_waiters_.empty()) return false;
  return replica().leadership() == nullptr ||
         (locks_.holders().empty() && outbox_.idle() && decider_.idle() && maintenance_.idle() &&
          splitter_.idle());
}

std::optional<wire::PartitionLoad> Partition::TakeLoad() {
  const Leadership* leadership = replica().leadership();
  if (leadership == nullptr) return std::nullopt;
  return statistics_.Report(replica().group(), host().store(), *leadership, host().loop().Now());
}

// At a moment of its own, or all of a loop's partitions would hold it up together.
Task<> Partition::FillWithinTick() {
  Loop& loop = host().loop();
  const Duration delay = Duration(kTickInterval) * static_cast<int>(loop.Random() % 64) / 64;
  const Instant due = loop.Now() + delay;
  co_await Sleep(loop, delay);
  host().pacer().NoteLateness(loop.Now() - due, loop.Now());
  if (writable() != nullptr && !short_of_space()) maintenance_.Fill();
}

wire::NodeDescription::Replica Partition::Describe() {
  wire::NodeDescription::Replica description = Service::Describe();
  if (!description.leader()) return description;
  description.set_fence(gate_.applied_fence());
  *description.mutable_load() =
      statistics_.Describe(replica().group(), host().store(), *replica().leadership());
  for (const cluster::Table* table : host().catalog().changing_tables()) {
    for (const cluster::Index& index : table->indexes) {
      if (index.creating() && HasFilled(index.id())) description.add_backfilled(index.id().value);
    }
    if (cluster::IsBeingFilled(table->entry) && HasFilled(table->id())) {
      *description.add_copied() = MeasurePart(host().store(), replica().id(), table->id());
    }
    if (table->has_recovery() && histories_.IsSealed(*table, cluster::kEndOfTime)) {
      wire::Measures::Part& kept = *description.add_copied();
      kept = MeasurePart(host().store(), replica().id(), table->id());
      kept.set_id(table->history().value);
    }
    if (table->entry.has_rewind() && HasDoneStepOfRewind(*table)) {
      (*description.mutable_settled())[table->id().value] = table->entry.version();
    }
  }
  description.set_clock(writer_.clock().last());
  return description;
}

bool Partition::HasFinished(const std::string& mark_key) {
  const raft::LogIndex finished_at =
      BackfillMark::FromRow(host().store().Get(mark_key)).finished_at;
  return finished_at.value != 0 && outbox_.Delivered(finished_at);
}

bool Partition::HasFilled(TableId id) {
  return HasFinished(store::BackfillKey(replica().id(), id));
}

bool Partition::HasDoneStepOfRewind(const cluster::Table& table) {
  const wire::Rewind& rewind = table.entry.rewind();
  if (rewind.stamp() != 0) {
    return HasFinished(store::RewindKey(replica().id(), table.history(), rewind.since()));
  }
  return gate_.applied_fence() >= rewind.since() &&
         !locks_.AnyHeld(store::ItemKey(table.id(), rewind.key_prefix()), cluster::kEndOfTime);
}

void Partition::AddHistoryBytes(std::map<TableId, uint64_t>& sums) {
  for (const auto& [id, bytes] :
       statistics_.BytesByTable(replica().id(), host().store(), *replica().leadership())) {
    if (const auto sum = sums.find(id); sum != sums.end()) sum->second += bytes;
  }
}

}  // namespace roundel::node
