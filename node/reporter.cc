#include "node/reporter.h"

#include <algorithm>

namespace roundel::node {
namespace {

constexpr Duration kBusyInterval = 100ms;
constexpr Duration kIdleInterval = 1s;
constexpr Duration kReportTimeout = 2s;

}  // namespace

Reporter::Reporter(wire::Member self, const Shards& shards, cluster::Client& client,
                   capacity::Meter& meter)
    : self_(std::move(self)), shards_(shards), client_(client), meter_(meter) {
  tasks_.Spawn(ReportUsage());
}

void Reporter::OnCatalog() {
  fence_pause_ = 1ms;
  if (!reporting_fences_ && AnyTableDeleting()) tasks_.Spawn(ReportFences());
}

Task<> Reporter::ReportUsage() {
  Loop& loop = shards_.home();
  for (Instant idle_until = loop.Now();; co_await Sleep(loop, kBusyInterval)) {
    const Instant now = loop.Now();
    const wire::UsageReport usage = meter_.Report(now);
    if (usage.tables().empty() && now < idle_until) continue;
    wire::Request request = NewReport();
    *request.mutable_node_report()->mutable_usage() = usage;
    const auto reply = co_await client_.CallCatalog(std::move(request), now + kReportTimeout);
    if (!reply.ok() || !reply->has_grants()) continue;
    meter_.Settle(*client_.catalog(), usage, now, reply->grants(), loop.Now());
    idle_until = now + kIdleInterval;
  }
}

// Eager at first, because somebody is waiting for the table to go.
Task<> Reporter::ReportFences() {
  Loop& loop = shards_.home();
  reporting_fences_ = true;
  while (AnyTableDeleting()) {
    co_await Sleep(loop, fence_pause_);
    fence_pause_ = std::min(fence_pause_ * 2, kBusyInterval);
    const std::vector<Shard::Survey> surveys = co_await shards_.Ask(&Shard::TakeSurvey);
    wire::Request request = NewReport();
    auto& fences = *request.mutable_node_report()->mutable_fences();
    for (const Shard::Survey& survey : surveys) {
      for (const wire::NodeDescription::Replica& replica : survey.replicas) {
        if (replica.fence() != 0) fences[replica.partition()] = replica.fence();
      }
    }
    // The next report makes up for one that is lost.
    (co_await client_.CallCatalog(std::move(request), loop.Now() + kReportTimeout)).IgnoreError();
  }
  reporting_fences_ = false;
}

wire::Request Reporter::NewReport() const {
  wire::Request request;
  *request.mutable_node_report()->mutable_member() = self_;
  return request;
}

bool Reporter::AnyTableDeleting() const {
  return std::ranges::any_of(client_.catalog()->tables(),
                             [](const auto& entry) { return entry.second->deleting(); });
}

}  // namespace roundel::node
