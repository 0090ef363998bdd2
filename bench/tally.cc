#include "bench/tally.h"

namespace roundel::bench {

void Tally::CountError(const std::string& name, const std::string& message, uint64_t count) {
  Error& error = errors[name];
  if (error.count == 0) error.first_message = message;
  error.count += count;
}

void Tally::Merge(const Tally& later) {
  elapsed += later.elapsed;
  for (size_t kind = 0; kind < latency_by_kind.size(); ++kind) {
    latency_by_kind[kind].Merge(later.latency_by_kind[kind]);
  }
  throttled += later.throttled;
  for (const auto& [name, error] : later.errors) CountError(name, error.first_message, error.count);
  unsent += later.unsent;
  read_units += later.read_units;
  write_units += later.write_units;
}

Histogram Tally::Latency() const {
  Histogram all;
  for (const Histogram& one : latency_by_kind) all.Merge(one);
  return all;
}

double Tally::Throughput() const {
  return static_cast<double>(Latency().count()) / Seconds(elapsed);
}

uint64_t Tally::Failed() const {
  uint64_t failed = 0;
  for (const auto& [name, error] : errors) failed += error.count;
  return failed;
}

}  // namespace roundel::bench
