#include "node/replica/service.h"

#include <algorithm>

namespace roundel::node {
namespace {

std::string FullNodeOf(const wire::Partition& group, const cluster::Catalog& catalog) {
  for (const wire::Placement& replica : group.replicas()) {
    const wire::Member& member = *catalog.FindMember({replica.node()});
    if (member.disk_full()) return member.address();
  }
  return {};
}

bool MayAddData(const wire::Write& write) { return write.has_put() || write.has_update(); }

}  // namespace

Service::Service(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes)
    : host_(host), replica_(host, node, std::move(record), log_retention_bytes, *this) {}

void Service::Tick() {
  replica_.Tick();
  Leadership* leadership = writable();
  if (leadership == nullptr) return;
  retries_->Expire(host_.store(), host_.loop().Now());
  scrubber_.Step(*leadership);
  mover_.Step(*leadership);
}

void Service::OnCatalog() {
  if (replica_.leadership() != nullptr) full_node_ = FullNodeOf(replica_.plan(), host_.catalog());
}

void Service::HandleScrub(const Call& call) {
  if (call.request.has_fetch_digest()) {
    Answer(call.caller, scrubber_.Serve(call.request.fetch_digest()));
  } else if (Leadership* leadership = Admit(call)) {
    Answer(call.caller, scrubber_.Serve(call.request.scrub(), *leadership));
  }
}

void Service::OnLeadership(Leadership& leadership) {
  retries_.emplace(leadership, replica_.group(), host_.loop().Now());
  full_node_ = FullNodeOf(replica_.plan(), host_.catalog());
  mover_.Begin();
}

void Service::Read(Call&& call) {
  Leadership* leadership = replica_.leadership();
  const bool follower_will_do = call.request.follower_may_answer() && replica_.has_group_data();
  if (call.request.eventual() && (leadership != nullptr || follower_will_do)) {
    ServeRead(std::move(call));
  } else if (leadership == nullptr) {
    Answer(call.caller, ReplyOf(wire::NOT_LEADER));
  } else if (leadership->full()) {
    Answer(call.caller, ReplyOf(wire::OVERLOADED));
  } else {
    leadership->ConfirmRead([this, call = std::move(call)](bool confirmed) mutable {
      if (confirmed) {
        ServeRead(std::move(call));
      } else {
        Answer(call.caller, ReplyOf(wire::NOT_LEADER));
      }
    });
  }
}

void Service::WriteOnce(const Call& call, const RetryRecords::Identity& identity,
                        absl::FunctionRef<WriteResult(Leadership&)> evaluate, OnCommit on_commit) {
  Leadership* leadership = Admit(call);
  if (leadership == nullptr) return;
  if (call.request.generation() != retries_->generation()) {
    wire::Reply reply = ReplyOf(wire::WRONG_GENERATION);
    reply.set_generation(retries_->generation());
    // A sender must not learn of a generation that may never commit.
    leadership->Barrier(
        [this, caller = call.caller, reply = std::move(reply)](bool committed) mutable {
          Answer(caller, committed ? std::move(reply) : ReplyOf(wire::NOT_LEADER));
        });
    return;
  }

  const auto conclude = [&](wire::Reply reply) {
    return [this, caller = call.caller, reply = std::move(reply),
            on_commit = std::move(on_commit)](bool committed) mutable {
      if (committed && on_commit) {
        on_commit(caller, std::move(reply));
      } else if (committed) {
        Answer(caller, std::move(reply));
      } else {
        Answer(caller, ReplyOf(wire::INTERRUPTED));
      }
    };
  };
  RetryRecords::Finding earlier = retries_->Find(identity);
  if (earlier.result) {
    Leadership::Done done = conclude(*std::move(earlier.result));
    if (earlier.changes.empty()) {
      leadership->Barrier(std::move(done));
    } else {
      leadership->Propose(std::move(earlier.changes), std::move(done));
    }
    return;
  }
  std::optional<wire::Reply> refusal = RefusalForSpace(call.request);
  WriteResult result = refusal ? WriteResult{*std::move(refusal)} : evaluate(*leadership);
  if (!result.changes) {
    if (result.reply.outcome() != wire::WORKING) Answer(call.caller, std::move(result.reply));
    return;
  }
  // If another request has used this id, its record moves aside in the same entry.
  result.changes->Append(earlier.changes.bytes());
  retries_->Add(identity, result.reply, *result.changes);
  leadership->Propose(*std::move(result.changes), conclude(std::move(result.reply)));
}

// A request that is in doubt may yet take effect, so it cannot be told "no".
std::optional<wire::Reply> Service::RefusalForSpace(const wire::Request& request) const {
  if (full_node_.empty() || request.in_doubt() ||
      !(MayAddData(request.write()) ||
        std::ranges::any_of(request.prepare().writes(), MayAddData))) {
    return std::nullopt;
  }
  return ReplyOf(wire::DISK_FULL,
                 fmt::format("The disk of node {} is nearly full, so only reads and deletes are "
                             "served. Free some space, or add nodes",
                             full_node_));
}

// Writes must wait while the group has too many under way, while the store is behind with its
// flushes, while the caller does not read its answers, or while the node's queues are full and this
// group has a share in that. OVERLOADED is no refusal: the proxy tries again, and stays in doubt.
Leadership* Service::Admit(const Call& call) {
  Leadership* leadership = writable();
  if (leadership == nullptr) {
    Answer(call.caller, ReplyOf(wire::NOT_LEADER));
  } else if (leadership->full() || host_.store().congested() || call.caller.backed_up() ||
             (host_.queue_memory().exhausted() &&
              replica_.raft().uncommitted_bytes() > Admission::kSmallBytes)) {
    Answer(call.caller, ReplyOf(wire::OVERLOADED));
    return nullptr;
  }
  return leadership;
}

Leadership* Service::writable() {
  Leadership* leadership = replica_.leadership();
  return leadership != nullptr && !leadership->handing_over() ? leadership : nullptr;
}

void Service::Answer(const Caller& caller, wire::Reply&& reply) const {
  reply.set_leader(replica_.leader().value);
  caller.Answer(std::move(reply));
}

Leadership::Done Service::AnswerIfDone(Caller caller, wire::Reply reply) const {
  return [this, caller = std::move(caller), reply = std::move(reply)](bool done) mutable {
    Answer(caller, done ? std::move(reply) : ReplyOf(wire::INTERRUPTED));
  };
}

}  // namespace roundel::node
