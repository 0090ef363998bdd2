#pragma once

#include <absl/status/status.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "transfer/csv_column.h"
#include "transfer/csv_syntax.h"
#include "transfer/files.h"
#include "transfer/output_file.h"
#include "transfer/table.h"

namespace roundel::transfer {

// Writes items as CSV that ReadCsv turns into the same items. The header depends on all of them, so
// they wait in a temporary file, or else are read a second time. Any thread may call Add.
class CsvWriter {
 public:
  // Calls its argument with each page of the table.
  using Pages = std::function<absl::Status(const Table::PageVisitor&)>;

  // The spool may be null.
  CsvWriter(const Table& table, char delimiter, File spool);

  absl::Status Add(const std::vector<item::Item>& items);
  // Writes the items that are in the spool.
  absl::Status WriteTo(OutputFile& out);
  // Writes those of `again`. It fails if they have changed so as not to fit the header.
  absl::Status WriteTo(OutputFile& out, const Pages& again);

 private:
  struct Column {
    ColumnType type;
    // What an import would make of it, if the header gave no type.
    ColumnSurvey survey;
    bool has_empty_value = false;
    size_t position = 0;
    bool typed = false;
  };

  absl::Status See(const item::Attribute& attribute);
  bool NeedsType(const std::string& name, const Column& column) const;
  // Gives each column its position, and returns the header.
  std::vector<Cell> LayOut();
  std::vector<Cell> ToCells(const item::Item& item) const;
  bool HasColumnsFor(const item::Item& item) const;
  void AppendRow(std::string& out, const std::vector<Cell>& cells) const;
  void AppendItem(std::string& out, const item::Item& item, const std::vector<Cell>& header) const;
  std::string StartOfFile(const std::vector<Cell>& header) const;

  const Table& table_;
  const char delimiter_;
  std::mutex mutex_;
  // These are guarded by mutex_.
  File spool_;
  std::map<std::string, Column> columns_;
  size_t name_bytes_ = 0;
};

}  // namespace roundel::transfer
