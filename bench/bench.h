// The load generator behind `roundel bench`. docs/benchmark.md describes its method and output.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <vector>

#include "client/security.h"

namespace roundel::bench {

// Each field is a flag. Run checks the values.
struct Options {
  // --endpoint HOST:PORT[,HOST:PORT...]: where the requests go, in turn. Empty means the
  // target's door of `roundel dev`.
  std::vector<std::string> endpoints;
  // --target: grpc (unary calls), stream (one pipelining stream per endpoint), http (DynamoDB's
  // protocol) or etcd.
  std::string target = "grpc";
  // --ca, and --key-file or --access-key and --secret-key.
  client::Security security;
  // --region: of the signatures of the target http.
  std::string region = "us-east-1";
  // --table: created on demand if it is missing. Its hash key is the string `pk`.
  // Empty means `bench`, or `bench_ordered` for scans, which need the numeric range key `sk`,
  // or `bench_indexed` for the workload indexed, which needs a global index.
  std::string table;

  // --workload: a, b, c, d, e or f (YCSB), put, get, query, reverse, counter, indexed or transact.
  std::string workload = "a";
  // --distribution: uniform, zipfian or latest. Empty means the workload's own.
  std::string distribution;
  // --keys: how many items the workload chooses among; 1 makes a hot key.
  uint64_t keys = 10'000;
  // --value-bytes: the default leaves room for the key and names within one capacity unit.
  uint32_t value_bytes = 1'000;
  // --eventual: make eventually consistent reads instead of strong ones.
  bool eventual = false;
  // --no-preload: the items are there from an earlier run, so do not write them first.
  bool skip_preload = false;
  // --seed: of the choice of operations, keys and values.
  uint64_t seed = 1;

  // --concurrency: the most requests in flight.
  uint32_t concurrency = 64;
  // --rate: operations a second, on a fixed schedule. Zero means a closed loop.
  double rate = 0;
  // --seconds: how long to measure.
  double seconds = 10;
  // --operations: stop after this many, if that comes before --seconds. Zero means no such limit.
  uint64_t operations = 0;
  // --warmup: seconds of load before measuring begins.
  double warmup_seconds = 0;
  // --timeout: seconds after which a request fails.
  double timeout_seconds = 10;

  // --subscribe: also time each put from its sending until a subscriber sees it. The table must
  // have a stream with new images.
  bool subscribe = false;

  // --json: print the report as one JSON object instead of a table. Among its fields are `seconds`,
  // `succeeded`, `throttled`, `failed`, `throughput` (successes a second), `read_units`,
  // `write_units`, `latency_ms` (`p50`, `p99`, ...) and `errors` (counts by name).
  bool json = false;
  // --quiet: print no progress.
  bool quiet = false;
};

// Prepares the table, applies the load, and prints progress to standard error and the report to
// standard output. Returns an error if it could not start or, after printing the report, if any
// request failed. A throttled request is counted apart and is not a failure.
absl::Status Run(const Options& options);

}  // namespace roundel::bench
