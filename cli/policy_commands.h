// What the commands on keys share with those on resource policies.
#pragma once

#include <string>
#include <string_view>

#include "cli/syntax.h"
#include "policy/policy.h"

namespace roundel::cli {

// The text of a file that holds a valid policy.
Syntax<std::string> PolicyFile(policy::Holder holder);
void PrintPolicy(std::string_view document);

}  // namespace roundel::cli
