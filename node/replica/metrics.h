#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <cstdint>
#include <map>
#include <string>

namespace roundel::node {

// A node's series for replication and storage. Any thread may use them.
struct Metrics {
  Metrics(prometheus::Registry& registry, std::string address);

  void SetStoreGauges(const std::map<std::string, uint64_t>& statistics) const;

  prometheus::Registry& registry;
  const std::string node;
  prometheus::Counter& elections;
  prometheus::Counter& failovers;
  prometheus::Counter& snapshots_sent;
  prometheus::Counter& snapshots_installed;
  prometheus::Counter& snapshot_sent_bytes;
  prometheus::Counter& scrub_mismatches;
  prometheus::Counter& splits;
  prometheus::Counter& bulk_slices;
  prometheus::Counter& prefetches;
  prometheus::Counter& expiry_checks;
  prometheus::Counter& vector_rows_scanned;
  prometheus::Histogram& sync_seconds;
  prometheus::Gauge& leaders;
  prometheus::Gauge& quiet_replicas;
  prometheus::Gauge& lag_entries;
  prometheus::Gauge& outbox_bytes;
  prometheus::Gauge& disk_nearly_full;
  prometheus::Gauge& encryption_keys;
  prometheus::Gauge& unencrypted_bytes;
  prometheus::Gauge& moves;
  prometheus::Gauge& partitions;
  prometheus::Gauge& halted_replicas;
  prometheus::Gauge& cluster_level;
  prometheus::Gauge& clock_skew_seconds;
  prometheus::Gauge& slow;
  prometheus::Gauge& vector_cache_bytes;
  prometheus::Gauge& vectors_unlinked;
  prometheus::Gauge& vector_memory_short;
  prometheus::Gauge& queued_bytes;
};

}  // namespace roundel::node
