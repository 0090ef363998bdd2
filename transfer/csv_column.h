// What a column of CSV holds, and how its cells stand for values.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "item/key.h"

namespace roundel::transfer {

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
  // Fails if the cells are numbers that could be read in more than one way, or if a stray cell
  // stands among numbers or booleans.
  absl::StatusOr<CellFormat> Conclude(std::string_view name) const;
  bool empty() const { return cells_ == 0; }
  // The error for a column of text, if its first cell that is no `expected` should have been.
  absl::Status StrayError(std::string_view name, ColumnType expected) const;

 private:
  // How the cells read with one decimal mark.
  struct Reading {
    bool fits = true;
    bool has_groups = false;
    // A cell has both kinds of mark, as 1,234.5 does.
    bool proven = false;
  };

  struct Sighting {
    void Keep(std::string_view cell, uint64_t its_line);

    std::string text;
    uint64_t line = 0;
  };

  // The type that a column of text would have but for its stray cells, if any.
  std::optional<ColumnType> TypeButForStrays() const;
  // Nothing if it is not clear.
  std::optional<char> EvidentDecimalMark() const;

  ColumnHints hints_;
  uint64_t cells_ = 0;
  uint64_t numerals_ = 0;
  uint64_t booleans_ = 0;
  // Cells that are neither, nor stand for a number or for the lack of one.
  uint64_t words_ = 0;
  // Cells that are all digits and begin with a zero, as 007 does.
  uint64_t ids_ = 0;
  Reading with_point_;
  Reading with_comma_;
  // The first number with a point or a comma in it.
  Sighting example_;
  // The cells with which they ceased to be all numbers, and all booleans.
  Sighting not_number_;
  Sighting not_boolean_;
};

}  // namespace roundel::transfer
