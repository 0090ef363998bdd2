#include "node/partition/decider.h"

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr size_t kMaxUnfinished = 4096;
constexpr size_t kMaxWaitersPerCommit = 64;
constexpr Duration kResolveTimeout = 5s;
constexpr Duration kResolvePause = 50ms;

wire::Reply Decided(wire::Decision decision) {
  wire::Reply reply;
  *reply.mutable_decision() = std::move(decision);
  return reply;
}

wire::Reply CommitOf(const wire::Transaction& transaction) {
  wire::Decision decision;
  decision.set_kind(wire::Decision::COMMITTED);
  decision.set_attempt(transaction.attempt());
  return Decided(std::move(decision));
}

}  // namespace

Decider::Decider(Host& host, const Replica& replica) : host_(host), replica_(replica) {}

void Decider::Begin(Leadership& leadership) {
  tokens_.emplace(host_.loop(), leadership, replica_.group());
  const store::Range commits = store::Prefixed(store::CommitKey(replica_.id(), {}));
  for (auto row = host_.store().Scan(commits, store::Direction::kForward); row->valid();
       row->Next()) {
    auto decide = store::Decode<wire::Decide>(row->value());
    unfinished_[decide.transaction().attempt()] = {.decide = decide, .driven = true};
    tasks_.Spawn(Drive(std::move(decide)));
  }
}

void Decider::End() {
  ++ended_;
  tokens_.reset();
  untrimmed_.clear();
  for (auto& [attempt, commit] : std::exchange(unfinished_, {})) {
    for (Leadership::Done& done : commit.waiters) done(false);
  }
}

void Decider::Trim(Leadership& leadership) {
  tokens_->Tick(host_.store());
  if (untrimmed_.empty()) return;
  store::Batch changes;
  for (const std::string& attempt : std::exchange(untrimmed_, {})) {
    changes.Delete(store::CommitKey(replica_.id(), attempt));
  }
  leadership.Propose(std::move(changes), nullptr);
}

WriteResult Decider::Decide(const wire::Request& request, uint64_t generation) {
  const wire::Transaction& transaction = request.decide().transaction();
  store::Batch changes;
  if (unfinished_.contains(transaction.attempt())) return {CommitOf(transaction), changes};
  const bool named = !transaction.name().empty();
  if (auto earlier = named ? tokens_->Find(transaction, changes) : std::nullopt) {
    return {Decided(*std::move(earlier)), std::move(changes)};
  }
  // An abort is only a retry record, so a commit that might have outlived one comes too late.
  // After a split, another partition's generation does not tell.
  const uint64_t began_at = request.decide().began_at();
  if (!request.decide().commit() || generation > request.decide().began_in() + 1 ||
      (began_at != 0 && began_at != replica_.id().value)) {
    return {Decided({}), store::Batch()};
  }
  if (unfinished_.size() >= kMaxUnfinished) return {ReplyOf(wire::OVERLOADED)};

  wire::Decide& decide = unfinished_[transaction.attempt()].decide;
  decide = request.decide();
  decide.set_wait_for_indexes(request.wait_for_indexes());
  changes.Put(store::CommitKey(replica_.id(), transaction.attempt()), decide.SerializeAsString());
  if (named) tokens_->Add(decide, changes);
  return {CommitOf(transaction), std::move(changes)};
}

void Decider::Complete(const wire::Decision& decision, Leadership::Done done) {
  const auto found = unfinished_.find(decision.attempt());
  if (found == unfinished_.end()) {
    done(true);
    return;
  }
  Unfinished& commit = found->second;
  if (commit.waiters.size() >= kMaxWaitersPerCommit) {
    // The oldest has most likely given up.
    commit.waiters.front()(false);
    commit.waiters.erase(commit.waiters.begin());
  }
  commit.waiters.push_back(std::move(done));
  if (!std::exchange(commit.driven, true)) tasks_.Spawn(Drive(commit.decide));
}

Task<> Decider::Drive(wire::Decide decide) {
  const uint64_t ended = ended_;
  wire::Request request;
  request.set_wait_for_indexes(decide.wait_for_indexes());
  request.mutable_resolve()->set_attempt(decide.transaction().attempt());
  request.mutable_resolve()->set_commit(true);
  request.mutable_resolve()->set_after_cut(decide.after_cut());
  request.mutable_resolve()->set_stamp(decide.stamp());

  std::vector<Token> left;
  for (const uint64_t token : decide.participants()) left.push_back({token});
  while (true) {
    std::vector<Task<absl::StatusOr<wire::Reply>>> calls;
    calls.reserve(left.size());
    for (const Token token : left) {
      calls.push_back(host_.proxy().Call(token, request, host_.loop().Now() + kResolveTimeout));
    }
    const auto replies = co_await WhenAll(std::move(calls));
    const std::vector<Token> asked = std::exchange(left, {});
    for (size_t i = 0; i < asked.size(); ++i) {
      if (!replies[i].ok() || replies[i]->outcome() != wire::OK) left.push_back(asked[i]);
    }
    if (ended != ended_) co_return;
    if (left.empty()) break;
    co_await Sleep(host_.loop(), kResolvePause);
  }
  auto finished = unfinished_.extract(decide.transaction().attempt());
  untrimmed_.push_back(finished.key());
  for (Leadership::Done& done : finished.mapped().waiters) done(true);
}

}  // namespace roundel::node
