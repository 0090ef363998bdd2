#include "node/catalog/policy_change.h"

#include "node/replica/call.h"

namespace roundel::node {
namespace {

std::optional<wire::Reply> SetPolicy(const wire::CatalogChange::AlterTable::SetPolicy& change,
                                     uint64_t version, auto& resource) {
  if (change.has_expected_revision() &&
      change.expected_revision() != resource.policy().revision()) {
    return ReplyOf(wire::NO_SUCH_POLICY);
  }
  if (change.document().empty()) {
    resource.clear_policy();
  } else if (change.document() != resource.policy().document()) {
    resource.mutable_policy()->set_document(change.document());
    resource.mutable_policy()->set_revision(version);
  }
  return std::nullopt;
}

}  // namespace

std::optional<wire::Reply> AlterPolicy(const wire::CatalogChange::AlterTable& change,
                                       wire::Table& table, const CatalogEdit& edit) {
  if (!change.has_set_policy()) return std::nullopt;
  const wire::CatalogChange::AlterTable::SetPolicy& set = change.set_policy();
  if (set.stream() == 0) return SetPolicy(set, edit.version(), table);
  for (wire::Stream& stream : *table.mutable_streams()) {
    if (stream.id() == set.stream()) return SetPolicy(set, edit.version(), stream);
  }
  return ReplyOf(wire::NO_SUCH_TABLE);
}

}  // namespace roundel::node
