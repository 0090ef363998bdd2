#include "transfer/csv_input.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/progress.h"
#include "base/status.h"
#include "base/terminal.h"
#include "item/messages.h"
#include "transfer/csv_syntax.h"

namespace roundel::transfer {
namespace {

constexpr size_t kMostTitleRows = 20;
constexpr size_t kLongestListing = 500;

struct Header {
  Row row;
  char delimiter = ',';
  size_t rows_above = 0;
};

Heading HeadingOf(const Cell& cell) {
  return Heading::Parse(Unguarded(cell.quoted ? cell.text : Trimmed(cell.text)));
}

bool Names(const Row& row, const item::KeyAttribute& key) {
  return std::ranges::any_of(row.cells, [&key](const Cell& cell) {
    return absl::EqualsIgnoreCase(HeadingOf(cell).name, key.name);
  });
}

auto FilledCells(const Row& row) {
  return std::ranges::count_if(row.cells, [](const Cell& cell) { return !cell.text.empty(); });
}

// The first row that names the table's key. A title such as "Sorted by,id" gives way to a wider
// row right below it that does too.
std::optional<Header> FindHeader(InputFile& file, char delimiter, const item::KeySchema& key) {
  file.Rewind();
  std::optional<Header> header;
  for (size_t above = 0; above <= kMostTitleRows; ++above) {
    absl::StatusOr<std::optional<Row>> read = ReadRow(file, delimiter);
    if (absl::IsOutOfRange(read.status())) break;
    std::optional<Row> row = std::move(read).value_or(std::nullopt);
    const bool names_key =
        row && Names(*row, key.partition) && (!key.sort || Names(*row, *key.sort));
    if (header && (!names_key || FilledCells(*row) <= FilledCells(header->row))) break;
    if (names_key) header = Header{*std::move(row), delimiter, above};
  }
  return header;
}

absl::Status NoHeader(InputFile& file, std::optional<char> delimiter, const item::KeySchema& key) {
  file.Rewind();
  RETURN_IF_ERROR(file.status());
  const std::string_view start = file.Peek();
  const std::string line(start.substr(0, start.find_first_of("\r\n")));
  const char commonest =
      std::ranges::max(kDelimiters, {}, [&line](char c) { return std::ranges::count(line, c); });
  RETURN_IF_ERROR(ReadRow(file, delimiter.value_or(commonest)).status());
  if (line.find('\0') != std::string::npos) {
    return Invalid("line 1 has zero bytes; if it is text, try --encoding UTF-16LE");
  }
  RETURN_IF_ERROR(WithContext(CheckUtf8(line), "line 1"));
  return Invalid("read as CSV, it has no header that names the table's key ({}{}); line 1 is '{}'",
                 key.partition.name, key.sort ? " and " + key.sort->name : "", item::Excerpt(line));
}

// The delimiter is the one under which a header comes first.
absl::StatusOr<Header> ChooseHeader(InputFile& file, std::optional<char> delimiter,
                                    const item::KeySchema& key) {
  std::optional<Header> best;
  for (const char candidate : kDelimiters) {
    if (candidate != delimiter.value_or(candidate)) continue;
    std::optional<Header> header = FindHeader(file, candidate, key);
    if (header && (!best || header->row.line < best->row.line)) best = std::move(header);
  }
  if (!best) return NoHeader(file, delimiter, key);
  return *std::move(best);
}

class CsvReader {
 public:
  struct Column {
    // Empty if the header's cell is.
    std::string name;
    bool typed_in_header = false;
    // Nothing states its type.
    bool inferred = false;
    ColumnSurvey survey;
    CellFormat format;
    bool has_null = false;
  };

  CsvReader(Header header, const CsvOptions& options)
      : header_(std::move(header)), options_(options) {
    // As in "id, name", which people type.
    padded_ = std::ranges::any_of(header_.row.cells, [](const Cell& cell) {
      return !cell.quoted && Trimmed(cell.text) != cell.text;
    });
  }

  absl::Status NameColumns(const Table& table) {
    std::set<std::string> names;
    for (const Cell& cell : header_.row.cells) {
      RETURN_IF_ERROR(CheckUtf8(cell.text));
      names.insert(HeadingOf(cell).name);
    }
    std::set<std::string> taken;
    for (const Cell& cell : header_.row.cells) {
      const Heading written = HeadingOf(cell);
      const Heading heading = Settle(written, names, table, options_);
      if (!heading.name.empty() && !taken.insert(heading.name).second) {
        return Invalid("two columns are named '{}'", item::Excerpt(heading.name));
      }
      const ColumnHints hints{heading.type, options_.decimal_mark, header_.delimiter};
      columns_.push_back(
          {heading.name, written.type.has_value(), !heading.type, ColumnSurvey(hints)});
    }
    return absl::OkStatus();
  }

