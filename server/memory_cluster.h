#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/tls_context.h"
#include "node/store/memory_store.h"
#include "router/sandboxes.h"
#include "server/dev_cluster.h"
#include "server/lifetime.h"

namespace roundel::server {

// The clusters of `roundel dev --in-memory`. Each is one ordinary node on one thread, whose store
// is a persistent tree. So a copy of the seeded store is one pointer, whatever it holds, and a
// reset is that node's restart from such a copy, which leaves nothing of a test behind.
class MemoryClusters final : public router::DisposableClusters {
 public:
  MemoryClusters(DevOptions options, prometheus::Registry& metrics, Lifetime& lifetime);
  ~MemoryClusters() override;

  // Starts the first, with no tables, and returns its node's address without waiting for it.
  absl::StatusOr<std::string> Start();
  // Takes the first as it is now for what Add and Reset begin from. Call it once, before those.
  void KeepState();

  absl::StatusOr<cluster::CatalogPtr> Add() override;
  void Reset(size_t number) override;

 private:
  class Host;

  absl::StatusOr<Host*> AddHost();

  const DevOptions options_;
  prometheus::Registry& metrics_;
  Lifetime& lifetime_;
  net::TlsContext tls_;
  std::unique_ptr<store::MemoryStore> kept_;
  std::vector<std::unique_ptr<Host>> hosts_;
};

}  // namespace roundel::server
