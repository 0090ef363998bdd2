#include "node/catalog/required_encryption.h"

#include "base/status.h"

namespace roundel::node {

absl::Status CheckCanRequireEncryption(const wire::Cluster& cluster) {
  RETURN_IF_ERROR(
      cluster::NeedsLevel(cluster::LevelOf(cluster.level()), "Encryption (SSESpecification)"));
  for (const wire::Member& member : cluster.members()) {
    if (!member.encryption_keys().empty()) continue;
    return Invalid(
        "The table requires encryption (SSESpecification), and the node {} does not encrypt. Make "
        "a key with `roundel encryption new-key FILE`, and restart every node, or `roundel dev`, "
        "with --encryption-key FILE",
        member.address());
  }
  return absl::OkStatus();
}

absl::Status CheckEncryptsIfRequired(const wire::Member& member, const cluster::Catalog& catalog) {
  if (!member.encryption_keys().empty()) return absl::OkStatus();
  for (const auto& [name, table] : catalog.tables()) {
    const wire::Table& entry = table->entry;
    if (!entry.encryption().required() && !entry.backup().source().encryption().required())
      continue;
    return absl::FailedPreconditionError(fmt::format(
        "the table {} requires encryption; start this node with --encryption-key", name));
  }
  return absl::OkStatus();
}

}  // namespace roundel::node
