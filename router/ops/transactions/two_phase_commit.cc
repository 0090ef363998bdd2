#include "router/ops/transactions/two_phase_commit.h"

#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "item/limits.h"

namespace roundel::router {
namespace {

// Participants that are not told in this time find out by themselves.
constexpr Duration kReleaseTimeout = 1s;
constexpr Duration kLongestTurn = 1s;
// Long enough for the locks of an attempt whose router has died to go.
constexpr Duration kTwinPatience = 4s;

// A token picks the decider, so that every request with that token meets the same record.
wire::Transaction Identify(TransactionPlan& plan, std::string_view token) {
  wire::Transaction transaction;
  transaction.set_decider(plan.parts().front().token.value);
  if (token.empty()) return transaction;
  const XXH128_hash_t digest = XXH3_128bits(token.data(), token.size());
  transaction.set_decider(digest.high64);
  AppendFixed64(*transaction.mutable_name(), digest.high64);
  AppendFixed64(*transaction.mutable_name(), digest.low64);

  // Item by item, so that it does not depend on how the ring is partitioned.
  uint64_t fingerprint = 0;
  for (const TransactionPlan::Part& part : plan.parts()) {
    auto place = part.places.begin();
    for (const wire::Write& write : part.request.prepare().writes()) {
      const std::string bytes = write.SerializeAsString();
      fingerprint += XXH3_64bits_withSeed(bytes.data(), bytes.size(), *place++);
    }
  }
  transaction.set_fingerprint(fingerprint);
  return transaction;
}

// Until the decider is asked to commit, no failure leaves the outcome in doubt.
absl::Status WithoutDoubt(const absl::Status& status) {
  if (!absl::IsDeadlineExceeded(status)) return status;
  return absl::UnavailableError("a partition did not answer in time; nothing was written");
}

Committed Replayed(const wire::Decision& decision, const wire::Settings& settings) {
  Committed committed{.replayed = true};
  const uint32_t unit = settings.read_unit_bytes();
  for (const uint32_t size : decision.sizes()) {
    wire::Charge& charge = *committed.items.emplace_back().mutable_charge();
    const uint32_t units = std::max(1U, (size + unit - 1) / unit);
    charge.set_units(2.0 * units);
    charge.set_bytes(size);
  }
  return committed;
}

// One try at a transaction, under an id of its own.
class CommitAttempt {
 public:
  CommitAttempt(Context context, TransactionPlan& plan, wire::Transaction transaction)
      : context_(context), plan_(plan), transaction_(std::move(transaction)) {
    AppendFixed64(*transaction_.mutable_attempt(), context.loop.Random());
    AppendFixed64(*transaction_.mutable_attempt(), context.loop.Random());
    plan.FollowSplits(context.proxy);
    for (TransactionPlan::Part& part : plan.parts()) {
      *part.request.mutable_prepare()->mutable_transaction() = transaction_;
    }
  }

  // Nothing if it was aborted for being slow or for meeting a split, and another may be made.
  Answer<std::optional<Committed>> Run(TransactionQueue::Turn& turn) {
    began_at_ = context_.proxy.PartitionOf({transaction_.decider()});
    const auto generation = co_await context_.proxy.RecentGeneration(began_at_, context_.deadline);
    CO_RETURN_IF_ERROR(WithoutDoubt(generation.status()));
    began_in_ = *generation;

    absl::StatusOr<std::vector<wire::Reply>> items = co_await Prepare();
    if (met_split_ || (!items.ok() && transaction_.name().empty())) {
      co_await Release();
      if (met_split_) co_return std::nullopt;
      co_return items.status();
    }
    // Also after a failure, which may be the doing of an earlier request with the same token.
    // The next may send its prepares, which then wait in the nodes and follow at once.
    turn.Leave();
    Task<> release = Release();
    if (!items.ok()) release.Start();
    const absl::StatusOr<wire::Reply> reply = co_await Decide(items);
    const wire::Decision::Kind kind =
        reply.ok() ? reply->decision().kind() : wire::Decision::ABORTED;
    if (kind == wire::Decision::COMMITTED) co_return Committed{*std::move(items)};
    if (items.ok() && absl::IsDeadlineExceeded(reply.status())) co_return reply.status();
    co_await release;

    CO_RETURN_IF_ERROR(WithoutDoubt(reply.status()));
    if (kind == wire::Decision::REPLAYED) {
      co_return Replayed(reply->decision(), context_.proxy.catalog()->settings());
    }
    if (kind == wire::Decision::MISMATCHED) co_return TokenMismatch();
    CO_RETURN_IF_ERROR(items.status());
    co_return std::nullopt;
  }

