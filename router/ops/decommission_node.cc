#include "base/status.h"
#include "router/errors.h"
#include "router/ops/operations.h"

namespace roundel::router {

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

}  // namespace roundel::router
