#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <map>

#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

std::string ValueToJson(const v1::Value& value);

template <typename Elements, typename ToJson>
std::string Joined(const Elements& elements, ToJson to_json) {
  return absl::StrJoin(elements, ",",
                       [&](std::string* out, const auto& element) { *out += to_json(element); });
}

std::string BinaryToJson(const std::string& bytes) {
  return fmt::format(R"({{"{}":"{}"}})", kBinaryTag, absl::Base64Escape(bytes));
}

std::string SetToJson(std::string_view members) {
  return fmt::format(R"({{"{}":[{}]}})", kSetTag, members);
}

std::string MapToJson(const v1::Item& map) {
  if (map.attributes_size() == 1) {
    const auto& [name, value] = *map.attributes().begin();
    if (LooksLikeTag(name)) return fmt::format(R"({{"${}":{}}})", name, ValueToJson(value));
  }
  return ItemToJson(map);
}

std::string ValueToJson(const v1::Value& value) {
  switch (value.type_case()) {
    case v1::Value::kS:
      return JsonString(value.s());
    case v1::Value::kN:
      return value.n();
    case v1::Value::kB:
      return BinaryToJson(value.b());
    case v1::Value::kBoolean:
      return value.boolean() ? "true" : "false";
    case v1::Value::kSs:
      return SetToJson(Joined(value.ss().values(), JsonString));
    case v1::Value::kNs:
      return SetToJson(absl::StrJoin(value.ns().values(), ","));
    case v1::Value::kBs:
      return SetToJson(Joined(value.bs().values(), BinaryToJson));
    case v1::Value::kL:
      return fmt::format("[{}]", Joined(value.l().values(), ValueToJson));
    case v1::Value::kM:
      return MapToJson(value.m());
    case v1::Value::kNull:
    case v1::Value::TYPE_NOT_SET:
      break;
  }
  return "null";
}

}  // namespace

std::string ItemToJson(const v1::Item& item) {
  std::map<std::string_view, const v1::Value*> sorted;
  for (const auto& [name, value] : item.attributes()) sorted.emplace(name, &value);
  return fmt::format("{{{}}}", Joined(sorted, [](const auto& attribute) {
                       return JsonString(attribute.first) + ":" + ValueToJson(*attribute.second);
                     }));
}

std::string AttributeToJson(const v1::Value& value) { return ValueToJson(value); }

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      json += {'\\', c};
    } else if (c == '\n') {
      json += "\\n";
    } else if (absl::ascii_iscntrl(c)) {
      json += fmt::format("\\u{:04x}", int{c});
    } else {
      json += c;
    }
  }
  return json + '"';
}

}  // namespace roundel::transfer
