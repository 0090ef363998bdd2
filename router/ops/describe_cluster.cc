#include "cluster/health.h"
#include "router/ops/operations.h"

namespace roundel::router {

Answer<cluster::Health> Run(Context context, DescribeClusterRequest /*request*/) {
  return cluster::CheckHealth(context.loop, context.proxy, context.deadline);
}

}  // namespace roundel::router
