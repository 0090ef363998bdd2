#include "transfer/csv_output.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "item/codec.h"
#include "item/messages.h"
#include "router/item_message.h"
#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr size_t kMaxHeaderBytes = size_t{4} << 20;
constexpr const char* kColumnsChanged =
    "the table's attributes changed after the CSV header was written; run the export again, or "
    "use JSON";

std::string ToJson(const item::Value& value) {
  v1::Item message;
  router::Fill(item::Item{{"v", value}}, message);
  return AttributeToJson(message.attributes().begin()->second);
}

// Numbers need no guard: a spreadsheet takes -5 for what it is.
std::string ToText(const item::Value& value, ColumnType column) {
  if (const auto* number = value.As<item::Number>()) return number->ToString();
  if (column == ColumnType::kString) return Guarded(*value.As<std::string>());
  if (column == ColumnType::kBinary) return Guarded(item::Base64(value.As<item::Binary>()->bytes));
  return ToJson(value);
}

void AppendFramed(std::string& out, const std::string& bytes) {
  const auto size = static_cast<uint32_t>(bytes.size());
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

std::optional<std::string> ReadFramed(std::FILE& file) {
  uint32_t size = 0;
  if (std::fread(&size, sizeof size, 1, &file) != 1) return std::nullopt;
  std::string bytes(size, '\0');
  bytes.resize(std::fread(bytes.data(), 1, size, &file));
  return bytes;
}

}  // namespace

CsvWriter::CsvWriter(const Table& table, char delimiter, File spool)
    : table_(table), delimiter_(delimiter), spool_(std::move(spool)) {
  // Even an empty table's header has its key.
  for (const item::KeyAttribute& key :
       std::span(table.key_attributes()).first(table.key().size())) {
    const ColumnType type = ColumnTypeOf(key.type);
    columns_.emplace(key.name, Column{type, ColumnSurvey({.type = type, .delimiter = delimiter})});
  }
}

absl::Status CsvWriter::Add(const std::vector<item::Item>& items) {
  std::string framed;
  if (spool_) {
    for (const item::Item& item : items) AppendFramed(framed, item::EncodeItem(item));
  }
  const std::lock_guard lock(mutex_);
  for (const item::Item& item : items) {
    for (const item::Attribute& attribute : item) RETURN_IF_ERROR(See(attribute));
  }
  return spool_ ? WriteAll(*spool_, framed, "a temporary file") : absl::OkStatus();
}

absl::Status CsvWriter::See(const item::Attribute& attribute) {
  const ColumnType type = ColumnTypeOf(attribute.value.type());
  const auto [entry, is_new] =
      columns_.try_emplace(attribute.name, Column{type, ColumnSurvey({.delimiter = delimiter_})});
  if (is_new) name_bytes_ += attribute.name.size();
  if (columns_.size() > kMaxColumns || name_bytes_ > kMaxHeaderBytes) {
    return Invalid("the attributes' names are too many for CSV, which takes {} and {} MB; use JSON",
                   kMaxColumns, kMaxHeaderBytes >> 20);
  }
  Column& column = entry->second;
  if (column.type != type) column.type = ColumnType::kJson;
  if (column.type == ColumnType::kJson) return absl::OkStatus();
  const std::string text = ToText(attribute.value, type);
  column.has_empty_value = column.has_empty_value || text.empty();
  column.survey.See(text, 0);
  return absl::OkStatus();
}

bool CsvWriter::NeedsType(const std::string& name, const Column& column) const {
  if (column.has_empty_value || Heading::Parse(name).name != name) return true;
  if (const item::KeyAttribute* key = FindKey(table_.key_attributes(), name)) {
    if (key->name != name || ColumnTypeOf(key->type) != column.type) return true;
  }
  const absl::StatusOr<CellFormat> found = column.survey.Conclude(name);
  return !found.ok() || found->type != column.type;
}

