#include "cluster/proxy.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "base/bytes.h"
#include "base/check.h"
#include "base/log.h"
#include "base/status.h"

namespace roundel::cluster {
namespace {

// How long one replica gets to answer before the next is tried. It grows with each silence, so
// that a slow cluster is not buried in repeats.
Duration FirstPatience(const wire::Request& request) {
  if (request.fetch_catalog().wait() || request.read_stream().wait()) return kLongestWatch + 1s;
  return request.eventual() ? 250ms : 1s;
}

// The first retries follow a hint or try another replica, and need no pause.
constexpr int kPromptRetries = 2;

// The watch gets an update every second, and takes some seconds to find another node to ask.
constexpr Duration kLongestSilence = 10s;

// No group is ever in this generation, so an attempt that names it only asks for the real one.
constexpr uint64_t kUnknownGeneration = std::numeric_limits<uint64_t>::max();

Duration Backoff(Loop& loop, int failures) {
  const Duration ceiling = std::min<Duration>(1ms * (1 << std::min(failures, 8)), 50ms);
  return ceiling / 2 + Duration(loop.Random() % (ceiling.count() / 2));
}

bool TakesEffect(const wire::Request& request) {
  return request.has_write() || request.has_catalog_change() || request.has_prepare() ||
         request.has_decide();
}

// With nothing to decide, it is sent only until the generation is known, and so has no effect.
bool AsksGeneration(const wire::Request& request) {
  return request.has_decide() && !request.decide().has_transaction();
}

// Leaves room for the rest of a write, and for what is in the frame already.
constexpr size_t kLargestRequestBytes = net::kPortableFrameBytes - (2 << 20);

// The commonest requests are not measured whole, since only their expressions can be large.
bool FitsFrame(const wire::Request& request) {
  if (request.has_get()) return true;
  if (!request.has_write()) return request.ByteSizeLong() <= kLargestRequestBytes;
  const wire::Write& write = request.write();
  return write.condition().size() + write.update().expression().size() <= kLargestRequestBytes;
}

absl::Status TooLargeForFrame() {
  return absl::InvalidArgumentError(
      fmt::format("Request cannot be larger than {} MB with each placeholder replaced by its value",
                  kLargestRequestBytes >> 20));
}

// The enum lists the outcomes that end a call before those that ask for another attempt.
bool IsFinal(wire::Outcome outcome) { return outcome < wire::NOT_LEADER; }

// Whether the reply, though final, leaves it open what an earlier attempt did. A partition refuses
// a deleted table without going through its log, where that attempt may be or may yet arrive.
bool LeavesDoubt(const wire::Request& request, const wire::Reply& reply) {
  return request.in_doubt() && !request.has_catalog_change() &&
         reply.outcome() == wire::NO_SUCH_TABLE;
}

wire::Reply WrongRange() {
  wire::Reply reply;
  reply.set_outcome(wire::WRONG_RANGE);
  return reply;
}

// `obstacle` is what the last reply said that the request must wait for, if it said.
absl::Status GiveUp(PartitionId group, const wire::Request& request, bool overloaded,
                    const std::string& obstacle) {
  const std::string what =
      group == kCatalogGroup ? "the catalog" : fmt::format("partition {}", group);
  if (request.in_doubt()) {
    return absl::DeadlineExceededError(fmt::format(
        "a majority of {} did not confirm the write in time; it may or may not take effect", what));
  }
  if (overloaded) return absl::ResourceExhaustedError(fmt::format("{} is overloaded", what));
  if (!obstacle.empty()) return absl::UnavailableError(obstacle);
  return absl::UnavailableError(fmt::format("a majority of {} did not answer in time", what));
}

}  // namespace

Proxy::Proxy(net::Worker worker, Options options)
    : worker_(worker), options_(std::move(options)), catalog_(options_.catalog) {
  if (options_.watch) worker_.loop.Post([this] { tasks_.Spawn(Watch()); });
}

PartitionId Proxy::PartitionOf(Token token) const {
  const wire::Partition& partition = catalog_->PartitionOf(token);
  const auto route = partition.has_split() ? routes_.find({partition.id()}) : routes_.end();
  const bool split_off = route != routes_.end() && token > route->second.last;
  return {split_off ? partition.split().child().id() : partition.id()};
}

Task<absl::StatusOr<wire::Reply>> Proxy::Call(Token token, wire::Request request, Instant deadline,
                                              const std::atomic<bool>* abandoned) {
  CHECK(catalog_ != nullptr, "a token comes from a table, and so from a catalog");
  request.set_token(token.value);
  return CallGroup(PartitionOf(token), std::move(request), deadline, abandoned);
}

Task<absl::StatusOr<uint64_t>> Proxy::RecentGeneration(PartitionId partition, Instant deadline) {
  if (Generation(partition) == kUnknownGeneration) {
    wire::Request request;
    request.mutable_decide();
    CO_RETURN_IF_ERROR((co_await CallGroup(partition, std::move(request), deadline)).status());
  }
  co_return routes_[partition].generation;
}

Task<absl::StatusOr<wire::Reply>> Proxy::CallCatalog(wire::Request request, Instant deadline) {
  if (catalog_ == nullptr) CO_RETURN_IF_ERROR((co_await KnownCatalog(deadline)).status());
  co_return co_await CallGroup(kCatalogGroup, std::move(request), deadline);
}

Task<absl::StatusOr<wire::Reply>> Proxy::CallNode(std::string address, wire::Request request,
                                                  Instant deadline) {
  if (!FitsFrame(request)) co_return TooLargeForFrame();
  if (catalog_ != nullptr) request.set_cluster(catalog_->cluster().id());
  Connection::Attempt attempt = co_await ConnectionTo(address).Call(request, deadline);
  if (!attempt.reply) co_return absl::UnavailableError(fmt::format("{} does not answer", address));
  co_return *std::move(attempt.reply);
}

Task<absl::StatusOr<wire::Reply>> Proxy::CallGroup(PartitionId group, wire::Request request,
                                                   Instant deadline,
                                                   const std::atomic<bool>* abandoned) {
  if (!FitsFrame(request)) co_return TooLargeForFrame();
  Loop& loop = worker_.loop;
  deadline = std::min(deadline, loop.Now() + kLongestCall);
  request.set_cluster(catalog_->cluster().id());
  // One id for all the attempts below, so that they take effect once between them.
  if (TakesEffect(request) && request.request_id().empty()) {
    AppendFixed64(*request.mutable_request_id(), loop.Random());
    AppendFixed64(*request.mutable_request_id(), loop.Random());
  }

  Duration patience = FirstPatience(request);
  bool overloaded = false;
  std::string obstacle;
  // The earliest in which an attempt may have taken effect.
  uint64_t doubtful_generation = kUnknownGeneration;
  for (int failures = 0; loop.Now() < deadline; ++failures) {
    // A child has its parent's retry records and goes on with its generations, so an attempt may
    // follow one that was sent to the parent.
    if (failures > 0 && request.has_token() && group != PartitionOf({request.token()})) {
      group = PartitionOf({request.token()});
      failures = 0;
    }
    if (catalog_->FindGroup(group) == nullptr) co_return WrongRange();
    request.set_partition(group.value);
    request.set_catalog_version(catalog_->version());
    request.set_generation(TakesEffect(request) ? Generation(group) : 0);
    if (AsksGeneration(request) && request.generation() != kUnknownGeneration) {
      co_return wire::Reply();
    }
    // A group keeps two generations of retry records, so that attempt's is gone, and another could
    // apply twice. The deadline comes first, unless this machine's clock stopped.
    if (routes_[group].generation > doubtful_generation &&
        routes_[group].generation - doubtful_generation >= 2) {
      break;
    }
    const NodeId node = Target(group, request);
    const Instant now = loop.Now();
    const Instant due = std::min(deadline, now + patience);
    request.set_timeout_millis(std::max<int64_t>((deadline - now) / 1ms, 1));
    const Connection::Timeouts waiting{due, deadline, abandoned};
    Connection::Attempt attempt = co_await ConnectionTo(node).Call(request, waiting);
    const bool cancelled = abandoned != nullptr && *abandoned && attempt.sent && !attempt.reply;
    if (!cancelled) Learn(request, node, attempt.reply);
    if (attempt.reply && LeavesDoubt(request, *attempt.reply)) break;
    if (attempt.reply && IsFinal(attempt.reply->outcome())) co_return *std::move(attempt.reply);
    if (attempt.reply && attempt.reply->outcome() == wire::WRONG_RANGE && !request.has_token()) {
      // It may take a newer catalog to do better.
      co_await Sleep(loop, Backoff(loop, kPromptRetries));
      co_return WrongRange();
    }

    const bool in_doubt =
        attempt.reply ? attempt.reply->outcome() == wire::INTERRUPTED : attempt.sent;
    // From now on no node may refuse the write, since a refusal says that nothing changed.
    if (in_doubt && TakesEffect(request)) {
      request.set_in_doubt(true);
      doubtful_generation = std::min(doubtful_generation, request.generation());
    }
    request.set_follower_may_answer(request.eventual());
    overloaded = attempt.reply && attempt.reply->outcome() == wire::OVERLOADED;
    if (attempt.reply) obstacle = attempt.reply->message();
    if (cancelled || (overloaded && abandoned != nullptr && *abandoned)) break;
    if (loop.Now() >= due) patience += patience / 2;
    if (overloaded || failures >= kPromptRetries) {
      const Duration pause = Backoff(loop, failures - (overloaded ? 0 : kPromptRetries));
      // An attempt with no time for its answer would turn a refusal into a doubt.
      const Duration left = std::max(deadline - loop.Now(), Duration::zero());
      co_await Sleep(loop, left < 2 * pause ? left : pause);
    }
  }
  co_return GiveUp(group, request, overloaded, obstacle);
}

NodeId Proxy::LeaderOf(PartitionId group) {
  NodeId& leader = routes_[group].leader;
  if (catalog_->FindMember(leader) == nullptr) {
    leader = NodeId{catalog_->FindGroup(group)->replicas(0).node()};
  }
  return leader;
}

std::pair<NodeId, uint64_t> Proxy::LeadingLoopOf(PartitionId group) {
  const NodeId leader = LeaderOf(group);
  return {leader, group.value % std::max(catalog_->FindMember(leader)->loops(), 1U)};
}

NodeId Proxy::Target(PartitionId group, wire::Request& request) {
  const NodeId leader = LeaderOf(group);
  if (!request.eventual() || !ConnectionTo(leader).suspect()) return leader;
  request.set_follower_may_answer(true);
  return NextReplica(group, leader);
}

// The replica after `node`, passing over those that seem to be down unless all do. One that a move
// is adding counts too: it may lead already, with no other left that knows of it.
NodeId Proxy::NextReplica(PartitionId group, NodeId node) {
  const wire::Partition& plan = *catalog_->FindGroup(group);
  std::vector<NodeId> nodes;
  for (const wire::Placement& replica : plan.replicas()) nodes.push_back({replica.node()});
  if (plan.move().has_add()) nodes.push_back({plan.move().add().node()});
  const size_t at = std::ranges::find(nodes, node) - nodes.begin();
  const auto after = [&](size_t steps) { return nodes[(at + steps) % nodes.size()]; };
  for (size_t steps = 1; steps <= nodes.size(); ++steps) {
    if (!ConnectionTo(after(steps)).suspect()) return after(steps);
  }
  return after(1);
}

// With an old guess, an attempt that went unanswered would seem to have outlived its record. So the
// first write to a group, or one after a pause, spends a round trip on learning the generation.
uint64_t Proxy::Generation(PartitionId group) {
  const Route& route = routes_[group];
  return worker_.loop.Now() < route.generation_expires ? route.generation : kUnknownGeneration;
}

void Proxy::Learn(const wire::Request& request, NodeId asked,
                  const std::optional<wire::Reply>& reply) {
  const PartitionId group{request.partition()};
  Route& route = routes_[group];
  const bool corrected = reply && reply->outcome() == wire::WRONG_GENERATION;
  const bool confirmed = reply && IsFinal(reply->outcome()) && TakesEffect(request) &&
                         request.generation() == route.generation;
  if (corrected) route.generation = reply->generation();
  // With the longest call added, that is still less than one generation.
  if (corrected || confirmed) route.generation_expires = worker_.loop.Now() + kRetryWindow / 2;
  if (reply && reply->has_last_token()) route.last = std::min(route.last, {reply->last_token()});
  if (reply && catalog_->FindMember({reply->leader()}) != nullptr) {
    route.leader = NodeId{reply->leader()};
  } else if (route.leader == asked && catalog_->FindGroup(group) != nullptr) {
    route.leader = NextReplica(group, asked);
  }
  if (!reply || !request.has_search()) return;
  for (const wire::Reply& part : reply->items()) {
    if (part.outcome() != wire::OK) continue;
    Route& searched = routes_[{part.partition()}];
    searched.leader = asked;
    searched.last = std::min(searched.last, {part.last_token()});
  }
}

Connection& Proxy::ConnectionTo(NodeId node) {
  const std::string* address = options_.locate ? options_.locate(node) : nullptr;
  return ConnectionTo(address != nullptr ? *address : catalog_->FindMember(node)->address());
}

Connection& Proxy::ConnectionTo(const std::string& address) {
  return connections_.try_emplace(address, worker_, address, fill_sender_).first->second;
}

void Proxy::FillSender(wire::Sender& sender) const {
  sender.set_level(kHighestLevel);
  sender.set_cluster(catalog_ != nullptr ? catalog_->cluster().id() : options_.cluster_id->load());
  sender.set_era(catalog_ != nullptr ? catalog_->era() : 0);
  if (options_.fill_sender) options_.fill_sender(sender);
}

bool Proxy::in_touch() const { return last_update_ > worker_.loop.Now() - kLongestSilence; }

Task<absl::StatusOr<CatalogPtr>> Proxy::KnownCatalog(Instant deadline) {
  for (int tries = 0; catalog_ == nullptr; ++tries) {
    if (worker_.loop.Now() >= deadline) {
      if (!refusal_.empty()) co_return absl::UnavailableError(refusal_);
      co_return absl::UnavailableError(
          "no seed has answered as part of a cluster; check --seeds, and run `roundel init` if "
          "the cluster is new");
    }
    co_await Sleep(worker_.loop, Backoff(worker_.loop, tries));
  }
  co_return catalog_;
}

Task<absl::StatusOr<CatalogPtr>> Proxy::ConfirmedCatalog(Instant deadline) {
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await CallCatalog(Fetch(), deadline));
  Install(reply.catalog_update());
  co_return catalog_;
}

