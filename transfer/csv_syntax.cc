#include "transfer/csv_syntax.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "base/status.h"
#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

constexpr size_t kMaxRowBytes = kMaxJsonBytes;
constexpr auto kSpaces = std::to_array<std::string_view>({" ", "\t", "\u00a0"});
// Spreadsheets in East Asian locales also take the full-width signs.
constexpr auto kFormulaStarts = std::to_array<std::string_view>(
    {"=", "+", "-", "@", "\t", "\r", "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20"});

bool MayBeFormula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of("' "), text.size()));
  return std::ranges::any_of(kFormulaStarts,
                             [text](std::string_view start) { return text.starts_with(start); });
}

class RowReader {
 public:
  RowReader(InputFile& file, char delimiter) : file_(file), delimiter_(delimiter) {}

  absl::StatusOr<std::vector<Cell>> Read() {
    std::vector<Cell> cells;
    int end = EOF;
    do {
      if (cells.size() == kMaxColumns) {
        return absl::OutOfRangeError(fmt::format("a row has over {} cells", kMaxColumns));
      }
      ASSIGN_OR_RETURN(cells.emplace_back(), ReadCell());
      end = file_.Take();
    } while (end == delimiter_);
    if (end == '\r' && file_.PeekByte() == '\n') file_.Take();
    return cells;
  }

 private:
  bool AtEndOfCell() {
    const int c = file_.PeekByte();
    return c == delimiter_ || c == '\r' || c == '\n' || c == EOF;
  }

  absl::Status Keep(int c, Cell& cell) {
    cell.text += static_cast<char>(c);
    if (++bytes_ <= kMaxRowBytes) return absl::OkStatus();
    return absl::OutOfRangeError(fmt::format("a row takes over {} MB{}", kMaxRowBytes >> 20,
                                             cell.quoted ? "; is a quote not closed?" : ""));
  }

  absl::StatusOr<Cell> ReadCell() {
    Cell cell;
    while (file_.PeekByte() == ' ') RETURN_IF_ERROR(Keep(file_.Take(), cell));
    if (file_.PeekByte() == '"') return ReadQuoted();
    while (!AtEndOfCell()) RETURN_IF_ERROR(Keep(file_.Take(), cell));
    return cell;
  }

  absl::StatusOr<Cell> ReadQuoted() {
    Cell cell{.quoted = true};
    file_.Take();
    while (true) {
      const int c = file_.Take();
      if (c == EOF) return Invalid("a quote is not closed");
      if (c == '"' && file_.PeekByte() != '"') break;
      if (c == '"') file_.Take();
      RETURN_IF_ERROR(Keep(c, cell));
    }
    while (file_.PeekByte() == ' ') file_.Take();
    if (AtEndOfCell()) return cell;
    return Invalid(
        R"(text follows a closing quote on line {}; a quote inside quotes is written "")",
        file_.line());
  }

  InputFile& file_;
  const char delimiter_;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::optional<Row>> ReadRow(InputFile& file, char delimiter) {
  const auto is_blank = [](const Cell& cell) {
    return cell.quoted ? cell.text.empty() : Trimmed(cell.text).empty();
  };
  while (file.PeekByte() != EOF) {
    file.SkipByteOrderMark();
    const uint64_t line = file.line();
    absl::StatusOr<std::vector<Cell>> cells = RowReader(file, delimiter).Read();
    RETURN_IF_ERROR(file.status());
    if (!cells.ok()) return WithContext(cells.status(), fmt::format("line {}", line));
    if (!std::ranges::all_of(*cells, is_blank)) return Row{line, *std::move(cells)};
  }
  RETURN_IF_ERROR(file.status());
  return std::nullopt;
}

bool EchoesHeader(const std::vector<Cell>& row, const std::vector<Cell>& header) {
  const auto same = [](const Cell& a, const Cell& b) {
    return absl::EqualsIgnoreCase(a.text, b.text);
  };
  return header.size() > 1 && std::ranges::equal(row, header, same);
}

bool GetsQuotes(const Cell& cell) {
  return cell.quoted || Trimmed(cell.text) != cell.text || cell.text.starts_with(kByteOrderMark) ||
         cell.text.find_first_of(",;\t|\"\r\n") != std::string::npos;
}

void AppendCell(std::string& out, const Cell& cell) {
  if (GetsQuotes(cell)) {
    out += '"' + absl::StrReplaceAll(cell.text, {{R"(")", R"("")"}}) + '"';
  } else {
    out += cell.text;
  }
}

std::string_view Trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string Guarded(std::string_view text) {
  return (MayBeFormula(text) ? "'" : "") + std::string(text);
}

std::string_view Unguarded(std::string_view text) {
  return text.starts_with('\'') && MayBeFormula(text) ? text.substr(1) : text;
}

}  // namespace roundel::transfer
