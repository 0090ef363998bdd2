#include "base/status.h"
#include "cluster/upgrade.h"
#include "router/ops/operations.h"

namespace roundel::router {

Answer<FinishUpgradeResponse> Run(Context context, FinishUpgradeRequest /*request*/) {
  CO_RETURN_IF_ERROR(
      co_await cluster::FinishUpgrade(context.loop, context.proxy, context.deadline));
  co_return FinishUpgradeResponse{context.proxy.catalog()->level()};
}

}  // namespace roundel::router
