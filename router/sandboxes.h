// What `roundel dev` adds to a router for the sake of tests; see docs/dev.md.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "cluster/catalog.h"
#include "router/access/caller.h"
#include "router/faults.h"

namespace roundel::router {

// Each takes a thread, a port and a dozen descriptors.
inline constexpr size_t kMaxIsolatedKeys = 64;
// An Authorization header cannot carry those.
inline constexpr std::string_view kIsolatedKeyRule =
    "With --isolate, an access key id may hold no slash, comma or space";

// The tables that one access key id sees or, without isolation, that everybody does. They are a
// whole cluster, so no operation needs to know that there are others. Any thread may use it.
struct Sandbox {
  // A catalog by which to find that cluster. Null for the one that the router's seeds lead to.
  cluster::CatalogPtr catalog;
  Faults faults;
  std::atomic<uint64_t> resets = 0;
};

// Clusters that cost little to make and to reset. They are numbered in the order of their making,
// and the router's own is 0. One call at a time, which takes about a millisecond.
class DisposableClusters {
 public:
  virtual ~DisposableClusters() = default;

  // Starts one with the tables and items that the first had at its start.
  virtual absl::StatusOr<cluster::CatalogPtr> Add() = 0;
  // Takes one back to those. To routers it has only restarted, and changed its catalog.
  virtual void Reset(size_t number) = 0;
};

// Gives each key id its sandbox, which lasts as long as this does. Any thread may call any method.
class Sandboxes {
 public:
  // Without `clusters` nothing can be isolated or reset.
  Sandboxes(DisposableClusters* clusters, bool isolates, const FaultRates& faults);

  bool can_reset() const { return clusters_ != nullptr; }
  bool isolates() const { return isolates_; }

  // Fails if the key id is new, and kMaxIsolatedKeys others have been used since their last reset.
  absl::StatusOr<Sandbox*> Of(KeyClaim key);
  // The same, but it also fails if the operation makes no sense there.
  absl::StatusOr<Sandbox*> For(KeyClaim key, std::string_view operation);
  // Resets the tables and faults of that key id, or of all. Returns the sandboxes concerned.
  std::vector<Sandbox*> Reset(std::optional<KeyClaim> key);

 private:
  struct Slot {
    Sandbox sandbox;
    KeyClaim owner;
    // If its owner has not used it since its last reset: the number of that among all resets.
    std::optional<uint64_t> unused_since;
  };

  absl::StatusOr<Slot*> VacantSlot();

  DisposableClusters* const clusters_;
  const bool isolates_;
  const FaultRates faults_;

  std::mutex mu_;
  // Guarded by mu_. In the order of their clusters. The first is for requests without a key id.
  std::deque<Slot> slots_;
  uint64_t resets_ = 0;  // Guarded by mu_.
};

}  // namespace roundel::router
