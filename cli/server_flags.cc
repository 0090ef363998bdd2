#include "cli/server_flags.h"

#include <algorithm>

#include "base/resources.h"
#include "base/terminal.h"
#include "cli/time_syntax.h"
#include "cluster/layout.h"

namespace roundel::cli {
namespace {

constexpr size_t kMaxThreads = 256;
constexpr uint64_t kUsualMemory = 1 << 30;
constexpr uint64_t kLeastMemory = 64 << 20;

}  // namespace

size_t DefaultThreads() { return std::clamp<size_t>(UsableCores() - 1, 1, kMaxThreads); }

uint64_t DefaultMemory() {
  const std::optional<uint64_t> limit = MemoryLimit();
  if (!limit) return kUsualMemory;
  // A server may take 1.5 times its --memory, and 100 MiB.
  const uint64_t fits = (*limit - std::min<uint64_t>(*limit, 100 << 20)) / 3 * 2;
  // Of a large limit, the rest is for the kernel's cache, and for a server that shares the group.
  return std::max({std::min(fits, kUsualMemory), *limit / 4, kLeastMemory});
}

uint64_t DefaultDevMemory() {
  return std::max(std::min(DefaultMemory(), kUsualMemory) / 4, kLeastMemory);
}

Command::Presence DefaultSize(uint64_t bytes) {
  return Command::Default(fmt::format("{}MiB", bytes >> 20));
}

void DeclareSeeds(Command& command, std::vector<std::string>& seeds) {
  command.Flag("--seeds", Addresses(), seeds, "The cluster's nodes", Command::Required());
}

void ServerFlags::Declare(Command& command, size_t default_threads) {
  command.Flag("--metrics", ListenAddress(), metrics, "Serve Prometheus metrics here");
  command.Flag("--threads", Integer<size_t>(1, kMaxThreads), threads, "Event loops of each server",
               Command::Default(std::to_string(default_threads)));
  DeclareCerts(command, tls, &certs);
  DeclareEncryptionKey(command, encryption_keys,
                       "Encrypt a node's data, and the backups that a router takes");
  command.Switch("--insecure", insecure, "Listen beyond loopback without TLS or access keys");
}

absl::Status ServerFlags::CheckExposure(std::string_view flag, const net::Address& address) const {
  if (insecure || tls.enabled() || address.IsLoopback()) return absl::OkStatus();
  return Invalid(
      "{} {} is open to other machines, and there is no TLS; give --certs, add --insecure if the "
      "network is trusted, or listen on 127.0.0.1",
      flag, address.ToString());
}

absl::Status ServerFlags::ServeMetrics(server::MetricsServer& server) const {
  if (metrics) RETURN_IF_ERROR(CheckExposure("--metrics", *metrics));
  return server.Listen(metrics);
}

void AnnounceReady(std::string_view command, std::string_view addresses,
                   const server::MetricsServer& metrics) {
  PrintLine(fmt::format("roundel {} is ready on {}{}{}", command, addresses,
                        metrics.url().empty() ? "" : ", metrics on ", metrics.url()));
}

void SettingsFlags::Declare(Command& command, Defaults defaults) {
  constexpr uint32_t kYear = 365 * 86'400;
  const auto from = [=](Defaults least, const char* text) {
    return Command::Default(defaults >= least ? text : "");
  };
  const auto usually = [&](const char* text) { return from(Defaults::kAll, text); };
  command.Flag("--read-unit-bytes", Integer<uint32_t>(1, 1 << 20), read_unit_bytes,
               "The size of a read unit; AWS's is 4096", from(Defaults::kCapacity, "1024"));
  command.Flag("--burst-seconds", Integer<uint32_t>(0, 86'400), burst_seconds,
               "How much unused capacity a table keeps", from(Defaults::kCapacity, "300"));
  command.Switch("--no-throttle", no_throttle, "Meter capacity, but never throttle");
  command.Flag("--stream-retention", Integer<uint32_t>(1, kYear), stream_retention_seconds,
               "Seconds for which streams keep their records", usually("86400"));
  command.Flag("--dead-after", Integer<uint32_t>(4, kYear), dead_after_seconds,
               "Seconds of silence before a node's replicas are rebuilt", usually("300"));
  command.Flag("--scrub-every", Integer<uint32_t>(1, kYear), scrub_every_seconds,
               "Seconds between comparisons of a partition's replicas", usually("86400"));
  command.Flag("--split-size", ByteCount(cluster::kLeastSplitSize), split_size_bytes,
               "A partition that holds more is split", usually("256MiB"));
  command.Switch("--no-auto-split", no_auto_split, "Split partitions only by `roundel split`");
  command.Flag("--default-recovery", RecoveryPeriod(), recovery_period_seconds,
               "The --recovery of new tables that give none", usually("off"));
}

wire::CatalogChange::ChangeSettings SettingsFlags::ToChange() const {
  wire::CatalogChange::ChangeSettings change;
  if (read_unit_bytes) change.set_read_unit_bytes(*read_unit_bytes);
  if (burst_seconds) change.set_burst_seconds(*burst_seconds);
  if (no_throttle) change.set_no_throttle(true);
  if (stream_retention_seconds) change.set_stream_retention_seconds(*stream_retention_seconds);
  if (dead_after_seconds) change.set_dead_after_seconds(*dead_after_seconds);
  if (scrub_every_seconds) change.set_scrub_every_seconds(*scrub_every_seconds);
  if (split_size_bytes) change.set_split_size_bytes(*split_size_bytes);
  if (no_auto_split) change.set_no_auto_split(true);
  if (recovery_period_seconds) change.set_recovery_period_seconds(*recovery_period_seconds);
  return change;
}

std::string SettingsToJsonMembers(const v1::ClusterSettings& settings) {
  return fmt::format(
      R"("read_unit_bytes":{},"burst_seconds":{},"no_throttle":{},"stream_retention_seconds":{},)"
      R"("dead_after_seconds":{},"scrub_every_seconds":{},"split_size_bytes":{},"no_auto_split":{},)"
      R"("recovery_period_seconds":{})",
      settings.read_unit_bytes(), settings.burst_seconds(), settings.no_throttle(),
      settings.stream_retention_seconds(), settings.dead_after_seconds(),
      settings.scrub_every_seconds(), settings.split_size_bytes(), settings.no_auto_split(),
      settings.recovery_period_seconds());
}

}  // namespace roundel::cli
