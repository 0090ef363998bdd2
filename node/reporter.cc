#include "node/reporter.h"

#include <algorithm>

namespace roundel::node {
namespace {

constexpr Duration kIdleInterval = 1s;
constexpr Duration kReportTimeout = 2s;

}  // namespace

Reporter::Reporter(const wire::Member& self, const ReplicaLoops& loops, cluster::Proxy& proxy,
                   capacity::Meter& meter)
    : self_(self), loops_(loops), proxy_(proxy), meter_(meter) {
  tasks_.Spawn(ReportUsage());
}

void Reporter::OnCatalog() {
  progress_pause_ = 1ms;
  if (!reporting_progress_ && AnyTableChanging()) tasks_.Spawn(ReportProgress());
}

Task<> Reporter::ReportUsage() {
  Loop& loop = loops_.main_loop();
  for (;; co_await Sleep(loop, capacity::kReportInterval)) {
    const Instant now = loop.Now();
    const wire::UsageReport usage = meter_.Report(now);
    if (usage.tables().empty() && now < idle_until_) continue;
    wire::Request request = NewReport();
    *request.mutable_node_report()->mutable_usage() = usage;
    // If this report is lost, the partitions soon make others.
    const std::vector<cluster::Loads> taken = co_await loops_.Ask(&ReplicaLoop::TakeLoads);
    for (const cluster::Loads& loads : taken) {
      for (const auto& [id, load] : loads) *request.mutable_node_report()->add_loads() = load;
    }
    const auto reply = co_await proxy_.CallCatalog(std::move(request), now + kReportTimeout);
    if (!reply.ok() || !reply->has_grants()) continue;
    meter_.Settle(*proxy_.catalog(), usage, now, reply->grants(), loop.Now());
    idle_until_ = now + kIdleInterval;
  }
}

// Eager at first, because somebody is waiting for the change to finish.
Task<> Reporter::ReportProgress() {
  Loop& loop = loops_.main_loop();
  reporting_progress_ = true;
  while (AnyTableChanging()) {
    co_await Sleep(loop, progress_pause_);
    progress_pause_ = std::min(progress_pause_ * 2, capacity::kReportInterval);
    const auto described = co_await loops_.Ask(&ReplicaLoop::DescribeReplicas);
    wire::Request request = NewReport();
    for (const auto& replicas : described) {
      for (const wire::NodeDescription::Replica& replica : replicas) {
        if (replica.leader()) *request.mutable_node_report()->add_leaders() = replica;
      }
    }
    // The next report makes up for one that is lost.
    (co_await proxy_.CallCatalog(std::move(request), loop.Now() + kReportTimeout)).IgnoreError();
  }
  reporting_progress_ = false;
}

wire::Request Reporter::NewReport() const {
  wire::Request request;
  *request.mutable_node_report()->mutable_member() = self_;
  Duration lateness{};
  for (size_t i = 0; i < loops_.size(); ++i) lateness = std::max(lateness, loops_[i].lateness());
  request.mutable_node_report()->set_lateness_micros(lateness / 1us);
  return request;
}

bool Reporter::AnyTableChanging() const { return !proxy_.catalog()->changing_tables().empty(); }

}  // namespace roundel::node
