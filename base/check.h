#pragma once

#include <string_view>

// Aborts, in every build, unless `condition` holds. For our own bugs only: bad input and failed
// disks are not checks. `why` is evaluated only on failure.
#define CHECK(condition, why)                                      \
  do {                                                             \
    if (!(condition)) [[unlikely]] {                               \
      ::roundel::CheckFailed(__FILE__, __LINE__, #condition, why); \
    }                                                              \
  } while (false)

namespace roundel {

[[noreturn]] void CheckFailed(const char* file, int line, const char* condition,
                              std::string_view why);

}  // namespace roundel
