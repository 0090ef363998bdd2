// What the codecs of items and expressions share.
#pragma once

#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace roundel::item {

// A varint count, then `append(out, element)` for each.
template <typename Range, typename Append>
void AppendSequence(std::string& out, const Range& elements, Append append) {
  AppendVarint(out, elements.size());
  for (const auto& element : elements) append(out, element);
}

// `read(reader)` must take at least one byte, so that a false count costs no more than the input.
template <typename Read>
auto ReadSequence(ByteReader& reader, Read read) {
  const uint64_t count = reader.Varint();
  std::vector<decltype(read(reader))> elements;
  elements.reserve(std::min<uint64_t>(count, 256));
  while (elements.size() < count && reader.ok()) elements.push_back(read(reader));
  return elements;
}

// What `read` makes of `bytes`, if that is well formed and leaves nothing over.
template <typename Read>
auto ReadWhole(std::string_view bytes, std::string_view what, Read read) {
  ByteReader reader(bytes);
  absl::StatusOr<decltype(read(reader))> result = read(reader);
  if (!reader.ok() || !reader.at_end()) {
    result = absl::DataLossError(fmt::format("malformed {} of {} bytes", what, bytes.size()));
  }
  return result;
}

}  // namespace roundel::item