// Follows the catalog's replicas. Any node's copy is the way in, and the way back when they have
// all moved.
Task<> Proxy::Watch() {
  for (int failures = 0;;) {
    // A replica that may wait is slow to be given up on, so first find one that answers.
    bool answered = false;
    if (catalog_ != nullptr) answered = co_await FollowCatalog(failures == 0);
    if (!answered) answered = co_await CopyFromAnyNode();
    failures = answered ? 0 : failures + 1;
    if (!answered) co_await Sleep(worker_.loop, Backoff(worker_.loop, failures));
  }
}

// Says whether a replica answered that is in touch with a leader. One that is not may have been
// removed without knowing it, and would never have news again.
Task<bool> Proxy::FollowCatalog(bool wait) {
  wire::Request request = Fetch();
  request.set_eventual(true);
  request.mutable_fetch_catalog()->set_wait(wait && catalog_->version() > 0);
  const Instant deadline = worker_.loop.Now() + kLongestWatch * 2;
  const auto reply = co_await CallGroup(kCatalogGroup, std::move(request), deadline);
  if (!reply.ok() || !reply->has_catalog_update()) co_return false;
  Install(reply->catalog_update());
  co_return catalog_->version() > 0 && catalog_->FindMember({reply->leader()}) != nullptr;
}

