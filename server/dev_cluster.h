#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "roundel/wire/catalog.pb.h"
#include "server/lifetime.h"
#include "server/node_server.h"

namespace roundel::server {

inline constexpr int kDefaultDevNodes = 3;
inline constexpr int kDefaultDevPartitions = 4;

struct DevOptions {
  // Holds a folder for each node.
  std::string data_dir;
  // If these are absent they are what the folder has, or for a new folder the defaults.
  std::optional<int> nodes;
  std::optional<int> partitions;
  // To those that the folder has, or for a new one to the defaults.
  wire::CatalogChange::ChangeSettings settings;
  net::Tls tls;
  encryption::KeySource encryption_keys;
  // Of each node.
  size_t threads = 1;
  uint64_t memory_bytes = 0;
  capacity::OnThrottle on_throttle;
};

// The nodes of `roundel dev`, on whichever loopback ports are free. They stop together, so there
// is nobody to hand over to.
class DevCluster {
 public:
  // Returns once the nodes are a cluster that serves with the given settings, or `lifetime` ends.
  absl::Status Start(const DevOptions& options, prometheus::Registry& metrics, Lifetime& lifetime);

  const std::vector<std::string>& seeds() const { return seeds_; }

 private:
  std::vector<std::unique_ptr<NodeServer>> nodes_;
  std::vector<std::string> seeds_;
};

}  // namespace roundel::server
