#include "cli/server_flags.h"

#include <sched.h>

#include <algorithm>

#include "base/terminal.h"

namespace roundel::cli {
namespace {

constexpr size_t kMaxThreads = 256;

}  // namespace

size_t DefaultThreads() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return std::clamp<size_t>(CPU_COUNT(&cores) - 1, 1, kMaxThreads);
}

void DeclareSeeds(Command& command, std::vector<std::string>& seeds) {
  command.Flag("--seeds", Addresses(), seeds, "The cluster's nodes", Command::Required());
}

void ServerFlags::Declare(Command& command, size_t default_threads) {
  command.Flag("--metrics", ListenAddress(), metrics, "Serve Prometheus metrics here");
  command.Flag("--threads", Integer<size_t>(1, kMaxThreads), threads, "Event loops of each server",
               Command::Default(std::to_string(default_threads)));
  DeclareCerts(command, tls, &certs);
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

void SettingsFlags::Declare(Command& command) {
  command.Flag("--read-unit-bytes", Integer<uint32_t>(1, 1 << 20), read_unit_bytes,
               "The size of a read unit; AWS's is 4096", Command::Default("1024"));
  command.Flag("--burst-seconds", Integer<uint32_t>(0, 86'400), burst_seconds,
               "How much unused capacity a table keeps", Command::Default("300"));
  command.Switch("--no-throttle", no_throttle, "Meter capacity, but never throttle");
  command.Flag("--stream-retention", Integer<uint32_t>(1, 365 * 86'400), stream_retention_seconds,
               "Seconds for which streams keep their records", Command::Default("86400"));
}

wire::Settings SettingsFlags::ToSettings() const {
  wire::Settings settings;
  settings.set_read_unit_bytes(read_unit_bytes);
  settings.set_burst_seconds(burst_seconds);
  settings.set_no_throttle(no_throttle);
  settings.set_stream_retention_seconds(stream_retention_seconds);
  return settings;
}

}  // namespace roundel::cli
