#include "router/sandboxes.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/status.h"

namespace roundel::router {

Sandboxes::Sandboxes(DisposableClusters* clusters, bool isolates, const FaultRates& faults)
    : clusters_(clusters), isolates_(isolates), faults_(faults) {
  CHECK(clusters != nullptr || !isolates, "each key id needs a cluster");
  slots_.emplace_back().sandbox.faults.Restart(faults_);
}

absl::StatusOr<Sandbox*> Sandboxes::Of(KeyClaim key) {
  const std::lock_guard lock(mu_);
  const auto found = std::ranges::find(slots_, isolates_ ? key : KeyClaim(), &Slot::owner);
  Slot* slot = found != slots_.end() ? &*found : nullptr;
  if (slot == nullptr) {
    ASSIGN_OR_RETURN(slot, VacantSlot());
    slot->owner = key;
  }
  slot->unused_since.reset();
  return &slot->sandbox;
}

absl::StatusOr<Sandbox*> Sandboxes::For(KeyClaim key, std::string_view operation) {
  if (isolates_ && operation == "CreateKey") {
    return Invalid("Access keys are not supported with --isolate, which lets in every key id");
  }
  return Of(key);
}

// A sandbox changes hands only when it must, and then the one that has been unused for longest
// does, so that a late request of its last owner is unlikely to be still on its way.
absl::StatusOr<Sandboxes::Slot*> Sandboxes::VacantSlot() {
  if (slots_.size() <= kMaxIsolatedKeys) {
    ASSIGN_OR_RETURN(cluster::CatalogPtr catalog, clusters_->Add());
    Slot& slot = slots_.emplace_back();
    slot.sandbox.catalog = std::move(catalog);
    slot.sandbox.faults.Restart(faults_);
    return &slot;
  }
  const auto oldest = std::ranges::min_element(
      slots_.begin() + 1, slots_.end(), {},
      [this](const Slot& slot) { return slot.unused_since.value_or(resets_); });
  if (oldest->unused_since) return &*oldest;
  return Invalid(
      "--isolate keeps tables for {} access key ids at a time; use one for each worker, or free "
      "one with POST /_roundel/reset",
      kMaxIsolatedKeys);
}

std::vector<Sandbox*> Sandboxes::Reset(std::optional<KeyClaim> key) {
  const std::lock_guard lock(mu_);
  std::vector<Sandbox*> concerned;
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (isolates_ && key && slot.owner != *key) continue;
    ++slot.sandbox.resets;
    clusters_->Reset(i);
    slot.sandbox.faults.Restart(faults_);
    slot.unused_since = resets_++;
    concerned.push_back(&slot.sandbox);
  }
  return concerned;
}

}  // namespace roundel::router
