#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "roundel/v1/value.pb.h"

namespace roundel::cli {

// Prints items as a table with a heading: the `leading` columns, and then the other attributes by
// name. A string is shown bare and any other value as JSON. Whatever would break a line, drive a
// terminal or reorder the text is escaped as in JSON.
void PrintItemTable(std::vector<std::string> leading,
                    const google::protobuf::RepeatedPtrField<v1::Item>& items);

// The same JSON, with those escapes.
std::string WithControlsEscaped(std::string_view json);

}  // namespace roundel::cli
