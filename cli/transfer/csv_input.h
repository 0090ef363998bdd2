#pragma once

#include <optional>
#include <vector>

#include "cli/command.h"
#include "cli/transfer/csv_column.h"
#include "cli/transfer/input_file.h"
#include "cli/transfer/record.h"
#include "cli/transfer/table.h"

namespace roundel::cli::transfer {

struct CsvFlags {
  void Declare(Command& command);

  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  // Each has a type.
  std::vector<Heading> columns;
};

// Reads the file twice, so that broken quoting or an ambiguous column is found before the first
// record is visited. What it makes of the file goes to standard error, under `name`.
absl::Status ReadCsv(InputFile& file, std::string_view name, const Table& table,
                     const CsvFlags& flags, const RecordVisitor& visit);

}  // namespace roundel::cli::transfer
