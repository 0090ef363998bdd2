#include "transfer/csv_column.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/status.h"
#include "item/messages.h"
#include "router/grpc/translate.h"
#include "transfer/csv_syntax.h"
#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

// In the order of ColumnType.
constexpr auto kTypeNames = std::to_array<std::string_view>({"S", "N", "B", "BOOL", "JSON"});

bool SameButForCase(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

std::optional<bool> ToBoolean(std::string_view text) {
  if (SameButForCase(text, "true")) return true;
  return SameButForCase(text, "false") ? std::optional(false) : std::nullopt;
}

struct Numeral {
  // As item::Number::Parse takes it.
  std::string plain;
  bool has_groups = false;
  bool has_fraction = false;
};

// Reads a number as a spreadsheet shows one, such as -1,234.5 or 1.5E-07. Ids such as 007, +4420
// and 12E3 are none.
std::optional<Numeral> ToNumeral(std::string_view text, char decimal_mark) {
  Numeral numeral;
  const auto take = [&](std::string_view start, std::string_view plain) {
    if (!text.starts_with(start)) return false;
    text.remove_prefix(start.size());
    numeral.plain += plain;
    return true;
  };
  const auto take_digits = [&] {
    const std::string_view digits(text.begin(),
                                  std::ranges::find_if_not(text, absl::ascii_isdigit));
    take(digits, digits);
    return digits.size();
  };
  const auto take_group_mark = [&] {
    return take(decimal_mark == '.' ? "," : ".", "") || take("\u00a0", "") || take("\u202f", "");
  };

  if (!take("-", "-")) take("\u2212", "-");
  if (!take("0", "0")) {
    const size_t first_group = take_digits();
    if (first_group == 0) return std::nullopt;
    while (first_group <= 3 && take_group_mark()) {
      if (take_digits() != 3) return std::nullopt;
      numeral.has_groups = true;
    }
  }
  numeral.has_fraction = take({&decimal_mark, 1}, ".");
  if (numeral.has_fraction && take_digits() == 0) return std::nullopt;
  for (const std::string_view exponent : {"E+", "E-", "e+", "e-"}) take(exponent, exponent);
  if (numeral.plain.ends_with('+') || numeral.plain.ends_with('-')) take_digits();
  if (!text.empty() || !item::Number::Parse(numeral.plain).ok()) return std::nullopt;
  return numeral;
}

// What people and programs write where a number is missing, such as n/a, - or #DIV/0!, and numbers
// with signs around them, such as $5, 5% or (5). However many there are, they are no sign of text.
bool StandsForNumber(std::string_view cell) {
  static constexpr auto kBlanks = std::to_array<std::string_view>(
      {"n/a", "na", "n.a.", "nan", "null", "nil", "none", "\\N", "inf", "-inf", "infinity",
       "-infinity", "missing", "unknown", "tbd"});
  // Letters of other scripts are not ASCII, and neither are dashes and the signs of currencies.
  const auto beyond_ascii = std::ranges::count_if(cell, std::not_fn(absl::ascii_isascii));
  const bool has_digit = std::ranges::any_of(cell, absl::ascii_isdigit);
  const bool only_signs =
      has_digit ? beyond_ascii <= 6 : beyond_ascii == 0 || cell == "\u2013" || cell == "\u2014";
  return (only_signs && std::ranges::none_of(cell, absl::ascii_isalpha)) ||
         (cell.starts_with('#') && std::ranges::none_of(cell, absl::ascii_islower)) ||
         std::ranges::any_of(kBlanks, [cell](auto blank) { return SameButForCase(cell, blank); });
}

std::string QuotedForShell(std::string_view text) {
  return "'" + absl::StrReplaceAll(std::string(text), {{"'", R"('\'')"}}) + "'";
}

std::string ColumnFlag(std::string_view name, ColumnType type) {
  return "--column " + QuotedForShell(fmt::format("{}:{}", name, NameOf(type)));
}

absl::StatusOr<item::Value> ParseNumber(std::string_view text, char decimal_mark) {
  if (const auto numeral = ToNumeral(text, decimal_mark))
    return item::Number::Parse(numeral->plain);
  std::string plain(text);
  if (decimal_mark == ',' && plain.find('.') != std::string::npos) {
    return Invalid("'{}' is not a number with a decimal comma", item::Excerpt(text));
  }
  std::ranges::replace(plain, decimal_mark, '.');
  return item::Number::Parse(plain);
}

absl::StatusOr<item::Value> ParseJson(std::string_view text) {
  ASSIGN_OR_RETURN(v1::Item wrapped, ItemFromJson(fmt::format(R"({{"v":{}}})", text)));
  if (wrapped.attributes_size() != 1) return Invalid("malformed JSON: there is more than a value");
  return router::rpc::Take(wrapped.mutable_attributes()->begin()->second);
}

}  // namespace

