#include "jobs/attempt.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "item/utf8.h"
#include "transfer/input_file.h"

namespace roundel::jobs {
namespace {

constexpr size_t kMaxFailureBytes = 1024;
constexpr Duration kLeastBucketPatience = 3s;

}  // namespace

absl::StatusOr<std::unique_ptr<transfer::Storage>> Attempt::OpenBucket(
    const std::string& folder) const {
  transfer::StorageOptions options{.keep_going = [this] { return KeepGoing(); }};
  // An outage that outlasts a schedule's interval has cost a backup, and should show as a failure.
  if (job().has_schedule()) {
    options.patience = std::clamp<Duration>(1s * job().schedule().interval_seconds(),
                                            kLeastBucketPatience, options.patience);
  }
  return transfer::OpenStorage(fmt::format("s3://{}/{}", job().bucket(), folder),
                               std::move(options));
}

wire::Job::Failure FailureOf(std::string code, std::string_view text) {
  size_t length = std::min(text.size(), kMaxFailureBytes);
  while (length > 0 && length < text.size() && item::ContinuesCharacter(text[length])) --length;
  std::string message(text.substr(0, length));
  std::ranges::replace_if(message, absl::ascii_iscntrl, ' ');
  // A node cannot parse a frame that has a string which is not UTF-8.
  if (!transfer::CheckUtf8(message).ok()) {
    std::ranges::replace_if(message, std::not_fn(absl::ascii_isascii), '?');
  }
  wire::Job::Failure failure;
  failure.set_code(std::move(code));
  failure.set_message(std::move(message));
  return failure;
}

}  // namespace roundel::jobs
