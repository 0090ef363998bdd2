#include "transfer/backoff.h"

#include <algorithm>
#include <mutex>
#include <random>
#include <thread>

#include "base/terminal.h"

namespace roundel::transfer {
namespace {

constexpr Duration kLongestPause = 1s;

Duration RandomUpTo(Duration ceiling) {
  std::random_device device;
  return Duration(std::uniform_int_distribution<Duration::rep>(0, ceiling.count())(device));
}

}  // namespace

bool IsThrottling(std::string_view error) {
  return error == "ProvisionedThroughputExceededException" || error == "ThrottlingException" ||
         error == "RequestLimitExceeded";
}

bool Backoff::Wait(Setback setback, Duration advised) {
  if (setback == Setback::kFinal || !policy_.retry || stop_.stop_requested()) return false;
  if (setback == Setback::kThrottled) {
    static std::once_flag told;
    std::call_once(told, PrintNote, "throttled; going on as fast as the table's rates allow");
    outage_start_.reset();
  } else {
    const Instant now = std::chrono::steady_clock::now();
    outage_start_ = outage_start_.value_or(now);
    if (now - *outage_start_ >= policy_.timeout) return false;
  }
  std::this_thread::sleep_for(advised + RandomUpTo(ceiling_));
  ceiling_ = std::min(2 * ceiling_, kLongestPause);
  return true;
}

}  // namespace roundel::transfer
