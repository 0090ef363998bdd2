// DescribeCluster, DecommissionNode, VerifyPartition and FinishUpgrade.
#include "base/status.h"
#include "cluster/health.h"
#include "cluster/upgrade.h"
#include "router/errors.h"
#include "router/ops/operations.h"

namespace roundel::router {

Answer<cluster::Health> Run(Context context, DescribeClusterRequest /*request*/) {
  return cluster::CheckHealth(context.loop, context.proxy, context.deadline);
}

Answer<DecommissionNodeResponse> Run(Context context, DecommissionNodeRequest request) {
  wire::Request change;
  change.mutable_catalog_change()->set_decommission(std::move(request.address));
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(change), context.deadline));
  CO_RETURN_IF_ERROR(StatusOf(reply, wire::Table::default_instance()));
  // So that this router describes the node as leaving from now on.
  (co_await context.proxy.ConfirmedCatalog(context.deadline)).IgnoreError();
  co_return DecommissionNodeResponse();
}

Answer<VerifyPartitionResponse> Run(Context context, VerifyPartitionRequest request) {
  VerifyPartitionResponse response;
  CO_ASSIGN_OR_RETURN(response.catalog, co_await context.proxy.KnownCatalog(context.deadline));
  if (response.catalog->FindGroup(request.partition) == nullptr) {
    co_return Invalid("There is no partition {}; the last is {}", request.partition,
                      response.catalog->cluster().ring_size());
  }
  // Half of the time is left for the last call.
  const Instant answer_by = context.loop.Now() + ((context.deadline - context.loop.Now()) / 2);
  wire::Request scrub;
  scrub.mutable_scrub()->set_index(request.log_index);
  for (;; co_await Sleep(context.loop, 20ms)) {
    CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await context.proxy.CallGroup(
                                                     request.partition, scrub, context.deadline));
    CO_RETURN_IF_ERROR(StatusOf(reply, wire::Table::default_instance()));
    response.report = reply.scrub();
    if (!response.report.findings().empty() || context.loop.Now() >= answer_by) co_return response;
    scrub.mutable_scrub()->set_index(response.report.index());
  }
}

Answer<FinishUpgradeResponse> Run(Context context, FinishUpgradeRequest /*request*/) {
  CO_RETURN_IF_ERROR(
      co_await cluster::FinishUpgrade(context.loop, context.proxy, context.deadline));
  co_return FinishUpgradeResponse{context.proxy.catalog()->level()};
}

}  // namespace roundel::router
