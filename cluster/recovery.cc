#include "cluster/recovery.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/time_text.h"
#include "cluster/table.h"

namespace roundel::cluster {

Window WindowOf(const wire::Table& entry, Stamp now) {
  const std::chrono::seconds period(entry.recovery().period_seconds());
  const Stamp earliest = std::max(entry.recovery().earliest(), now - (period / 1us));
  const Stamp end = entry.has_backup() ? entry.created_unix_millis() * 1000 : now;
  return {earliest, std::max(earliest, end)};
}

std::string NameWhenDeleted(const wire::Table& entry) {
  if (entry.has_backup()) return entry.name();
  return BackupName(entry.name(), entry.created_unix_millis(), {entry.id()});
}

std::string StampToText(Stamp stamp) {
  return TimeToText(absl::FromUnixMicros(stamp), Precision::kMicros);
}

std::string NoRecoveryMessage(const wire::Table& entry) {
  return fmt::format("Point in time recovery is {} for table '{}'",
                     HasRecovery(entry) ? "still being enabled" : "not enabled", entry.name());
}

std::string OutsideWindowMessage(const wire::Table& entry, Window window, Stamp time) {
  const std::string subject = entry.has_backup()
                                  ? "the deleted table " + entry.backup().source().name()
                                  : "table " + entry.name();
  return fmt::format("The time {} is outside the recovery window of {}, which is from {} to {}",
                     StampToText(time), subject, StampToText(window.earliest),
                     StampToText(window.latest));
}

}  // namespace roundel::cluster
