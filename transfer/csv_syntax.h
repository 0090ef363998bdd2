// Rows and cells, as RFC 4180 has them but with any delimiter and line end.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/input_file.h"

namespace roundel::transfer {

// As many as a spreadsheet has.
inline constexpr size_t kMaxColumns = 16384;
inline constexpr std::string_view kDelimiters = ",;\t|";

struct Cell {
  std::string text;
  bool quoted = false;
};

struct Row {
  uint64_t line = 0;
  std::vector<Cell> cells;
};

// The next row that is not blank, or nothing at the end. After an error there is no telling where
// the next row begins; it is OutOfRange if the row is past a limit.
absl::StatusOr<std::optional<Row>> ReadRow(InputFile& file, char delimiter);

// Whether a row says what the header says, in any letter case. In a single column that may be
// chance, so it does not count.
bool EchoesHeader(const std::vector<Cell>& row, const std::vector<Cell>& header);

// If the cell is to be `quoted`, or needs quotes under any delimiter.
bool GetsQuotes(const Cell& cell);
void AppendCell(std::string& out, const Cell& cell);

// Without spaces at its ends, be they no-break ones.
std::string_view Trimmed(std::string_view text);

// Puts an apostrophe before text that a spreadsheet might run as a formula, and before any that
// Unguarded would take for such a result.
std::string Guarded(std::string_view text);
std::string_view Unguarded(std::string_view text);

}  // namespace roundel::transfer
