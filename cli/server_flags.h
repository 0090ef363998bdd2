// What the commands that run or found a cluster have in common.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/secret_files.h"
#include "net/address.h"
#include "roundel/v1/cluster.pb.h"
#include "roundel/wire/catalog.pb.h"
#include "server/metrics_server.h"

namespace roundel::cli {

// One for each core that the process may use, less one for the disk and the network.
size_t DefaultThreads();
// 1 GiB, unless the process's memory is limited: less if that would not fit, or a quarter of a
// limit above 4 GiB.
uint64_t DefaultMemory();
// For each node of `dev`, which shares its process with the others and a router.
uint64_t DefaultDevMemory();
Command::Presence DefaultSize(uint64_t bytes);

void DeclareSeeds(Command& command, std::vector<std::string>& seeds);

struct ServerFlags {
  void Declare(Command& command, size_t default_threads);

  // Refuses an address beyond loopback, unless --certs or --insecure was given.
  absl::Status CheckExposure(std::string_view flag, const net::Address& address) const;
  absl::Status ServeMetrics(server::MetricsServer& server) const;

  size_t threads = 1;
  std::optional<net::Address> metrics;
  // The folder that --certs names, and the cluster's certificate from it.
  std::filesystem::path certs;
  net::Tls tls;
  bool insecure = false;
  // For a node's folder, and a router's scheduled backups.
  encryption::KeySource encryption_keys;
};

// Prints the line that scripts wait for: "roundel COMMAND is ready on ADDRESSES".
void AnnounceReady(std::string_view command, std::string_view addresses,
                   const server::MetricsServer& metrics);

// The cluster's settings, as `init`, `dev` and `cluster set` take them.
struct SettingsFlags {
  // Which of them have a value when their flags are not given.
  enum class Defaults : uint8_t { kNone, kCapacity, kAll };

  void Declare(Command& command, Defaults defaults);
  // Has only those that were given, or have a default.
  wire::CatalogChange::ChangeSettings ToChange() const;

  std::optional<uint32_t> read_unit_bytes;
  std::optional<uint32_t> burst_seconds;
  std::optional<uint32_t> stream_retention_seconds;
  std::optional<uint32_t> dead_after_seconds;
  std::optional<uint32_t> scrub_every_seconds;
  std::optional<uint64_t> split_size_bytes;
  std::optional<uint32_t> recovery_period_seconds;
  bool no_throttle = false;
  bool no_auto_split = false;
};

// Without the braces.
std::string SettingsToJsonMembers(const v1::ClusterSettings& settings);

}  // namespace roundel::cli
