#include "node/inbox.h"

#include <map>

#include "base/log.h"
#include "cluster/layout.h"

namespace roundel::node {
namespace {

// A router asks after the catalog every second or two.
constexpr Duration kWatcherLastsFor = 3s;

bool IsForNode(const wire::Request& request) {
  return request.has_describe_node() || request.has_bootstrap() || request.has_copy_catalog() ||
         request.has_describe_load() || request.has_recover();
}

}  // namespace

void Senders::SetCatalog(cluster::CatalogPtr catalog) {
  const std::lock_guard lock(mu_);
  catalog_.swap(catalog);
}

Senders::Trust Senders::Check(const net::Link& link, const wire::Frame& frame, Instant now) {
  const std::lock_guard lock(mu_);
  Dialler& dialler = diallers_[&link];
  Recognise(link, frame, now, dialler);
  const Trust trust = TrustOf(frame);
  if (trust == Trust::kTooOld && !std::exchange(dialler.turned_away, true)) {
    LogWarning("turning away a process at {}: {}", link.dialler(),
               cluster::TooOld(cluster::LevelOf(frame.sender().level()), catalog_->level()));
  }
  return trust;
}

Senders::Trust Senders::TrustOf(const wire::Frame& frame) {
  const wire::Sender& sender = frame.sender();
  if (catalog_ == nullptr) return Trust::kUnknown;
  const wire::Cluster& ours = catalog_->cluster();
  if (sender.cluster() != 0 && sender.cluster() != ours.id()) return Trust::kUnknown;
  if (cluster::LevelOf(sender.level()) < catalog_->level()) return Trust::kTooOld;

  bool trusted = false;
  if (!frame.has_sender()) {
    // Release 0.1.0 names its cluster in each message, and its node only in Raft's.
    trusted = frame.raft().empty() || !cluster::WasGivenUp(ours, {frame.raft(0).from_node()});
  } else if (sender.era() != catalog_->era() || cluster::WasGivenUp(ours, {sender.node()})) {
    trusted = false;
  } else if (sender.node() == self_.value) {
    trusted = sender.run() == run_;
  } else {
    trusted = sender.node() == 0 || histories_.Hear(sender);
  }
  return trusted ? Trust::kTrusted : Trust::kUnknown;
}

// A router of release 0.1.0 does not say what it is. It watches the catalog, as a node does, but
// never reports.
void Senders::Recognise(const net::Link& link, const wire::Frame& frame, Instant now,
                        Dialler& dialler) {
  if (frame.sender().has_router() && dialler.router_until != Instant::max()) {
    dialler.router = frame.sender().router();
    dialler.router_until = Instant::max();
  }
  if (frame.has_sender() || dialler.is_node) return;
  for (const wire::Request& request : frame.requests()) {
    dialler.is_node |= request.has_node_report() || request.describe_node().has_sender();
    if (request.has_fetch_catalog() || request.has_copy_catalog()) {
      dialler.router.set_address(link.dialler());
      dialler.router_until = now + kWatcherLastsFor;
    }
  }
}

std::string Senders::Refusal(const wire::Frame& frame) const {
  const std::lock_guard lock(mu_);
  return cluster::TooOld(cluster::LevelOf(frame.sender().level()), catalog_->level());
}

void Senders::OnClosed(const net::Link& link) {
  const std::lock_guard lock(mu_);
  diallers_.erase(&link);
}

std::vector<wire::Router> Senders::Routers(Instant now) const {
  std::map<std::string, wire::Router> by_address;
  {
    const std::lock_guard lock(mu_);
    for (const auto& [link, dialler] : diallers_) {
      if (dialler.is_node || dialler.router_until <= now) continue;
      by_address[dialler.router.address()] = dialler.router;
    }
  }
  std::vector<wire::Router> routers;
  routers.reserve(by_address.size());
  for (auto& [address, router] : by_address) routers.push_back(std::move(router));
  return routers;
}

Inbox::Inbox(const ReplicaLoops& loops, size_t own, Senders& senders,
             std::function<void(Call)> handle_on_main)
    : loops_(loops), own_(own), senders_(senders), handle_on_main_(std::move(handle_on_main)) {}

void Inbox::OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) {
  wire::Frame large;
  wire::Frame& frame = bytes.size() > net::kKeptBufferBytes ? large : frame_;
  // Closing the link makes its sender try again later, which bounds what a slow loop is owed.
  if (forwarded_bytes_ > net::kMaxQueuedBytes ||
      !frame.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    link->Close();
    return;
  }
  std::vector<std::shared_ptr<cluster::FrameWriter>>& writers = writers_[link.get()];
  while (writers.size() < loops_.size()) {
    writers.push_back(std::make_shared<cluster::FrameWriter>(loops_[writers.size()].loop(), link));
  }
  Filter(*link, frame, *writers[own_]);
  if (loops_.size() == 1) {
    Dispatch(own_, frame, writers[own_]);
    return;
  }

  std::vector<wire::Frame> parts(loops_.size());
  for (wire::Frame& part : parts) *part.mutable_beats() = frame.beats();
  for (wire::RaftMessage& message : *frame.mutable_raft()) {
    parts[loops_.IndexOf({message.partition()})].mutable_raft()->Add(std::move(message));
  }
  for (wire::Request& request : *frame.mutable_requests()) {
    const size_t loop = IsForNode(request) ? 0 : loops_.IndexOf({request.partition()});
    parts[loop].mutable_requests()->Add(std::move(request));
  }
  for (size_t loop = 0; loop < parts.size(); ++loop) {
    const size_t size = loop == own_ ? 0 : parts[loop].ByteSizeLong();
    if (size == 0) continue;
    forwarded_bytes_ += size;
    loops_[loop].loop().Post(
        [this, loop, size, part = std::move(parts[loop]), writer = writers[loop]]() mutable {
          Dispatch(loop, part, writer);
          forwarded_bytes_ -= size;
        });
  }
  Dispatch(own_, parts[own_], writers[own_]);
}

