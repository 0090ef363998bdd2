#include "node/senders.h"

#include <map>

#include "base/log.h"
#include "cluster/layout.h"

namespace roundel::node {
namespace {

// A router asks after the catalog every second or two.
constexpr Duration kWatcherLastsFor = 3s;

}  // namespace

void Senders::SetCatalog(cluster::CatalogPtr catalog) {
  const std::lock_guard lock(mu_);
  catalog_.swap(catalog);
}

Senders::Standing Senders::Judge(const net::Link& link, const wire::Frame& frame, Instant now) {
  const std::lock_guard lock(mu_);
  Dialler& dialler = diallers_[&link];
  Recognise(link, frame, now, dialler);
  const Standing standing = StandingOf(frame);
  if (standing == Standing::kTooOld && !std::exchange(dialler.turned_away, true)) {
    LogWarning("turning away a process at {}: {}", link.dialler(),
               cluster::TooOld(cluster::LevelOf(frame.sender().level()), catalog_->level()));
  }
  return standing;
}

Senders::Standing Senders::StandingOf(const wire::Frame& frame) {
  const wire::Sender& sender = frame.sender();
  if (catalog_ == nullptr) return Standing::kUnknown;
  const wire::Cluster& ours = catalog_->cluster();
  if (sender.cluster() != 0 && sender.cluster() != ours.id()) return Standing::kUnknown;
  if (cluster::LevelOf(sender.level()) < catalog_->level()) return Standing::kTooOld;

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
  return trusted ? Standing::kTrusted : Standing::kUnknown;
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

}  // namespace roundel::node
