#include "node/replica/scrubber.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/log.h"
#include "base/status.h"
#include "cluster/layout.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

// With the size of a page, this makes 32 MiB a second at most.
constexpr Duration kDigestPageInterval = 8ms;
// A replica that has not reached the mark by then is left out.
constexpr Duration kLongestWaitForMark = 10s;
constexpr Duration kRebuildTimeout = 30s;
constexpr Duration kRebuildInterval = 100ms;
// A new leader takes a moment to hear from its followers.
constexpr Duration kWaitForFollowers = 100ms;
// If the mark does not commit, the group may need the snapshot in order to commit anything.
constexpr Duration kLongestWaitForCommit = 3s;
constexpr Duration kConfirmationPoll = 5ms;
constexpr Duration kDisputeLastsFor = 1min;

// Marks the findings that no majority bears out. Says whether there is a majority.
bool MarkDissenters(wire::ScrubReport& report) {
  const auto count = [&](const auto& picked) {
    return std::ranges::count_if(report.findings(), [&](const wire::ScrubReport::Finding& other) {
      return other.has_digest() && picked(other.digest());
    });
  };
  const int64_t digests = count([](const wire::Digest& /*any*/) { return true; });
  bool majority = false;
  for (wire::ScrubReport::Finding& finding : *report.mutable_findings()) {
    if (!finding.has_digest()) continue;
    const int64_t alike =
        count([&](const wire::Digest& other) { return other.hash() == finding.digest().hash(); });
    const bool borne_out = 2 * alike > report.findings_size();
    majority = majority || borne_out;
    finding.set_differs(!borne_out && alike < digests);
  }
  return majority;
}

}  // namespace

Task<absl::StatusOr<bool>> AskToRebuild(cluster::Proxy& proxy, PartitionId group, uint64_t replica,
                                        Instant deadline) {
  wire::Request request;
  auto& rebuild = *request.mutable_catalog_change()->mutable_rebuild_replica();
  rebuild.set_partition(group.value);
  rebuild.set_replica(replica);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await proxy.CallCatalog(std::move(request), deadline));
  co_return reply.outcome() != wire::IN_USE;
}

void Scrubber::OnMark(raft::LogIndex index) {
  marked_ = index;
  digest_.reset();
  tasks_.Spawn(TakeDigest(index, RowPages(host_.store(), replica_.group())));
}

Task<> Scrubber::TakeDigest(raft::LogIndex index, RowPages pages) {
  wire::Digest digest;
  while (!pages.done()) {
    co_await Sleep(host_.loop(), kDigestPageInterval);
    if (marked_ != index || replica_.stopped()) co_return;
    const std::string rows = pages.Next().bytes();
    digest.set_hash(XXH3_64bits_withSeed(rows.data(), rows.size(), digest.hash()));
    digest.set_bytes(digest.bytes() + rows.size());
    store::Batch::ForEach(rows, [&](const auto& /*row*/) { digest.set_rows(digest.rows() + 1); });
  }
  digest_ = std::move(digest);
}

// OVERLOADED means that the digest is being taken, and NOT_READY that the mark is still to come.
wire::Reply Scrubber::Serve(const wire::FetchDigest& fetch) const {
  const raft::Raft& raft = replica_.raft();
  if (fetch.replica() != raft.self().replica.value) return ReplyOf(wire::INVALID);
  if (fetch.index() != marked_.value) {
    return ReplyOf(fetch.index() > raft.applied().value ? wire::NOT_READY : wire::INVALID);
  }
  if (!digest_) return ReplyOf(wire::OVERLOADED);
  wire::Reply reply;
  *reply.mutable_digest() = *digest_;
  return reply;
}

// The groups take turns. Multiples of the golden ratio stay evenly spread over the interval,
// however many groups there come to be.
void Scrubber::Step(Leadership& leadership) {
  const Duration interval = cluster::ScrubInterval(host_.catalog().settings());
  const double turn = std::fmod(static_cast<double>(replica_.id().value) * std::numbers::phi, 1);
  const int64_t period = (host_.loop().WallClock().time_since_epoch() -
                          std::chrono::duration_cast<Duration>(interval * turn)) /
                         interval;
  const bool due = interval == interval_ && period != period_;
  std::tie(interval_, period_) = std::pair(interval, period);
  if (due) BeginUnlessBegun(leadership);
}

wire::Reply Scrubber::Serve(const wire::Scrub& scrub, Leadership& leadership) {
  if (scrub.index() != report_.index() || report_term_ != leadership.term())
    BeginUnlessBegun(leadership);
  wire::Reply reply;
  *reply.mutable_scrub() = report_;
  return reply;
}