void Inbox::OnClosed(const std::shared_ptr<net::Link>& link) {
  senders_.OnClosed(*link);
  writers_.erase(link.get());
}

void Inbox::Filter(const net::Link& link, wire::Frame& frame, cluster::FrameWriter& writer) {
  const Senders::Trust trust = senders_.Check(link, frame, loops_[own_].loop().Now());
  if (trust == Senders::Trust::kTrusted) return;
  const bool too_old = trust == Senders::Trust::kTooOld;
  frame.clear_raft();
  frame.clear_beats();
  google::protobuf::RepeatedPtrField<wire::Request> requests;
  requests.Swap(frame.mutable_requests());
  for (wire::Request& request : requests) {
    if (!too_old && IsForNode(request)) {
      frame.mutable_requests()->Add(std::move(request));
      continue;
    }
    // INVALID says that nothing was changed, which an earlier attempt may belie.
    wire::Reply reply = too_old && !request.in_doubt()
                            ? ReplyOf(wire::INVALID, senders_.Refusal(frame))
                            : ReplyOf(wire::NOT_READY);
    reply.set_call(request.call());
    writer.Add(reply);
  }
}

void Inbox::Dispatch(size_t loop, wire::Frame& frame,
                     const std::shared_ptr<cluster::FrameWriter>& writer) {
  for (wire::RaftMessage& message : *frame.mutable_raft()) {
    loops_[loop].Receive(std::move(message));
  }
  for (const wire::Beat& beat : frame.beats()) loops_[loop].Receive(beat);
  for (wire::Request& request : *frame.mutable_requests()) {
    Caller caller(writer, request.call());
    Call call{std::move(request), std::move(caller)};
    if (IsForNode(call.request)) {
      handle_on_main_(std::move(call));
    } else {
      loops_[loop].Handle(std::move(call));
    }
  }
}

}  // namespace roundel::node
