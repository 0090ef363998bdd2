// Items as ordinary JSON, to and fro without loss.
//
// Numbers keep every digit. The types that JSON lacks are objects of one tagged member:
//   {"$binary": "aGk="}    {"$set": ["a", "b"]}    {"$set": [1, 2]}    {"$set": [{"$binary": ""}]}
// A map whose only name is a tag, after any number of further dollars, is written with one dollar
// more: {"$$set": 1}. The outermost object is an item, so its names stand for themselves.
#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "roundel/v1/value.pb.h"

namespace roundel::transfer {

// The largest item takes 18 MB, if it is a list of numbers like 1E-130 written out.
inline constexpr size_t kMaxJsonBytes = size_t{32} << 20;

inline constexpr std::string_view kBinaryTag = "$binary";
inline constexpr std::string_view kSetTag = "$set";

// Whether `name` is a tag, or one with more dollars before it.
inline bool LooksLikeTag(std::string_view name) {
  const size_t dollars = std::min(name.find_first_not_of('$'), name.size());
  if (dollars == 0) return false;
  name.remove_prefix(dollars - 1);
  return name == kBinaryTag || name == kSetTag;
}

// Takes one whole JSON object, in which no object has a name twice.
absl::StatusOr<v1::Item> ItemFromJson(std::string_view text);
// The same for an object whose members may be items, and so may nest one level deeper.
absl::StatusOr<v1::Item> EnvelopeFromJson(std::string_view text);

// One line, with names in byte order.
std::string ItemToJson(const v1::Item& item);
// One of its values.
std::string AttributeToJson(const v1::Value& value);
// A JSON string, with its quotes.
std::string JsonString(std::string_view text);

}  // namespace roundel::transfer
