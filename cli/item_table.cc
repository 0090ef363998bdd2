#include "cli/item_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>

#include "base/terminal.h"
#include "item/utf8.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

// Attributes beyond these share one last column.
constexpr size_t kMaxTableColumns = 50;
// A longer cell is printed whole, but does not widen the other rows.
constexpr size_t kMaxColumnWidth = 60;

using Cells = std::vector<std::string>;

bool IsControl(uint32_t code) {
  const bool steers_text = code == 0x61c || code == 0x200e || code == 0x200f ||
                           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return (code >= 0x80 && code <= 0x9f) || steers_text;
}

// It keeps its quotes if its ends would not show without them.
std::string TextCell(std::string_view text) {
  std::string json = WithControlsEscaped(transfer::JsonString(text));
  if (text.empty() || text.front() == ' ' || text.back() == ' ') return json;
  return json.substr(1, json.size() - 2);
}

Cells RowFor(const Cells& columns, v1::Item item) {
  Cells row;
  auto& attributes = *item.mutable_attributes();
  for (const std::string& column : columns) {
    std::string& cell = row.emplace_back();
    const auto found = attributes.find(column);
    if (found == attributes.end()) continue;
    const v1::Value& value = found->second;
    cell =
        value.has_s() ? TextCell(value.s()) : WithControlsEscaped(transfer::AttributeToJson(value));
    attributes.erase(found);
  }
  if (!attributes.empty()) row.push_back(WithControlsEscaped(transfer::ItemToJson(item)));
  return row;
}

size_t WidthOf(std::string_view cell) {
  return cell.size() - std::ranges::count_if(cell, item::ContinuesCharacter);
}

void PrintRow(const Cells& row, const std::vector<size_t>& widths) {
  std::string line;
  for (size_t i = 0; i < row.size(); ++i) {
    line += row[i];
    line.append(widths[i] - std::min(widths[i], WidthOf(row[i])) + 2, ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  PrintLine(line);
}

}  // namespace

// JSON has escaped ASCII's control characters already.
std::string WithControlsEscaped(std::string_view json) {
  std::string text;
  for (size_t length = 0; !json.empty(); json.remove_prefix(length)) {
    length = 1;
    while (length < json.size() && item::ContinuesCharacter(json[length])) ++length;
    uint32_t code = static_cast<uint8_t>(json.front()) & (0xffU >> std::min<size_t>(length, 8));
    for (const char byte : json.substr(1, length - 1)) code = code << 6 | (byte & 0x3f);
    text += IsControl(code) ? fmt::format("\\u{:04x}", code) : std::string(json.substr(0, length));
  }
  return text;
}

void PrintItemTable(std::vector<std::string> leading,
                    const google::protobuf::RepeatedPtrField<v1::Item>& items) {
  std::set<std::string> others;
  for (const v1::Item& item : items) {
    for (const auto& [name, value] : item.attributes()) others.insert(name);
  }
  Cells columns = std::move(leading);
  for (const std::string& name : columns) others.erase(name);
  columns.insert(columns.end(), others.begin(), others.end());
  const bool overflows = columns.size() > kMaxTableColumns;
  if (overflows) columns.resize(kMaxTableColumns);

  std::vector<Cells> rows(2);
  for (const std::string& name : columns) rows[0].push_back(TextCell(name));
  if (overflows) rows[0].emplace_back("(others)");
  for (const v1::Item& item : items) rows.push_back(RowFor(columns, item));

  std::vector<size_t> widths(rows[0].size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(WidthOf(row[i]), kMaxColumnWidth));
    }
  }
  for (const size_t width : widths) rows[1].emplace_back(width, '-');
  for (const Cells& row : rows) PrintRow(row, widths);
}

}  // namespace roundel::cli
