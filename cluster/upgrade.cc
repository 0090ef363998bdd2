#include "cluster/upgrade.h"

#include "base/status.h"
#include "cluster/health.h"

namespace roundel::cluster {
namespace {

absl::Status CheckAllUpgraded(const Health& health) {
  for (const NodeHealth& node : health.nodes) {
    if (!node.answers()) {
      return Invalid("The node {} does not answer. Start it, or decommission it",
                     node.member.address());
    }
    if (LevelOf(node.member.level()) < kHighestLevel) {
      return Invalid("The node {} runs release {}. Restart it with {} first", node.member.address(),
                     ReleaseOf(node.member.release()), ThisRelease());
    }
  }
  for (const wire::Router& router : health.routers) {
    if (LevelOf(router.level()) < kHighestLevel) {
      return Invalid("A router at {} runs release {}. Restart it with {} first", router.address(),
                     ReleaseOf(router.release()), ThisRelease());
    }
  }
  return absl::OkStatus();
}

}  // namespace

Task<absl::Status> FinishUpgrade(Loop& loop, Proxy& proxy, Instant deadline) {
  CO_RETURN_IF_ERROR((co_await proxy.ConfirmedCatalog(deadline)).status());
  if (proxy.catalog()->level() >= kHighestLevel) co_return absl::OkStatus();
  CO_ASSIGN_OR_RETURN(const Health health, co_await CheckHealth(loop, proxy, deadline));
  CO_RETURN_IF_ERROR(CheckAllUpgraded(health));

  wire::Request request;
  request.mutable_catalog_change()->set_raise_level(kHighestLevel);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await proxy.CallCatalog(std::move(request), deadline));
  if (reply.outcome() != wire::OK) co_return Invalid("{}", reply.message());
  for (; proxy.catalog()->level() < kHighestLevel; co_await Sleep(loop, 10ms)) {
    if (loop.Now() < deadline) continue;
    co_return absl::DeadlineExceededError(
        "The upgrade has begun, and ends once every node has raised the format of its folder");
  }
  co_return absl::OkStatus();
}

}  // namespace roundel::cluster