// Asks the seeds and the members in turn. Says whether that brought news.
Task<bool> Proxy::CopyFromAnyNode() {
  std::vector<std::string> addresses = options_.seeds;
  if (catalog_ != nullptr) {
    for (const wire::Member& member : catalog_->cluster().members()) {
      if (std::ranges::count(addresses, member.address()) == 0)
        addresses.push_back(member.address());
    }
  }
  if (addresses.empty()) co_return false;
  const size_t turn = copies_asked_++ % addresses.size();
  const CatalogPtr before = catalog_;
  const bool answered = co_await CopyFrom(addresses[turn]);
  if (answered && before != nullptr && catalog_ == before && turn < options_.seeds.size()) {
    co_await WarnIfForeign(addresses[turn]);
  }
  co_return catalog_ != before;
}

Task<bool> Proxy::CopyFrom(std::string address, bool for_recovery) {
  wire::Request request;
  request.mutable_copy_catalog()->set_since(catalog_ != nullptr ? catalog_->version() : 0);
  request.mutable_copy_catalog()->set_for_recovery(for_recovery);
  const auto reply =
      co_await CallNode(std::move(address), std::move(request), worker_.loop.Now() + 1s);
  if (reply.ok() && reply->has_catalog_update()) Install(reply->catalog_update());
  if (reply.ok() && reply->outcome() == wire::INVALID) refusal_ = reply->message();
  co_return reply.ok();
}