  absl::Status Survey(InputFile& file) {
    RETURN_IF_ERROR(ForEachRow(file, [this](const Row& row) {
      if (RepeatsHeader(row)) {
        repeats_.Count(row.line);
        return absl::OkStatus();
      }
      if (row.cells.size() < columns_.size()) short_rows_.Count(row.line);
      // Its cells may have slipped, and it will be left out.
      if (!CheckWidth(row).ok()) return absl::OkStatus();
      for (size_t i = 0; i < std::min(row.cells.size(), columns_.size()); ++i) {
        if (IsNull(row.cells[i])) {
          columns_[i].has_null = true;
        } else {
          columns_[i].survey.See(row.cells[i].text, row.line);
        }
      }
      return absl::OkStatus();
    }));
    for (Column& column : columns_) {
      ASSIGN_OR_RETURN(column.format, column.survey.Conclude(column.name));
    }
    return absl::OkStatus();
  }

  void Report(std::string_view name) const {
    std::vector<std::string> headings;
    for (const Column& column : columns_) {
      if (column.name.empty()) continue;
      headings.push_back(fmt::format("{}:{}", column.name, NameOf(column.format.type)));
    }
    const std::string listing = absl::StrJoin(headings, ", ");
    PrintNote(fmt::format("{}: the columns are {:.{}}{}", name, listing, kLongestListing,
                          listing.size() > kLongestListing ? "..." : ""));
    if (header_.rows_above > 0) {
      PrintNote(fmt::format("{}: skipping {} above the header on line {}", name,
                            Counted(header_.rows_above, "row"), header_.row.line));
    }
    if (repeats_.count > 0) {
      PrintNote(fmt::format("{}: skipping {} of the header, first on line {}", name,
                            Counted(repeats_.count, "repeat"), repeats_.first_line));
    }
    if (short_rows_.count > 0) {
      PrintNote(fmt::format("{}: the last cells are missing in {}, first on line {}", name,
                            Counted(short_rows_.count, "row"), short_rows_.first_line));
    }
  }

  absl::Status Visit(InputFile& file, const RecordVisitor& visit) const {
    return ForEachRow(file, [&](const Row& row) {
      return RepeatsHeader(row) ? absl::OkStatus() : visit(row.line, ToItem(row));
    });
  }

  std::vector<Column>& columns() { return columns_; }

 private:
  struct Tally {
    void Count(uint64_t line) {
      if (count++ == 0) first_line = line;
    }

    uint64_t count = 0;
    uint64_t first_line = 0;
  };

  // Applies what the table and the flags know of a column. `names` are all those in the header.
  static Heading Settle(Heading heading, const std::set<std::string>& names, const Table& table,
                        const CsvOptions& options) {
    const auto stands_for = [&](const std::string& name) {
      return heading.name == name ||
             (!names.contains(name) && absl::EqualsIgnoreCase(heading.name, name));
    };
    const item::KeyAttribute* key = FindKey(table.key_attributes(), heading.name);
    if (key != nullptr && stands_for(key->name) && (!heading.type || table.key().Has(key->name))) {
      heading = {key->name, heading.type.value_or(ColumnTypeOf(key->type))};
    }
    for (const Heading& asked : options.columns) {
      if (stands_for(asked.name)) heading = asked;
    }
    return heading;
  }

  absl::Status ForEachRow(InputFile& file,
                          const std::function<absl::Status(const Row&)>& visit) const {
    file.Rewind();
    while (file.line() < header_.row.line && file.Take() != EOF) {
    }
    RETURN_IF_ERROR(ReadRow(file, header_.delimiter).status());
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<Row> row, ReadRow(file, header_.delimiter));
      if (!row) return absl::OkStatus();
      RETURN_IF_ERROR(visit(*row));
    }
  }

  // As where files were joined. An export quotes such a row's text, to tell it apart.
  bool RepeatsHeader(const Row& row) const {
    return EchoesHeader(row.cells, header_.row.cells) &&
           (!std::ranges::all_of(row.cells, &Cell::quoted) ||
            std::ranges::all_of(header_.row.cells, &Cell::quoted));
  }

