#include "server/trigger_gauges.h"

#include <utility>

#include "base/status.h"

namespace roundel::server {
namespace {

// Each time, every router reads a record's time from each shard of each trigger.
constexpr Duration kTriggerGaugeInterval = 10s;

prometheus::Family<prometheus::Gauge>* TriggerFamily(prometheus::Registry& registry,
                                                     const char* name, const char* help) {
  return &prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

}  // namespace

TriggerGauges::TriggerGauges(router::Router& router, prometheus::Registry& registry)
    : router_(router),
      families_{TriggerFamily(registry, "roundel_trigger_lag_seconds",
                              "The age of the oldest record that a trigger has yet to handle."),
                TriggerFamily(registry, "roundel_trigger_copies",
                              "The copies of a trigger that are running."),
                TriggerFamily(registry, "roundel_trigger_records_given_up",
                              "The records that a trigger has given up, in all."),
                TriggerFamily(registry, "roundel_trigger_gaps",
                              "How often records were trimmed before a trigger had read them.")} {
  router_.loop().Post([this] { tasks_.Spawn(Watch()); });
}

Task<> TriggerGauges::Watch() {
  Loop& loop = router_.loop();
  for (Instant due = loop.Now();; co_await Sleep(loop, 1s)) {
    if (router_.proxy().catalog() == nullptr) continue;
    const size_t listed = router_.proxy().catalog()->cluster().triggers().size();
    if (listed == series_.size() && (listed == 0 || loop.Now() < due)) continue;
    const absl::StatusOr<std::vector<v1::TriggerDescription>> triggers = co_await ListAll();
    if (triggers.ok()) Publish(*triggers);
    due = loop.Now() + kTriggerGaugeInterval;
  }
}

router::Answer<std::vector<v1::TriggerDescription>> TriggerGauges::ListAll() {
  std::vector<v1::TriggerDescription> triggers;
  v1::ListTriggersRequest request;
  do {
    CO_ASSIGN_OR_RETURN(const v1::ListTriggersResponse page,
                        co_await router_.Execute(router::Caller::Unrestricted(), request));
    triggers.insert(triggers.end(), page.triggers().begin(), page.triggers().end());
    request.set_exclusive_start_trigger_id(page.last_evaluated_trigger_id());
  } while (request.exclusive_start_trigger_id() != 0);
  co_return triggers;
}

void TriggerGauges::Publish(const std::vector<v1::TriggerDescription>& triggers) {
  auto gone = std::exchange(series_, {});
  for (const v1::TriggerDescription& each : triggers) {
    const prometheus::Labels labels{{"table", each.trigger().stream().table_name()},
                                    {"trigger", each.trigger().name()}};
    gone.erase(labels);
    auto& gauges = series_[labels];
    for (size_t i = 0; i < gauges.size(); ++i) gauges[i] = &families_[i]->Add(labels);
    const auto [lag, copies, given_up, gaps] = gauges;
    if (each.has_lag_millis()) lag->Set(Seconds(std::chrono::milliseconds(each.lag_millis())));
    copies->Set(each.copies_size());
    given_up->Set(static_cast<double>(each.records_given_up()));
    gaps->Set(static_cast<double>(each.gaps()));
  }
  for (const auto& [labels, gauges] : gone) {
    for (size_t i = 0; i < gauges.size(); ++i) families_[i]->Remove(gauges[i]);
  }
}

}  // namespace roundel::server
