#include "base/status.h"

namespace roundel {

absl::Status WithContext(const absl::Status& status, std::string_view attempt) {
  if (status.ok()) return status;
  absl::Status wider(status.code(), fmt::format("{}: {}", attempt, MessageOf(status)));
  status.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& payload) { wider.SetPayload(type, payload); });
  return wider;
}

}  // namespace roundel