std::vector<Cell> CsvWriter::LayOut() {
  std::vector<Cell> header;
  const auto add = [&](const std::string& name) {
    Column& column = columns_.at(name);
    column.position = header.size();
    column.typed = NeedsType(name, column);
    header.push_back(
        {Guarded(column.typed ? fmt::format("{}:{}", name, NameOf(column.type)) : name)});
    header.back().quoted = Trimmed(name) != name;
  };
  add(table_.key().partition.name);
  if (table_.key().sort) add(table_.key().sort->name);
  for (const auto& [name, column] : columns_) {
    if (!table_.key().Has(name)) add(name);
  }
  // Quotes could not tell a row apart from a header that is all in quotes too.
  if (header.size() > 1 && std::ranges::all_of(header, GetsQuotes)) header.emplace_back();
  return header;
}

std::vector<Cell> CsvWriter::ToCells(const item::Item& item) const {
  std::vector<Cell> cells(columns_.size());
  for (const auto& [name, value] : item) {
    const Column& column = columns_.at(name);
    Cell& cell = cells[column.position];
    cell.text = ToText(value, column.type);
    cell.quoted = cell.text.empty();
  }
  return cells;
}

void CsvWriter::AppendRow(std::string& out, const std::vector<Cell>& cells) const {
  for (const Cell& cell : cells) {
    AppendCell(out, cell);
    out += delimiter_;
  }
  out.pop_back();
  out += "\r\n";
}

bool CsvWriter::HasColumnsFor(const item::Item& item) const {
  return std::ranges::all_of(item, [this](const item::Attribute& attribute) {
    const auto found = columns_.find(attribute.name);
    if (found == columns_.end()) return false;
    const ColumnType type = found->second.type;
    return type == ColumnType::kJson || type == ColumnTypeOf(attribute.value.type());
  });
}

void CsvWriter::AppendItem(std::string& out, const item::Item& item,
                           const std::vector<Cell>& header) const {
  std::vector<Cell> cells = ToCells(item);
  cells.resize(header.size());
  // Or an import would skip it as a repeated header.
  if (EchoesHeader(cells, header)) {
    for (Cell& cell : cells) cell.quoted = true;
  }
  AppendRow(out, cells);
}

std::string CsvWriter::StartOfFile(const std::vector<Cell>& header) const {
  // Without the mark, Excel takes the file for the system's legacy encoding.
  std::string start(kByteOrderMark);
  AppendRow(start, header);
  return start;
}

absl::Status CsvWriter::WriteTo(OutputFile& out, const Pages& again) {
  const std::vector<Cell> header = LayOut();
  RETURN_IF_ERROR(out.Write(StartOfFile(header)));
  // What an import will guess of the rows that are really written.
  CsvWriter written(table_, delimiter_, nullptr);
  RETURN_IF_ERROR(again([&](const std::vector<item::Item>& items) -> absl::Status {
    std::string rows;
    for (const item::Item& item : items) {
      if (!HasColumnsFor(item)) return absl::AbortedError(kColumnsChanged);
      AppendItem(rows, item, header);
    }
    RETURN_IF_ERROR(written.Add(items));
    return out.Write(std::move(rows));
  }));
  for (const auto& [name, column] : written.columns_) {
    if (!columns_.at(name).typed && NeedsType(name, column))
      return absl::AbortedError(kColumnsChanged);
  }
  return absl::OkStatus();
}

absl::Status CsvWriter::WriteTo(OutputFile& out) {
  const std::lock_guard lock(mutex_);
  const std::vector<Cell> header = LayOut();
  std::string chunk = StartOfFile(header);
  if (std::fseek(spool_.get(), 0, SEEK_SET) != 0)
    return SystemError("cannot read a temporary file");
  while (const std::optional<std::string> encoded = ReadFramed(*spool_)) {
    ASSIGN_OR_RETURN(const item::Item item, item::DecodeItem(*encoded));
    AppendItem(chunk, item, header);
    if (chunk.size() < kChunkBytes) continue;
    RETURN_IF_ERROR(out.Write(chunk));
    chunk.clear();
  }
  if (std::ferror(spool_.get()) != 0) return SystemError("cannot read a temporary file");
  return out.Write(std::move(chunk));
}

}  // namespace roundel::transfer
