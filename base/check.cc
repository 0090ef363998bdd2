#include "base/check.h"

#include <cstdlib>

#include "base/log.h"

namespace roundel {

void CheckFailed(const char* file, int line, const char* condition, std::string_view why) {
  LogLine(Severity::kError, fmt::format("{}:{}: CHECK({}) failed: {}", file, line, condition, why));
  std::abort();
}

}  // namespace roundel
