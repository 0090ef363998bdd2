#include "node/replica/metrics.h"

namespace roundel::node {
namespace {

template <typename Builder, typename... Buckets>
auto& Series(Builder builder, prometheus::Registry& registry, const std::string& node,
             const std::string& name, const std::string& help, const Buckets&... buckets) {
  return builder.Name(name).Help(help).Register(registry).Add({{"node", node}}, buckets...);
}

}  // namespace

Metrics::Metrics(prometheus::Registry& registry, std::string address)
    : registry(registry),
      node(std::move(address)),
      elections(Series(prometheus::BuildCounter(), registry, node, "roundel_elections_total",
                       "Elections that the node's replicas have won.")),
      failovers(Series(prometheus::BuildCounter(), registry, node, "roundel_failovers_total",
                       "Elections won in place of a leader that was lost.")),
      snapshots_sent(Series(prometheus::BuildCounter(), registry, node,
                            "roundel_snapshots_sent_total",
                            "Snapshots sent to replicas that were behind the log.")),
      snapshots_installed(Series(prometheus::BuildCounter(), registry, node,
                                 "roundel_snapshots_installed_total",
                                 "Snapshots that the node's replicas have installed.")),
      snapshot_sent_bytes(Series(prometheus::BuildCounter(), registry, node,
                                 "roundel_snapshot_sent_bytes_total", "Rows sent in snapshots.")),
      scrub_mismatches(Series(prometheus::BuildCounter(), registry, node,
                              "roundel_scrub_mismatches_total",
                              "Replicas found to differ, in groups that the node led.")),
      splits(Series(prometheus::BuildCounter(), registry, node, "roundel_splits_total",
                    "Splits that the node has proposed, as a partition's leader.")),
      bulk_slices(Series(prometheus::BuildCounter(), registry, node, "roundel_bulk_slices_total",
                         "Slices of long reads and writes that have run on a bulk loop.")),
      prefetches(Series(prometheus::BuildCounter(), registry, node, "roundel_prefetches_total",
                        "Reads of a slow disk that were made ahead of their requests.")),
      expiry_checks(Series(prometheus::BuildCounter(), registry, node,
                           "roundel_expiry_checks_total",
                           "Times that a leader has looked at a table for expired items.")),
      vector_rows_scanned(
          Series(prometheus::BuildCounter(), registry, node, "roundel_vector_rows_scanned_total",
                 "Vectors that searches have read from the store, and not memory.")),
      sync_seconds(Series(
          prometheus::BuildHistogram(), registry, node, "roundel_sync_seconds",
          "Time from writing the log to knowing that it is on disk.",
          prometheus::Histogram::BucketBoundaries{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                                  0.01, 0.025, 0.05, 0.1, 0.25, 1, 5})),
      leaders(Series(prometheus::BuildGauge(), registry, node, "roundel_leaders",
                     "Groups that the node leads.")),
      quiet_replicas(Series(
          prometheus::BuildGauge(), registry, node, "roundel_quiet_replicas",
          "Replicas that have stopped their timers, since their group is or has been idle.")),
      lag_entries(Series(prometheus::BuildGauge(), registry, node, "roundel_replica_lag_entries",
                         "How far the slowest follower of any group that the node leads is behind "
                         "the commit index.")),
      outbox_bytes(Series(prometheus::BuildGauge(), registry, node, "roundel_index_backlog_bytes",
                          "Changes that the node has yet to deliver to global indexes.")),
      disk_nearly_full(Series(prometheus::BuildGauge(), registry, node, "roundel_disk_nearly_full",
                              "1 while the node has too little space for its data to grow.")),
      encryption_keys(Series(prometheus::BuildGauge(), registry, node, "roundel_encryption_keys",
                             "Keys that open the node's folder, or 0 if it does not encrypt.")),
      unencrypted_bytes(Series(prometheus::BuildGauge(), registry, node,
                               "roundel_unencrypted_bytes",
                               "Files from before the node had a key that it has yet to rewrite.")),
      moves(Series(prometheus::BuildGauge(), registry, node, "roundel_replica_moves",
                   "Moves under way in the cluster, if the node leads the catalog.")),
      partitions(Series(prometheus::BuildGauge(), registry, node, "roundel_partitions",
                        "The cluster's partitions, as the node has last heard.")),
      halted_replicas(
          Series(prometheus::BuildGauge(), registry, node, "roundel_halted_replicas",
                 "Replicas that the node keeps, but that take no part in their groups.")),
      cluster_level(Series(prometheus::BuildGauge(), registry, node, "roundel_cluster_level",
                           "The cluster's level, as the node has last heard.")),
      clock_skew_seconds(Series(prometheus::BuildGauge(), registry, node,
                                "roundel_clock_skew_seconds",
                                "How far the node's clock is ahead of the median of all nodes'.")),
      slow(Series(prometheus::BuildGauge(), registry, node, "roundel_node_slow",
                  "1 while the node is so slow that others lead in its place.")),
      vector_cache_bytes(
          Series(prometheus::BuildGauge(), registry, node, "roundel_vector_cache_bytes",
                 "Memory of the vectors and graphs of the partitions that it leads.")),
      vectors_unlinked(Series(prometheus::BuildGauge(), registry, node, "roundel_vectors_unlinked",
                              "Vectors in memory that are not yet in their graph.")),
      vector_memory_short(Series(prometheus::BuildGauge(), registry, node,
                                 "roundel_vector_memory_short",
                                 "1 while some vector index does not fit the node's memory.")),
      queued_bytes(Series(prometheus::BuildGauge(), registry, node, "roundel_node_queued_bytes",
                          "Memory of the node's uncommitted writes and of its long requests.")) {}

void Metrics::SetStoreGauges(const std::map<std::string, uint64_t>& statistics) const {
  for (const auto& [name, value] : statistics) {
    Series(prometheus::BuildGauge(), registry, node, "roundel_rocksdb_" + name,
           "A property of the node's RocksDB.")
        .Set(static_cast<double>(value));
  }
}

}  // namespace roundel::node
