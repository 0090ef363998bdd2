// The input is a trigger's filter pattern, a newline, and a record's JSON.
#include <fmt/core.h>

#include <string>

#include "base/check.h"
#include "tests/fuzz/fuzz.h"
#include "trigger/filter.h"

namespace roundel {

void Fuzz(std::string_view input) {
  const std::string_view pattern = input.substr(0, input.find('\n'));
  const std::string_view record = input.substr(pattern.size());
  const absl::StatusOr<trigger::Filter> filter = trigger::Filter::Parse(pattern);
  if (!filter.ok()) {
    CHECK(absl::IsInvalidArgument(filter.status()), "it was refused for another cause");
    return;
  }
  const bool matches = filter->Matches(record);
  const auto twice = trigger::Filter::Parse(fmt::format(R"({{"$or":[{0},{0}]}})", pattern));
  if (twice.ok()) CHECK(twice->Matches(record) == matches, "a choice of it and itself differs");
}

}  // namespace roundel
