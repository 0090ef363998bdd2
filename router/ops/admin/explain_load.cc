#include "router/ops/admin/explain_load.h"

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace roundel::router {
namespace {

// The least part of the demand that is worth a remark.
constexpr double kNotableShare = 0.25;
// Below this many units, shares say little.
constexpr double kNotableDemand = 20;

std::string AsPercent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string WhyThrottled(const v1::TableLoad& table, const v1::FlowLoad& flow,
                         std::string_view kind) {
  std::string text = fmt::format("{} {}{} throttled in the last minute", flow.throttled_requests(),
                                 kind, flow.throttled_requests() == 1 ? " was" : "s were");
  if (flow.limit() == 0) return text + ", under a limit that has since been lifted.";
  if (table.provisioned()) {
    text += fmt::format(
        ": demand passed the provisioned rate, now {} a second, and the burst "
        "reserve ran out.",
        flow.limit());
  } else {
    text += fmt::format(": demand passed the on-demand ceiling, now {} a second.", flow.limit());
  }
  if (!table.index_name().empty() && kind == "write") {
    text += " While an index is short of capacity, writes to its table are throttled too.";
  }
  return text;
}

void Explain(const v1::TableLoad& table, std::string_view kind, const wire::Settings& settings,
             v1::FlowLoad& flow) {
  if (flow.throttled_requests() > 0) {
    flow.add_findings(WhyThrottled(table, flow, kind));
  } else if (table.provisioned() && flow.limit() > 0 &&
             flow.units_per_second() > static_cast<double>(flow.limit())) {
    flow.add_findings(fmt::format("Consumption is above the provisioned {} rate. {}", kind,
                                  settings.no_throttle()
                                      ? "This cluster never throttles; another would."
                                      : "Throttling begins when the burst reserve runs out."));
  }
  if (flow.units() + static_cast<double>(flow.throttled_requests()) < kNotableDemand) return;

  if (!flow.hot_keys().empty() && flow.hot_keys(0).share() >= kNotableShare) {
    flow.add_findings(fmt::format("One partition key makes {} of the {} demand.",
                                  AsPercent(flow.hot_keys(0).share()), kind));
  }
  if (flow.scan_share() >= kNotableShare) {
    flow.add_findings(fmt::format(
        "Scans take {} of the read units. They pay for all that they pass over, filtered or not.",
        AsPercent(flow.scan_share())));
  }
  if (flow.rounding_share() >= kNotableShare) {
    flow.add_findings(fmt::format(
        "{} of the {} units pay for rounding sizes up to a whole unit. {}",
        AsPercent(flow.rounding_share()), kind,
        kind == "read"
            ? "A Query rounds once for all its items; GetItem and BatchGetItem round each."
            : "Fewer, fuller items would cost less."));
  }
}

}  // namespace

void ExplainLoad(const wire::Settings& settings, const wire::Table& entry, v1::TableLoad& table) {
  Explain(table, "read", settings, *table.mutable_read());
  Explain(table, "write", settings, *table.mutable_write());
  for (const wire::ScalingTarget& target : entry.scaling_targets()) {
    if (!table.provisioned() || target.index_name() != table.index_name()) continue;
    const bool reads = target.kind() == wire::ScalingTarget::READ;
    v1::FlowLoad& flow = reads ? *table.mutable_read() : *table.mutable_write();
    if (flow.throttled_requests() == 0 || flow.limit() < target.max_units()) continue;
    flow.add_findings(fmt::format("Auto scaling may raise the {} rate no higher than {}.",
                                  reads ? "read" : "write", target.max_units()));
  }
}

}  // namespace roundel::router