std::string_view NameOf(ColumnType type) { return kTypeNames[static_cast<size_t>(type)]; }

ColumnType ColumnTypeOf(item::Type type) {
  const auto* name = std::ranges::find(kTypeNames, item::NameOf(type));
  return name == kTypeNames.end() ? ColumnType::kJson
                                  : static_cast<ColumnType>(name - kTypeNames.begin());
}

Heading Heading::Parse(std::string_view text) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    const auto* name = std::ranges::find(kTypeNames, Trimmed(text.substr(colon + 1)));
    if (name != kTypeNames.end()) {
      return {std::string(text.substr(0, colon)),
              static_cast<ColumnType>(name - kTypeNames.begin())};
    }
  }
  return {std::string(Trimmed(text)), std::nullopt};
}

const item::KeyAttribute* FindKey(std::span<const item::KeyAttribute> keys, std::string_view name) {
  auto found = std::ranges::find(keys, name, &item::KeyAttribute::name);
  if (found == keys.end()) {
    found = std::ranges::find_if(
        keys, [name](const auto& key) { return SameButForCase(key.name, name); });
  }
  return found == keys.end() ? nullptr : &*found;
}

absl::StatusOr<item::Value> CellFormat::Parse(std::string_view cell) const {
  const std::string_view text = Unguarded(cell);
  switch (type) {
    case ColumnType::kString:
      break;
    case ColumnType::kNumber:
      return ParseNumber(Trimmed(text), decimal_mark);
    case ColumnType::kBinary:
      if (item::Binary binary; absl::Base64Unescape({text.data(), text.size()}, &binary.bytes)) {
        return binary;
      }
      return Invalid("'{}' is not base64", item::Excerpt(text));
    case ColumnType::kBool:
      if (const std::optional<bool> truth = ToBoolean(Trimmed(text))) return *truth;
      return Invalid("'{}' is neither true nor false", item::Excerpt(text));
    case ColumnType::kJson:
      return ParseJson(text);
  }
  return std::string(text);
}

void ColumnSurvey::See(std::string_view cell, uint64_t line) {
  cell = Trimmed(cell);
  if (cell.empty() || hints_.type.value_or(ColumnType::kNumber) != ColumnType::kNumber) return;
  const std::optional<Numeral> with_point = ToNumeral(cell, '.');
  const std::optional<Numeral> with_comma = ToNumeral(cell, ',');
  // Among numbers it is a bad record, and says nothing of the others.
  if (hints_.type && !with_point && !with_comma) return;

  ++cells_;
  const bool boolean = ToBoolean(cell).has_value();
  if ((with_point && hints_.decimal_mark != ',') || (with_comma && hints_.decimal_mark != '.')) {
    ++numerals_;
  } else if (boolean) {
    ++booleans_;
  } else {
    if (!StandsForNumber(cell)) ++words_;
    if (cell.starts_with('0') && std::ranges::all_of(cell, absl::ascii_isdigit)) ++ids_;
  }
  if (!boolean) not_boolean_.Keep(cell, line);
  const auto note = [](Reading& reading, const std::optional<Numeral>& numeral) {
    reading.fits = reading.fits && numeral;
    reading.has_groups = reading.has_groups || (numeral && numeral->has_groups);
    reading.proven = reading.proven || (numeral && numeral->has_groups && numeral->has_fraction);
  };
  note(with_point_, with_point);
  note(with_comma_, with_comma);
  if ((!with_point_.fits || hints_.decimal_mark == ',') &&
      (!with_comma_.fits || hints_.decimal_mark == '.')) {
    not_number_.Keep(cell, line);
  }
  const auto has_marks = [](const std::optional<Numeral>& numeral) {
    return numeral && (numeral->has_groups || numeral->has_fraction);
  };
  if (has_marks(with_point) || has_marks(with_comma)) example_.Keep(cell, line);
}

