#include "server/schedule_gauges.h"

#include <algorithm>
#include <utility>

namespace roundel::server {
namespace {

constexpr Duration kScheduleGaugeInterval = 1s;

}  // namespace

ScheduleGauges::ScheduleGauges(router::Router& router, prometheus::Registry& registry)
    : router_(router),
      ages_(
          prometheus::BuildGauge()
              .Name("roundel_backup_age_seconds")
              .Help("The age of a schedule's last good backup, or of the schedule if it has none.")
              .Register(registry)),
      intervals_(prometheus::BuildGauge()
                     .Name("roundel_backup_interval_seconds")
                     .Help("How often a schedule is to take a backup.")
                     .Register(registry)) {
  router_.loop().Post([this] { Publish(); });
}

void ScheduleGauges::Publish() {
  router_.loop().After(kScheduleGaugeInterval, [this] { Publish(); });
  const cluster::CatalogPtr catalog = router_.proxy().catalog();
  if (catalog == nullptr) return;
  std::map<std::string, Series> gone = std::exchange(series_, {});
  for (const wire::Job& job : catalog->cluster().jobs()) {
    if (!job.has_schedule()) continue;
    gone.erase(job.name());
    const prometheus::Labels labels{{"schedule", job.name()}};
    const Series& series = series_[job.name()] = {&ages_.Add(labels), &intervals_.Add(labels)};
    const int64_t since =
        job.last_backup().empty() ? job.created_unix_millis() : job.last_backup_unix_millis();
    series.age->Set(std::max(Seconds(router_.loop().WallClock() - FromUnixMillis(since)), 0.0));
    series.interval->Set(job.schedule().interval_seconds());
  }
  for (const auto& [name, series] : gone) {
    ages_.Remove(series.age);
    intervals_.Remove(series.interval);
  }
}

}  // namespace roundel::server
