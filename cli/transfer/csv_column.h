// What a column of CSV holds, and how its cells stand for values.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "item/key.h"

namespace roundel::cli::transfer {

enum class ColumnType { kString, kNumber, kBinary, kBool, kJson };

// "S", "N", "B", "BOOL" or "JSON".
std::string_view NameOf(ColumnType type);
// kJson for the types that have no column of their own.
ColumnType ColumnTypeOf(item::Type type);

// NAME or NAME:TYPE.
struct Heading {
  static Heading Parse(std::string_view text);

  std::string name;
  std::optional<ColumnType> type;
};

// The key attribute of this name, or else one whose name differs only in letter case, or null.
const item::KeyAttribute* FindKey(std::span<const item::KeyAttribute> keys, std::string_view name);

struct CellFormat {
  // `cell` is UTF-8.
  absl::StatusOr<item::Value> Parse(std::string_view cell) const;

  ColumnType type = ColumnType::kString;
  char decimal_mark = '.';
};

// What is known of a column before its cells are seen.
struct ColumnHints {
  std::optional<ColumnType> type;
  std::optional<char> decimal_mark;
  char delimiter = ',';
};

// Finds a column's format from all of its cells, so that one 007 keeps every id in it text.
class ColumnSurvey {
 public:
  explicit ColumnSurvey(ColumnHints hints) : hints_(hints) {}

  void See(std::string_view cell, uint64_t line);
  // Fails if the cells are numbers that could be read in more than one way.
  absl::StatusOr<CellFormat> Conclude(std::string_view name) const;
  // Names the cell that made text of a column that is mostly numbers.
  std::optional<std::string> Remark(std::string_view name) const;

 private:
  // How the cells read with one decimal mark.
  struct Reading {
    bool fits = true;
    bool has_groups = false;
    // A cell has both kinds of mark, as 1,234.5 does.
    bool proven = false;
  };

  // Nothing if it is not clear.
  std::optional<char> EvidentDecimalMark() const;

  ColumnHints hints_;
  uint64_t cells_ = 0;
  uint64_t numerals_ = 0;
  bool all_booleans_ = true;
  Reading with_point_;
  Reading with_comma_;
  // The first number with a point or a comma in it.
  std::string example_;
  uint64_t example_line_ = 0;
  // The cell with which they ceased to be all numbers.
  std::string misfit_;
  uint64_t misfit_line_ = 0;
};

}  // namespace roundel::cli::transfer