  // Whether another attempt with the same token held one of the items.
  bool met_twin() const { return twin_.has_value(); }

 private:
  Answer<std::vector<wire::Reply>> Prepare() {
    TransactionPlan::Replies replies = co_await plan_.Send(context_);
    met_split_ = TransactionPlan::MetSplit(replies);
    for (size_t i = 0; i < replies.size(); ++i) {
      const absl::StatusOr<wire::Reply>& reply = replies[i];
      if (!reply.ok() || reply->outcome() == wire::OK) holders_.push_back(plan_.parts()[i].token);
      if (reply.ok() && reply->outcome() == wire::IN_PROGRESS) twin_ = *reply;
      if (!reply.ok()) continue;
      after_cut_ = std::max(after_cut_, reply->after_cut());
      stamp_ = std::max(stamp_, reply->stamp());
    }
    size_t bytes = 0;
    for (const absl::StatusOr<wire::Reply>& reply : replies) {
      if (reply.ok()) bytes += reply->transaction_bytes();
    }
    if (bytes > item::kMaxTransactionBytes) {
      co_return Invalid("Transaction request cannot be larger than 4 MB");
    }
    if (twin_) co_return StatusOf(*twin_, plan_.TableAt(0).entry);
    absl::StatusOr<std::vector<wire::Reply>> items = plan_.ItemsOf(std::move(replies));
    CO_RETURN_IF_ERROR(WithoutDoubt(items.status()));
    CO_RETURN_IF_ERROR(plan_.StatusOfItems(*items));
    co_return std::move(items);
  }

  Answer<wire::Reply> Decide(const absl::StatusOr<std::vector<wire::Reply>>& items) {
    wire::Request request;
    request.set_wait_for_indexes(context_.wait_for_indexes);
    wire::Decide& decide = *request.mutable_decide();
    *decide.mutable_transaction() = transaction_;
    if (items.ok()) {
      decide.set_commit(true);
      decide.set_began_in(began_in_);
      decide.set_began_at(began_at_.value);
      decide.set_after_cut(after_cut_);
      decide.set_stamp(stamp_);
      for (const Token token : holders_) decide.add_participants(token.value);
      for (const wire::Reply& item : *items) decide.add_sizes(item.charge().bytes());
    }
    return CallPartition(context_, plan_.TableAt(0), {transaction_.decider()}, std::move(request));
  }

  Task<> Release() {
    wire::Request request;
    request.mutable_resolve()->set_attempt(transaction_.attempt());
    const Instant deadline = std::min(context_.deadline, context_.loop.Now() + kReleaseTimeout);
    std::vector<Answer<wire::Reply>> calls;
    calls.reserve(holders_.size());
    for (const Token token : holders_) {
      calls.push_back(context_.proxy.Call(token, request, deadline));
    }
    co_await WhenAll(std::move(calls));
  }

  Context context_;
  TransactionPlan& plan_;
  wire::Transaction transaction_;
  PartitionId began_at_;
  uint64_t began_in_ = 0;
  bool met_split_ = false;
  uint64_t after_cut_ = 0;
  cluster::Stamp stamp_ = 0;
  // The partitions that have locked their items, or may have.
  std::vector<Token> holders_;
  std::optional<wire::Reply> twin_;
};

}  // namespace

Answer<Committed> CommitInTwoPhases(Context context, TransactionPlan& plan,
                                    std::string_view token) {
  wire::Transaction transaction = Identify(plan, token);
  transaction.set_first_attempt(context.first_attempt);
  transaction.set_began_unix_micros(context.loop.WallClock().time_since_epoch() / 1us);
  transaction.set_coordinator(context.transactions->id());
  TransactionQueue::Turn turn(*context.transactions, plan.items(),
                              std::min(kLongestTurn, (context.deadline - context.loop.Now()) / 2));
  co_await turn;
  const Instant patient_until = std::min(context.loop.Now() + kTwinPatience, context.deadline - 1s);
  for (int failures = 0; context.loop.Now() < context.deadline; ++failures) {
    CommitAttempt attempt(context, plan, transaction);
    absl::StatusOr<std::optional<Committed>> result = co_await attempt.Run(turn);
    if (result.ok() && result->has_value()) co_return **std::move(result);
    if (result.ok()) continue;
    const bool wait_for_twin = attempt.met_twin() && absl::IsAborted(result.status());
    if (!wait_for_twin || context.loop.Now() >= patient_until) co_return result.status();
    co_await Sleep(context.loop, ConflictPause(context.loop, failures + 2));
  }
  co_return absl::UnavailableError("the transaction did not finish in time; nothing was written");
}

}  // namespace roundel::router
