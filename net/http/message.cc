#include "net/http/message.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace roundel::net::http {

void Headers::Add(std::string_view name, std::string_view value) {
  const size_t start = text_.size();
  places_.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(name.size()),
                     static_cast<uint32_t>(value.size())});
  text_.append(name).append(value);
  std::ranges::transform(name, &text_[start], absl::ascii_tolower);
}

void Headers::Clear() {
  text_.clear();
  places_.clear();
}

Headers::Field Headers::operator[](size_t index) const {
  const Place& place = places_[index];
  const char* name = text_.data() + place.start;
  return {{name, place.name_bytes}, {name + place.name_bytes, place.value_bytes}};
}

std::optional<std::string_view> Headers::Find(std::string_view name) const {
  for (size_t i = 0; i < size(); ++i) {
    if (const Field field = (*this)[i]; field.name == name) return field.value;
  }
  return std::nullopt;
}

}  // namespace roundel::net::http
