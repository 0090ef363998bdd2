// The flags of `roundel table create` and `update` for auto scaling and Contributor Insights, and
// how `roundel table describe` shows those.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "client/client.h"

namespace roundel::cli {

struct ScalingFlags {
  bool any() const { return !scalings.empty() || insights; }
  void Declare(Command& command);
  // Call it after the table's other changes, with the table as they have left it.
  absl::Status Apply(client::Client& client, const v1::TableDescription& table) const;

  // Each flag's changes. A policy's target_percent is zero if the flag gives none.
  std::vector<std::vector<v1::ScalingChange>> scalings;
  std::optional<v1::InsightsMode> insights;
};

// Both are of the table itself if `index` is empty. The first adds rows of a name and a value, and
// the second gives members of a JSON object.
void AddScalingRows(const v1::TableDescription& table, const std::string& index,
                    std::vector<std::vector<std::string>>& rows);
std::string ScalingMembers(const v1::TableDescription& table, const std::string& index);

}  // namespace roundel::cli