void ColumnSurvey::Sighting::Keep(std::string_view cell, uint64_t its_line) {
  if (text.empty()) *this = {item::Excerpt(cell), its_line};
}

std::optional<ColumnType> ColumnSurvey::TypeButForStrays() const {
  // Whole numbers beside an 007, and beside nothing else, are ids too, such as postal codes.
  const bool ids = ids_ > 0 && ids_ + numerals_ == cells_ && example_.text.empty();
  if (!ids && numerals_ > 0 && numerals_ >= words_ + booleans_) return ColumnType::kNumber;
  if (booleans_ > 0 && booleans_ >= words_ + numerals_) return ColumnType::kBool;
  return std::nullopt;
}

std::optional<char> ColumnSurvey::EvidentDecimalMark() const {
  if (example_.text.empty()) return '.';
  if (with_point_.fits && with_point_.proven) return '.';
  if (with_comma_.fits && with_comma_.proven) return ',';
  // Where the decimal mark is a comma, spreadsheets do not put commas between cells.
  const bool comma_possible = with_comma_.fits && hints_.delimiter != ',';
  if (with_point_.fits && !with_point_.has_groups && !comma_possible) return '.';
  if (comma_possible && !with_comma_.has_groups && !with_point_.fits) return ',';
  return std::nullopt;
}

absl::StatusOr<CellFormat> ColumnSurvey::Conclude(std::string_view name) const {
  if (hints_.type.value_or(ColumnType::kNumber) != ColumnType::kNumber) {
    return CellFormat{*hints_.type};
  }
  if (!hints_.type) {
    if (empty()) return CellFormat{ColumnType::kString};
    if (booleans_ == cells_) return CellFormat{ColumnType::kBool};
    if (!not_number_.text.empty()) {
      if (const auto expected = TypeButForStrays()) return StrayError(name, *expected);
      return CellFormat{ColumnType::kString};
    }
  }
  if (const auto mark = hints_.decimal_mark ? hints_.decimal_mark : EvidentDecimalMark()) {
    return CellFormat{ColumnType::kNumber, *mark};
  }
  return Invalid(
      "line {}: '{}' in column '{}' can be read in more than one way; add --decimal point or "
      "--decimal comma{}",
      example_.line, example_.text, name,
      hints_.type ? "" : ", or for text " + ColumnFlag(name, ColumnType::kString));
}

absl::Status ColumnSurvey::StrayError(std::string_view name, ColumnType expected) const {
  const bool numbers = expected == ColumnType::kNumber;
  const Sighting& stray = numbers ? not_number_ : not_boolean_;
  return Invalid(
      "line {}: '{}' does not fit the {} in column '{}'; add --null {} to take such cells for "
      "empty, {} to leave out their rows, or {} for text",
      stray.line, stray.text, numbers ? "numbers" : "booleans", name, QuotedForShell(stray.text),
      ColumnFlag(name, expected), ColumnFlag(name, ColumnType::kString));
}

}  // namespace roundel::transfer