  absl::Status CheckWidth(const Row& row) const {
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const std::string_view text = Trimmed(row.cells[i].text);
      if (text.empty() || (i < columns_.size() && !columns_[i].name.empty())) continue;
      return Invalid("cell {} holds '{}', but the header has no name for it", i + 1,
                     item::Excerpt(text));
    }
    return absl::OkStatus();
  }

  bool IsNull(const Cell& cell) const {
    return !options_.nulls.empty() && std::ranges::count(options_.nulls, Trimmed(cell.text)) > 0;
  }

  // Nothing if the cell is empty.
  absl::StatusOr<std::optional<item::Value>> ToValue(const Cell& cell, const Column& column) const {
    RETURN_IF_ERROR(CheckUtf8(cell.text));
    const ColumnType type = column.format.type;
    if ((type == ColumnType::kNumber || type == ColumnType::kBool) && IsNull(cell))
      return std::nullopt;
    const bool verbatim = type == ColumnType::kString && (cell.quoted || !padded_);
    const std::string_view text = verbatim ? cell.text : Trimmed(cell.text);
    const bool empty_is_value = cell.quoted && column.typed_in_header &&
                                (type == ColumnType::kString || type == ColumnType::kBinary);
    if (text.empty() && !empty_is_value) return std::nullopt;
    ASSIGN_OR_RETURN(item::Value value, column.format.Parse(text));
    return std::optional(std::move(value));
  }

  absl::StatusOr<item::Item> ToItem(const Row& row) const {
    RETURN_IF_ERROR(CheckWidth(row));
    std::vector<item::Attribute> attributes;
    for (size_t i = 0; i < std::min(row.cells.size(), columns_.size()); ++i) {
      const Column& column = columns_[i];
      if (column.name.empty()) continue;
      absl::StatusOr<std::optional<item::Value>> value = ToValue(row.cells[i], column);
      if (!value.ok()) return WithContext(value.status(), fmt::format("column '{}'", column.name));
      if (*value) attributes.push_back({column.name, **std::move(value)});
    }
    return item::Item(std::move(attributes));
  }

  Header header_;
  const CsvOptions& options_;
  bool padded_ = false;
  std::vector<Column> columns_;
  Tally short_rows_;
  Tally repeats_;
};

}  // namespace

absl::StatusOr<FileReader> CsvSurvey::Add(InputFile& file, const std::string& name) {
  ASSIGN_OR_RETURN(Header header, ChooseHeader(file, options_.delimiter, table_.key()));
  const std::string place = fmt::format("line {}", header.row.line);
  CsvReader reader(std::move(header), options_);
  RETURN_IF_ERROR(WithContext(reader.NameColumns(table_), place));
  RETURN_IF_ERROR(reader.Survey(file));
  for (const CsvReader::Column& column : reader.columns()) {
    names_.insert(column.name);
    if (column.inferred && column.survey.empty()) continue;
    RETURN_IF_ERROR(CompareWithEarlier(column.name,
                                       {name, column.format.type, column.inferred, column.survey}));
  }
  reader.Report(name);
  return [this, reader = std::move(reader)](InputFile& again, const RecordVisitor& visit) mutable {
    // A column of nothing but nulls gives no attribute, unless another file shows it to be text.
    for (CsvReader::Column& column : reader.columns()) {
      const auto known = precedents_.find(column.name);
      const bool text = known != precedents_.end() && known->second.type == ColumnType::kString;
      if (column.inferred && column.has_null && column.survey.empty() && !text) {
        column.format.type = ColumnType::kNumber;
      }
    }
    return reader.Visit(again, visit);
  };
}

absl::Status CsvSurvey::CheckFlags() const {
  for (const Heading& asked : options_.columns) {
    if (!names_.empty() && !names_.contains(asked.name)) {
      return Invalid("no column is named '{}'", asked.name);
    }
  }
  return absl::OkStatus();
}

// A small file may hold nothing but the stray cells of a column.
absl::Status CsvSurvey::CompareWithEarlier(const std::string& column, const Precedent& found) {
  const Precedent& earlier = precedents_.try_emplace(column, found).first->second;
  if (earlier.type == found.type) return absl::OkStatus();
  const auto [odd, usual] = earlier.type == ColumnType::kString ? std::pair(&earlier, &found)
                                                                : std::pair(&found, &earlier);
  const bool strays = usual->type == ColumnType::kNumber || usual->type == ColumnType::kBool;
  if (!odd->inferred || !strays) return absl::OkStatus();
  return WithContext(odd->survey.StrayError(column, usual->type),
                     fmt::format("it differs from {}; in {}", earlier.file, odd->file));
}

}  // namespace roundel::transfer
