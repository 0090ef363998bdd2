#include "cli/http_flags.h"

#include <absl/strings/ascii.h>

#include <vector>

#include "cli/secret_files.h"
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
               "For the bodies of requests and answers",
               Command::Default(fmt::format("{}MiB", options.max_buffered_bytes >> 20)));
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

}  // namespace roundel::cli
