#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "transfer/csv_column.h"
#include "transfer/input_file.h"
#include "transfer/record.h"
#include "transfer/table.h"

namespace roundel::transfer {

struct CsvOptions {
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  // Each has a type.
  std::vector<Heading> columns;
  // Cells that count as empty among numbers or booleans.
  std::vector<std::string> nulls;
};

using FileReader = std::function<absl::Status(InputFile&, const RecordVisitor&)>;

// Goes through the CSV files of an import before any record is read, to find broken quoting and
// ambiguous columns while nothing has been written.
class CsvSurvey {
 public:
  CsvSurvey(const Table& table, const CsvOptions& options) : table_(table), options_(options) {}

  // Gives what reads this file's records, for use after the last file and while the survey lasts.
  // It says on standard error what it made of the file.
  absl::StatusOr<FileReader> Add(InputFile& file, const std::string& name);
  // After the last file: fails if a flag names a column that none of them has.
  absl::Status CheckFlags() const;

 private:
  // The first file in which a column has a type.
  struct Precedent {
    std::string file;
    ColumnType type;
    bool inferred = false;
    ColumnSurvey survey;
  };

  absl::Status CompareWithEarlier(const std::string& column, const Precedent& found);

  const Table& table_;
  const CsvOptions& options_;
  std::set<std::string> names_;
  std::map<std::string, Precedent> precedents_;
};

}  // namespace roundel::transfer
