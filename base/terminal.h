// Results go to standard output, and everything else to standard error.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>
#include <vector>

namespace roundel {

// Writes a line of results at once.
void PrintLine(std::string_view line);
// Writes results in aligned columns.
void PrintColumns(const std::vector<std::vector<std::string>>& rows);
// Writes "roundel: " and the text to standard error, as one line whatever the text holds.
void PrintNote(std::string_view text);
// Keeps `text` on the last line of standard error, which must be a terminal, below whatever is
// printed later. Empty text takes the line away.
void ShowStatusLine(std::string_view text);

// An error if some of the results could not be written.
absl::Status OutputStatus();

}  // namespace roundel
