#include "cli/router_flags.h"

#include <absl/strings/ascii.h>

#include <vector>

#include "cli/remote.h"
#include "cli/secret_files.h"
#include "jobs/run.h"
#include "net/http/text.h"

namespace roundel::cli {
namespace {

absl::StatusOr<std::vector<std::string>> ParseOrigins(std::string_view text) {
  std::vector<std::string> origins;
  while (!text.empty()) {
    const std::string_view origin = net::http::TakeUntil(text, ',');
    const size_t host = origin.find("://") + 3;
    const bool well_formed = host > 3 && host < origin.size() &&
                             origin.find_first_of("/* ", host) == std::string_view::npos;
    if (!well_formed && origin != "*") {
      return Invalid("'{:.60}' is neither * nor an origin such as http://localhost:3000", origin);
    }
    origins.push_back(absl::AsciiStrToLower(std::string(origin)));
  }
  return origins;
}

// What the front doors show to clients.
absl::StatusOr<net::Tls> DoorTls(const RouterFlags& flags, const ServerFlags& server) {
  if (flags.tls_certificate.has_value() != flags.tls_key.has_value()) {
    return Invalid("--tls-cert and --tls-key go together");
  }
  if (!flags.tls_certificate && !server.tls.enabled()) return net::Tls();
  const std::string certificate = flags.tls_certificate.value_or(server.certs / "router.pem");
  const std::string key = flags.tls_key.value_or(server.certs / "router.key");
  // A pipe can be read only once.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(certificate, ignored) ||
      !std::filesystem::is_regular_file(key, ignored)) {
    return ReadTls(certificate, key);
  }
  return ReadRenewableTls([certificate, key] { return ReadTls(certificate, key); });
}

// Whether other machines can reach a door that only the cluster's keys guard.
bool ReliesOnKeys(const RouterFlags& flags) {
  const HttpFlags& http = flags.http;
  return !flags.grpc.IsLoopback() || (flags.console && !flags.console->IsLoopback()) ||
         (http.address && !http.address->IsLoopback() && !http.access_key);
}

server::DoJob JobsWith(const encryption::KeySource& keys) {
  return [keys](cluster::Lease& lease, router::LocalDoor& door) {
    jobs::Run(lease, keys, [&](const auto& request, auto& response, Duration timeout) {
      return door.Call(request, response, timeout, lease.stop_token());
    });
  };
}

}  // namespace

void HttpFlags::Declare(Command& command) {
  command.Flag("--http", ListenAddress(), address, "Serve DynamoDB's JSON protocol here",
               Command::Default(on_by_default ? "127.0.0.1:8000" : ""));
  command.Flag("--access-key", KeyText("/,"), access_key,
               "Require HTTP requests to be signed, with this key until the cluster has its own");
  command.Flag("--secret-key", KeyText(""), secret_key,
               "Its secret; other users can read a flag, but not ROUNDEL_SECRET_KEY");
  command.Flag("--cors-origin", Syntax<std::vector<std::string>>{"ORIGIN,...", ParseOrigins},
               options.cors_origins, "Let in web pages from these origins, or * for all");
  command.Flag("--http-connections", Integer<size_t>(1, 1'000'000), options.max_connections,
               "The most that may be open",
               Command::Default(std::to_string(options.max_connections)));
  command.Flag("--http-memory", ByteCount(router::http::kMaxBodyBytes), options.max_buffered_bytes,
               "For the bodies of requests and answers", DefaultSize(options.max_buffered_bytes));
  command.Flag("--http-timeout", Timeout(24h), options.idle_timeout,
               "Close a connection that is idle or slow for this long",
               Command::Default(fmt::format("{}", Seconds(options.idle_timeout))));
}

absl::StatusOr<std::optional<router::http::Options>> HttpFlags::ToOptions(
    bool may_be_exposed) const {
  if (access_key.has_value() != secret_key.has_value()) {
    return Invalid("--access-key and --secret-key go together");
  }
  if (!address) {
    if (!access_key && options.cors_origins.empty()) return std::nullopt;
    return Invalid("--access-key and --cors-origin apply only to --http, which is not given");
  }
  if (!access_key && !may_be_exposed && !address->IsLoopback()) {
    return Invalid(
        "--http {} is open to other machines, and no signature is checked; give --certs, or "
        "--access-key and --secret-key, add --insecure if the network is trusted, or listen on "
        "127.0.0.1",
        address->ToString());
  }
  router::http::Options result = options;
  result.address = *address;
  if (access_key) result.credentials = {*access_key, *secret_key};
  return result;
}

void RouterFlags::Declare(Command& command) {
  command.Flag("--grpc", ListenAddress(), grpc, "Serve the gRPC API here",
               Command::Default(kDefaultEndpoint));
  http.Declare(command);
  command.Flag("--console", ListenAddress(), console,
               console_by_default
                   ? fmt::format("Serve the console here (default: 127.0.0.1:{}, if free)",
                                 server::kDevConsolePort)
                   : "Serve the console here");
  command.Switch("--wait-for-indexes", wait_for_indexes,
                 "Answer a write once its global index entries can be read");
  command.Switch("--jobs", jobs,
                 "Do exports, imports and scheduled backups, with the AWS key found here");
  command.Flag("--auth-staleness", Timeout(24h), auth_staleness,
               "Refuse requests once keys could not be confirmed for this long",
               Command::Default(fmt::format("{}", Seconds(router::KeyringOptions().staleness))));
  command.Flag("--tls-cert", Path("FILE"), tls_certificate,
               "For clients, in place of router.pem in --certs");
  command.Flag("--tls-key", Path("FILE"), tls_key, "Its private key");
  command.Flag("--audit-log", Path("FILE"), audit_log,
               "Append who did what here, in JSON lines; - is standard output",
               Command::Default(audit_log.value_or("")));
  command.Switch("--audit-data", log.audit_data, "Audit the reads and writes of items too");
  command.Flag("--slow-request", Timeout(24h), log.slow,
               "Log where the time went in a request on items that takes this long",
               Command::Default("1"));
}

absl::StatusOr<std::unique_ptr<server::RouterServer>> RouterFlags::Bind(
    const ServerFlags& common, server::MetricsServer& metrics, router::Sandboxes* sandboxes) const {
  if (log.audit_data && !audit_log) return Invalid("--audit-data needs --audit-log");
  ASSIGN_OR_RETURN(net::Tls tls, DoorTls(*this, common));
  if (!tls.enabled()) {
    RETURN_IF_ERROR(common.CheckExposure("--grpc", grpc));
    if (console) RETURN_IF_ERROR(common.CheckExposure("--console", *console));
  }
  ASSIGN_OR_RETURN(auto http_options, http.ToOptions(common.insecure || tls.enabled()));
  const router::KeyringOptions keys{.staleness = auth_staleness,
                                    .never_open = ReliesOnKeys(*this) && !common.insecure,
                                    .always_confirm = common.tls.enabled()};
  return server::RouterServer::Bind(
      {.router =
           {.wait_for_indexes = wait_for_indexes, .keys = keys, .log = log, .sandboxes = sandboxes},
       .threads = common.threads,
       .memory_bytes = memory_bytes,
       .grpc = grpc,
       .http = std::move(http_options),
       .console = console,
       .console_by_default = console_by_default,
       .door_tls = std::move(tls),
       .cluster_tls = common.tls,
       .do_job = jobs && jobs::HasKeyForS3() ? JobsWith(common.encryption_keys) : nullptr,
       .audit_log = audit_log},
      metrics.registry());
}

}  // namespace roundel::cli
