#include "bench/bench.h"

#include <fmt/core.h>

#include <cstdio>
#include <memory>
#include <string_view>

#include "base/status.h"
#include "bench/driver.h"
#include "bench/report.h"
#include "bench/subscriber.h"
#include "bench/target.h"

namespace roundel::bench {
namespace {

constexpr double kMaxSeconds = 30 * 24 * 3600;

Duration FromSeconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

absl::Status CheckRange(std::string_view flag, double value, double least, double most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid("{} must be from {} to {}, not {}", flag, least, most, value);
}

absl::Status CheckOptions(const Options& options) {
  RETURN_IF_ERROR(CheckRange("--keys", static_cast<double>(options.keys), 1, kMaxKeys));
  RETURN_IF_ERROR(CheckRange("--value-bytes", options.value_bytes, 0, 400 * 1024));
  RETURN_IF_ERROR(CheckRange("--concurrency", options.concurrency, 1, 16384));
  if (options.rate != 0) RETURN_IF_ERROR(CheckRange("--rate", options.rate, 0.001, 1e9));
  RETURN_IF_ERROR(CheckRange("--seconds", options.seconds, 0.001, kMaxSeconds));
  RETURN_IF_ERROR(CheckRange("--warmup", options.warmup_seconds, 0, kMaxSeconds));
  if (options.subscribe &&
      (options.workload != "put" || (options.target != "grpc" && options.target != "stream") ||
       options.table.empty() || options.value_bytes < Subscriber::kStampBytes)) {
    return Invalid(
        "--subscribe needs --workload put, --target grpc or stream, a --table with a stream, and "
        "values of {} bytes or more",
        Subscriber::kStampBytes);
  }
  return CheckRange("--timeout", options.timeout_seconds, 0.001, 3600);
}

std::vector<std::string> EndpointsOf(const Options& options) {
  if (!options.endpoints.empty()) return options.endpoints;
  return {options.target == "http" ? "127.0.0.1:8000" : "127.0.0.1:8001"};
}

// Other servers want a signature even if they check none.
Signing SigningOf(const Options& options) {
  if (options.security.access_key.empty()) return {"bench", "bench", options.region};
  return {options.security.access_key, options.security.secret_key, options.region};
}

absl::StatusOr<std::unique_ptr<Target>> OpenTarget(const Options& options,
                                                   const Workload& workload) {
  const Connection connection{.endpoints = EndpointsOf(options),
                              .slots = options.concurrency,
                              .timeout = FromSeconds(options.timeout_seconds),
                              .security = options.security,
                              .signing = SigningOf(options)};
  Access access{.workload = workload, .table = options.table, .eventual = options.eventual};
  if (access.table.empty() && workload.Has(Kind::kIndexedUpdate)) access.table = "bench_indexed";
  if (access.table.empty()) access.table = workload.Has(Kind::kScan) ? "bench_ordered" : "bench";

  if (options.target == "grpc") return OpenRoundelUnary(connection, access);
  if (options.target == "stream") return OpenRoundelStream(connection, access);
  if (options.target == "http") return OpenHttp(connection, access);
  if (options.target == "etcd") return OpenEtcd(connection, access);
  return Invalid("--target must be grpc, stream, http or etcd, not '{}'", options.target);
}

void ShowProgress(const Options& options, std::string_view text) {
  if (!options.quiet) fmt::print(stderr, "{}", text);
}

Tally ApplyLoad(const Options& options, Target& target, Generator& generator, double seconds,
                uint64_t operations) {
  Pace pace{.slots = options.concurrency,
            .rate = options.rate,
            .duration = FromSeconds(seconds),
            .grace = FromSeconds(options.timeout_seconds)};
  if (operations > 0) pace.max_operations = operations;
  Duration since_start{};
  return Drive(target, generator, pace, options.eventual, [&](const Tally& recent) {
    since_start += recent.elapsed;
    ShowProgress(options, ProgressLine(since_start, recent));
  });
}

absl::StatusOr<Tally> Measure(const Options& options, Target& target, Generator& generator) {
  if (!options.subscribe) {
    return ApplyLoad(options, target, generator, options.seconds, options.operations);
  }
  Subscriber subscriber(target, options.security);
  RETURN_IF_ERROR(subscriber.Start(EndpointsOf(options).front(), options.table));
  Tally tally = ApplyLoad(options, subscriber, generator, options.seconds, options.operations);
  RETURN_IF_ERROR(subscriber.Await(tally, FromSeconds(options.timeout_seconds)));
  return tally;
}

absl::Status Verdict(const Tally& tally) {
  if (tally.errors.empty()) return absl::OkStatus();
  const auto& [name, error] = *tally.errors.begin();
  return absl::AbortedError(fmt::format("{} operations failed, {} of them with {}: {}",
                                        tally.Failed(), error.count, name, error.first_message));
}

}  // namespace

absl::Status Run(const Options& options) {
  RETURN_IF_ERROR(CheckOptions(options));
  ASSIGN_OR_RETURN(const Workload workload, Workload::Find(options.workload, options.distribution));
  ASSIGN_OR_RETURN(const std::unique_ptr<Target> target, OpenTarget(options, workload));
  Generator generator(workload, options.keys, options.value_bytes, options.seed);

  if (workload.Reads() && !options.skip_preload) {
    ShowProgress(options, fmt::format("Preloading {} items\n", options.keys));
    const auto show = [&](uint64_t done) { ShowProgress(options, fmt::format("{:>17}\n", done)); };
    RETURN_IF_ERROR(Preload(*target, generator, options.concurrency,
                            FromSeconds(options.timeout_seconds), show));
  }
  if (options.warmup_seconds > 0) {
    ShowProgress(options, "Warming up\n");
    const absl::Status status =
        Verdict(ApplyLoad(options, *target, generator, options.warmup_seconds, 0));
    if (!status.ok()) return WithContext(status, "warming up");
  }

  ShowProgress(options, "Measuring\n");
  ASSIGN_OR_RETURN(const Tally tally, Measure(options, *target, generator));
  fmt::print("{}", (options.json ? JsonReport : TableReport)(options, workload, tally));
  return Verdict(tally);
}

}  // namespace roundel::bench
