#include "transfer/remote.h"

#include <string_view>

#include "base/status.h"

namespace roundel::transfer {
namespace {

std::string_view AdviceFor(const v1::ErrorDetail& detail) {
  if (detail.outcome_unknown()) return "";
  if (detail.name().empty()) {
    return "; start `roundel dev` or a router there, or name another with --endpoint, and with "
           "--ca if it has TLS";
  }
  if (detail.name() == "UnrecognizedClientException") return "; --key-file names the key to use";
  if (detail.name() == "ResourceNotFoundException") {
    return "; `roundel table list` shows the tables";
  }
  if (detail.name() == "ProvisionedThroughputExceededException") {
    return "; `roundel table update` changes a table's rates";
  }
  return "";
}

}  // namespace

client::Client Remote::Connect() const {
  return client::Client(
      endpoint,
      {.timeout = timeout, .retry = !no_retry, .security = security, .transport = transport});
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

}  // namespace roundel::transfer