Task<> Proxy::WarnIfForeign(std::string seed) {
  // Each loop has a client, and one line is enough for the process.
  static std::atomic<bool> warned = false;
  // A node, which starts with a catalog, judges its seeds by their handshakes.
  if (warned || options_.catalog != nullptr) co_return;
  wire::Request request;
  request.mutable_describe_node();
  const auto reply = co_await CallNode(seed, std::move(request), worker_.loop.Now() + 1s);
  const uint64_t theirs = reply.ok() ? reply->node().cluster() : 0;
  const uint64_t ours = catalog_->cluster().id();
  if (theirs == 0 || theirs == ours || warned.exchange(true)) co_return;
  LogWarning(
      "the seed {} belongs to another cluster ({:016x}) than this process does ({:016x}); check "
      "--seeds, or restart the routers if the cluster was initialised again",
      seed, theirs, ours);
}

wire::Request Proxy::Fetch() const {
  wire::Request request;
  request.mutable_fetch_catalog()->set_since(catalog_ != nullptr ? catalog_->version() : 0);
  return request;
}

// A node that has just started knows a cluster of a later version than its catalog's, which is
// zero. It must never go back on that, since it makes and deletes replicas by it.
void Proxy::Install(const wire::CatalogUpdate& update) {
  const uint64_t theirs = update.cluster().id();
  if (catalog_ == nullptr) {
    uint64_t ours = 0;
    if (!options_.cluster_id->compare_exchange_strong(ours, theirs) && ours != theirs) return;
    catalog_ = Catalog(update.cluster()).With(update);
    last_update_ = worker_.loop.Now();
  } else {
    if (update.has_cluster() && theirs != catalog_->cluster().id()) return;
    last_update_ = worker_.loop.Now();
    if (update.version() <= catalog_->version() || update.version() < catalog_->cluster().version())
      return;
    catalog_ = catalog_->With(update);
  }
  if (options_.on_catalog) options_.on_catalog(catalog_);
}

}  // namespace roundel::cluster
