// Lambda's filter patterns, which docs/triggers.md describes.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace roundel::trigger {

inline constexpr size_t kMaxPatternCharacters = 4096;

// It never changes, so any thread may use it.
class Filter {
 public:
  // Matches every record.
  Filter() = default;
  // The records that a filter passes over are gone for its trigger. So this refuses a pattern that
  // it would only half understand, and those common mistakes that can match no record.
  static absl::StatusOr<Filter> Parse(std::string_view pattern);

  // Takes the JSON of one record of an event.
  bool Matches(std::string_view record) const;

  struct Pattern;

 private:
  explicit Filter(std::shared_ptr<const Pattern> pattern) : pattern_(std::move(pattern)) {}

  std::shared_ptr<const Pattern> pattern_;
};

}  // namespace roundel::trigger
