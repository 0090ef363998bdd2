#include "server/throttle_advice.h"

#include "base/log.h"

namespace roundel::server {
namespace {

constexpr size_t kMostTablesRemembered = 1000;

}  // namespace

void ThrottleAdvice::Give(const wire::Table& account, capacity::Flow flow) {
  const std::lock_guard lock(mu_);
  if (explained_.size() == kMostTablesRemembered) explained_.clear();
  if (!explained_.insert(account.name()).second) return;
  const wire::Throughput& rates = account.throughput();
  const bool reads = flow == capacity::kRead;
  const uint64_t units = reads ? rates.read_units() : rates.write_units();
  LogWarning(
      "{} is throttled, as it would be on AWS: it has used up its {} of {} {} unit{} a second. "
      "Raise that, or start `roundel dev` with --no-throttle",
      account.name(), rates.provisioned() ? "provisioned rate" : "on-demand ceiling", units,
      reads ? "read" : "write", units == 1 ? "" : "s");
}

}  // namespace roundel::server
