#include "node/history_gauges.h"

namespace roundel::node {

HistoryGauges::HistoryGauges(const Metrics& metrics)
    : node_(metrics.node),
      windows_(prometheus::BuildGauge()
                   .Name("roundel_recovery_window_seconds")
                   .Help("How long a stretch of the table's past can be restored.")
                   .Register(metrics.registry)),
      bytes_(prometheus::BuildGauge()
                 .Name("roundel_recovery_bytes")
                 .Help("The table's history, in the partitions that the node leads.")
                 .Register(metrics.registry)) {}

void HistoryGauges::Set(const cluster::Catalog& catalog, const std::map<TableId, uint64_t>& bytes,
                        WallTime now) {
  std::map<std::string, Series> outdated = std::exchange(series_, {});
  for (const cluster::Table* table : catalog.recovery_tables()) {
    if (cluster::IsOpeningWindow(table->entry)) continue;
    const std::string& name = table->entry.name();
    outdated.erase(name);
    const prometheus::Labels labels{{"node", node_}, {"table", name}};
    const Series& series = series_[name] = {&windows_.Add(labels), &bytes_.Add(labels)};
    const cluster::Window window = cluster::WindowOf(table->entry, UnixMicros(now));
    series.window->Set(Seconds(std::chrono::microseconds(window.latest - window.earliest)));
    const auto held = bytes.find(table->history());
    series.bytes->Set(held != bytes.end() ? static_cast<double>(held->second) : 0);
  }
  for (const auto& [name, series] : outdated) {
    windows_.Remove(series.window);
    bytes_.Remove(series.bytes);
  }
}

}  // namespace roundel::node