// Two copies of a leader's wrong row would outvote the one right replica at the next scrub.
Task<bool> Scrubber::ConfirmRows() {
  Loop& loop = host_.loop();
  const raft::Term term = replica_.raft().term();
  const Instant give_up_at = loop.Now() + kLongestWaitForCommit;
  if (replica_.leadership() == nullptr) co_await Sleep(loop, kWaitForFollowers);
  if (loop.Now() < disputed_until_ && CanCompare()) co_return false;

  for (bool begun = false; !begun || report_.findings().empty();
       co_await Sleep(loop, kConfirmationPoll)) {
    if (replica_.stopped() || replica_.raft().term() != term) co_return false;
    begun = begun && report_term_ == term;
    const bool marked = begun && marked_.value == report_.index();
    if (!CanCompare() || (!marked && loop.Now() >= give_up_at)) co_return true;
    if (Leadership* leadership = replica_.leadership();
        !begun && leadership != nullptr && !leadership->handing_over()) {
      BeginUnlessBegun(*leadership);
      begun = true;
    }
  }
  const bool disputed = std::ranges::any_of(report_.findings(), [&](const auto& finding) {
    return finding.differs() && finding.replica().replica() == replica_.raft().self().replica.value;
  });
  if (disputed) disputed_until_ = loop.Now() + kDisputeLastsFor;
  co_return !disputed;
}

// Whether some other voter can give a digest, and enough of them can commit the mark.
bool Scrubber::CanCompare() const {
  const raft::Raft& raft = replica_.raft();
  const int64_t others = std::ranges::count_if(raft.Followers(), [](const auto& follower) {
    return follower.member.voter && follower.live && !follower.needs_snapshot;
  });
  return others > 0 &&
         2 * (others + 1) > std::ranges::count(raft.membership(), true, &raft::Member::voter);
}

void Scrubber::BeginUnlessBegun(Leadership& leadership) {
  if (report_term_ == leadership.term() && report_.findings().empty()) return;
  report_.Clear();
  report_.set_index(leadership.next_index().value);
  report_term_ = leadership.term();
  leadership.Propose(ScrubMark(replica_.id()),
                     [this, index = leadership.next_index()](bool applied) {
                       if (applied) {
                         tasks_.Spawn(Compare(index, report_term_));
                       } else {
                         // After a split, the next leadership has the same term, and must begin
                         // again.
                         report_term_ = {};
                       }
                     });
}

Task<> Scrubber::Compare(raft::LogIndex index, raft::Term term) {
  std::vector<Task<wire::ScrubReport::Finding>> examinations;
  for (const raft::Member& member : replica_.raft().membership()) {
    if (member.voter) examinations.push_back(Examine(member, index, term));
  }
  const std::vector<wire::ScrubReport::Finding> findings =
      co_await WhenAll(std::move(examinations));
  if (!Leads(term)) co_return;
  report_.mutable_findings()->Add(findings.begin(), findings.end());
  const bool majority = MarkDissenters(report_);
  for (const wire::ScrubReport::Finding& finding : report_.findings()) {
    if (!finding.differs()) continue;
    host_.metrics().scrub_mismatches.Increment();
    LogWarning("at index {} of partition {}, the replica on node {:016x} differs; {}", index,
               replica_.id(), finding.replica().node(),
               majority ? "it will be rebuilt" : "no majority agrees, so none is rebuilt");
    if (majority) tasks_.Spawn(Rebuild(finding.replica()));
  }
}

Task<wire::ScrubReport::Finding> Scrubber::Examine(raft::Member member, raft::LogIndex index,
                                                   raft::Term term) {
  wire::ScrubReport::Finding finding;
  finding.mutable_replica()->set_replica(member.replica.value);
  finding.mutable_replica()->set_node(member.node.value);
  wire::Request request;
  request.set_partition(replica_.id().value);
  request.mutable_fetch_digest()->set_replica(member.replica.value);
  request.mutable_fetch_digest()->set_index(index.value);

  Loop& loop = host_.loop();
  Instant give_up_at = loop.Now() + kLongestWaitForMark;
  for (Duration pause = 20ms; Leads(term) && loop.Now() < give_up_at;
       pause = std::min<Duration>(pause + (pause / 2), 1s)) {
    co_await Sleep(loop, pause);
    std::optional<wire::Reply> reply;
    if (member.replica == replica_.raft().self().replica) {
      reply = Serve(request.fetch_digest());
    } else if (const auto status = replica_.FindFollower(member.replica);
               status && status->live && !status->needs_snapshot) {
      reply = co_await host_.CallInBulk(member.node, request);
    } else {
      break;
    }
    if (!reply) continue;
    if (reply->has_digest()) *finding.mutable_digest() = reply->digest();
    if (reply->outcome() < wire::NOT_LEADER) break;
    if (reply->outcome() == wire::OVERLOADED) give_up_at = loop.Now() + kLongestWaitForMark;
  }
  co_return finding;
}

// If the catalog has not seen to it in time, the next scrub finds it again.
Task<> Scrubber::Rebuild(wire::Placement replica) {
  const Instant deadline = host_.loop().Now() + kRebuildTimeout;
  while (!replica_.stopped()) {
    const absl::StatusOr<bool> gone =
        co_await AskToRebuild(host_.proxy(), replica_.id(), replica.replica(), deadline);
    if (gone.value_or(true)) break;
    co_await Sleep(host_.loop(), kRebuildInterval);
  }
}

bool Scrubber::Leads(raft::Term term) {
  return replica_.leadership() != nullptr && replica_.leadership()->term() == term;
}

}  // namespace roundel::node
