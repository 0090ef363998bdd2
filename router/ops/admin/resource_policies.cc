// PutResourcePolicy, GetResourcePolicy and DeleteResourcePolicy.
#include <absl/strings/numbers.h>

#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "policy/arn.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/streams/stream.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// A table or a stream, in a confirmed catalog.
struct PolicyHolder {
  const wire::ResourcePolicy& policy() const {
    return stream != nullptr ? stream->policy() : table->entry.policy();
  }

  cluster::CatalogPtr catalog;
  const cluster::Table* table = nullptr;
  const wire::Stream* stream = nullptr;
  // As in policy::Request.
  std::string resource;
};

Answer<PolicyHolder> FindHolder(Context context, v1::PolicyResource resource) {
  const std::string& name = resource.table_name();
  CO_RETURN_IF_ERROR(ValidateTableName(name));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  if (!resource.has_stream_label()) {
    const cluster::Table* table = catalog->FindTable(name);
    if (table == nullptr) co_return TableNotFound(name);
    co_return PolicyHolder{catalog, table, nullptr, "table/" + name};
  }
  CO_ASSIGN_OR_RETURN(const Stream stream, StreamNamed(catalog, {name, resource.stream_label()}));
  co_return PolicyHolder{catalog, stream.table, stream.entry,
                         fmt::format("table/{}/stream/{}", name, stream.summary().name.label)};
}

std::string RevisionOf(const wire::ResourcePolicy& policy) {
  return policy.revision() == 0 ? "" : std::to_string(policy.revision());
}

absl::Status NoSuchPolicy(const PolicyHolder& holder, bool of_revision) {
  return BackupError(
      BackupFault::kNoPolicy,
      fmt::format("Resource-based policy not found for the provided ResourceArn: {}{}",
                  policy::DynamoDbArn(holder.resource),
                  of_revision ? " and ExpectedRevisionId" : ""));
}

// Yields the policy as the change has left it, once this router obeys it.
template <typename Request>
Answer<wire::ResourcePolicy> SetPolicy(Context context, const PolicyHolder& holder,
                                       const Request& request, std::string document) {
  wire::CatalogChange change;
  change.mutable_alter_table()->set_table(holder.table->entry.name());
  TableChange::SetPolicy& set = *change.mutable_alter_table()->mutable_set_policy();
  set.set_stream(holder.stream != nullptr ? holder.stream->id() : 0);
  set.set_document(std::move(document));
  if (const std::string& expected = request.expected_revision_id(); !expected.empty()) {
    uint64_t revision = 0;
    if (expected != "NO_POLICY" && (!absl::SimpleAtoi(expected, &revision) || revision == 0)) {
      co_return NoSuchPolicy(holder, /*of_revision=*/true);
    }
    set.set_expected_revision(revision);
  }
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), request.request_id()));
  if (reply.outcome() == wire::NO_SUCH_POLICY) co_return NoSuchPolicy(holder, /*of_revision=*/true);
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  const auto nothing_pending = [](const wire::Table& /*table*/) { return false; };
  co_await AwaitChange(Patiently(context), reply.table(), nothing_pending);
  for (const wire::Stream& stream : reply.table().streams()) {
    if (holder.stream != nullptr && stream.id() == holder.stream->id()) co_return stream.policy();
  }
  co_return reply.table().policy();
}

}  // namespace

Answer<v1::PutResourcePolicyResponse> Run(Context context, v1::PutResourcePolicyRequest request) {
  CO_ASSIGN_OR_RETURN(const policy::Policy parsed,
                      policy::Policy::Parse(request.policy(), policy::Holder::kResource));
  CO_ASSIGN_OR_RETURN(const PolicyHolder holder, co_await FindHolder(context, request.resource()));
  CO_RETURN_IF_ERROR(cluster::NeedsLevel(holder.catalog->level(), "A resource's policy"));
  if (!request.confirm_remove_self_resource_access() &&
      !PermissionFor<v1::PutResourcePolicyRequest>(context).Survives(parsed, *holder.table,
                                                                     holder.resource)) {
    co_return Invalid(
        "This policy would keep you from changing it. To put it anyway, set "
        "ConfirmRemoveSelfResourceAccess");
  }
  CO_ASSIGN_OR_RETURN(const wire::ResourcePolicy put,
                      co_await SetPolicy(context, holder, request, request.policy()));
  v1::PutResourcePolicyResponse response;
  response.set_revision_id(RevisionOf(put));
  co_return response;
}

Answer<v1::GetResourcePolicyResponse> Run(Context context, v1::GetResourcePolicyRequest request) {
  CO_ASSIGN_OR_RETURN(const PolicyHolder holder, co_await FindHolder(context, request.resource()));
  if (holder.policy().revision() == 0) co_return NoSuchPolicy(holder, /*of_revision=*/false);
  v1::GetResourcePolicyResponse response;
  response.set_policy(holder.policy().document());
  response.set_revision_id(RevisionOf(holder.policy()));
  co_return response;
}

Answer<v1::DeleteResourcePolicyResponse> Run(Context context,
                                             v1::DeleteResourcePolicyRequest request) {
  CO_ASSIGN_OR_RETURN(const PolicyHolder holder, co_await FindHolder(context, request.resource()));
  v1::DeleteResourcePolicyResponse response;
  response.set_revision_id(RevisionOf(holder.policy()));
  // With an expected revision, the catalog tells a mistake from a retry.
  if (response.revision_id().empty() && request.expected_revision_id().empty()) co_return response;
  CO_RETURN_IF_ERROR((co_await SetPolicy(context, holder, request, "")).status());
  co_return response;
}

}  // namespace roundel::router
