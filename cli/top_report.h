// What `roundel top` prints.
#pragma once

#include <string>
#include <vector>

#include "roundel/v1/load.pb.h"

namespace roundel::cli {

// Lines that are safe for a terminal: a row for each flow, then the findings. With `in_full`, the
// history, reserves and hot keys too.
std::vector<std::string> LoadReport(const v1::DescribeLoadResponse& load, bool in_full);

// One line.
std::string LoadToJson(const v1::DescribeLoadResponse& load);

}  // namespace roundel::cli
