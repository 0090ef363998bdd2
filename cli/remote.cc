#include "cli/remote.h"

#include <string_view>

#include "cli/secret_files.h"

namespace roundel::cli {
namespace {

std::string_view AdviceFor(const v1::ErrorDetail& detail) {
  if (detail.outcome_unknown()) return "";
  if (detail.name().empty())
    return "; start `roundel dev`, or name a router with --endpoint, and with --ca if it has TLS";
  if (detail.name() == "UnrecognizedClientException") return "; give a valid key with --key-file";
  if (detail.name() == "ResourceNotFoundException") {
    return "; `roundel table list` shows the tables";
  }
  if (detail.name() == "ProvisionedThroughputExceededException") {
    return "; `roundel table update` changes a table's rates";
  }
  return "";
}

}  // namespace

void RemoteFlags::Declare(Command& command) {
  command.Flag("--endpoint", Address(), endpoint, "A router", Command::Default(kDefaultEndpoint));
  command.Flag("--timeout", Timeout(client::kLongestTimeout), timeout,
               "For each request, with its retries", Command::Default("10"));
  command.Switch("--no-retry", no_retry, "Fail at once if throttled or the cluster is unavailable");
  DeclareSecurity(command, security);
}

client::Client RemoteFlags::Connect() const {
  return client::Client(endpoint, {.timeout = timeout, .retry = !no_retry, .security = security});
}

absl::Status Explain(const absl::Status& status) {
  if (status.ok()) return status;
  const v1::ErrorDetail detail = client::DetailOf(status);
  std::string_view message = MessageOf(status);
  const std::string_view advice = AdviceFor(detail);
  if (!advice.empty() && message.ends_with('.')) message.remove_suffix(1);
  return {status.code(), fmt::format("{}{}{}{}", detail.name(), detail.name().empty() ? "" : ": ",
                                     message, advice)};
}

}  // namespace roundel::cli
