#include "router/dynamodb/dom.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "base/status.h"
#include "item/messages.h"
#include "router/dynamodb/errors.h"

namespace roundel::router::dynamodb {
namespace {

// Far more than any valid request has, as the insides of attribute values do not count.
constexpr size_t kMaxFields = 100'000;

constexpr std::string_view kUnexpectedObject = "Start of structure or map found where not expected";
constexpr std::string_view kUnexpectedArray = "Start of list found where not expected";
constexpr std::string_view kUnexpectedScalar = "Unexpected field type";

std::string_view TokenName(Dom::Element scalar) {
  if (scalar.is_bool()) return scalar.get_bool().value_unsafe() ? "TRUE" : "FALSE";
  if (scalar.is_string()) return "STRING";
  if (scalar.is_null()) return "NULL";
  return scalar.type() == simdjson::dom::element_type::DOUBLE ? "DECIMAL" : "NUMBER";
}

std::string JavaNameOf(std::string_view type) {
  if (type.find('.') != std::string_view::npos) return std::string(type);
  return fmt::format("com.amazonaws.dynamodb.v20120810.{}", type);
}

// Abseil skips white space, which shows in the size, and spare bits, which show in the last group.
bool IsCanonical(std::string_view base64, std::string_view bytes) {
  const std::string_view last_group = bytes.substr(bytes.size() - bytes.size() % 3);
  return base64.size() == (bytes.size() + 2) / 3 * 4 && base64.ends_with(item::Base64(last_group));
}

}  // namespace

std::optional<std::string_view> Dom::String(Element element) const {
  if (!element.is_string()) return NotConvertible(element, "String");
  return element.get_string().value_unsafe();
}

std::optional<bool> Dom::Boolean(Element element) const {
  if (element.is_bool()) return element.get_bool().value_unsafe();
  if (!element.is_string()) return NotConvertible(element, "Boolean");
  const std::string_view text = element.get_string().value_unsafe();
  bool truth = false;
  if (absl::SimpleAtob({text.data(), text.size()}, &truth)) return truth;
  return Malformed("Unexpected token received from parser");
}

std::optional<std::string> Dom::Bytes(Element element) const {
  if (element.is_object()) return Malformed(kUnexpectedObject);
  if (element.is_array()) {
    return Malformed("Unrecognized collection type class java.nio.ByteBuffer");
  }
  if (!element.is_string()) {
    return Malformed("only base-64-encoded strings are convertible to bytes");
  }
  const std::string_view text = element.get_string().value_unsafe();
  if (text.size() == 1) return Malformed("Buffer is too short for base64 encoding");
  if (text.size() % 4 != 0) {
    return Malformed(fmt::format(
        "Base64 encoded length is expected a multiple of 4 bytes but found: {}", text.size()));
  }
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes) || !IsCanonical(text, bytes)) {
    return Malformed("Invalid last non-pad Base64 character dectected");  // AWS's spelling.
  }
  return bytes;
}

std::optional<simdjson::dom::array> Dom::List(Element element) const {
  if (element.is_array()) return element.get_array().value_unsafe();
  return Malformed(element.is_object() ? kUnexpectedObject : kUnexpectedScalar);
}

std::optional<simdjson::dom::object> Dom::Map(Element element, std::string_view type) const {
  if (element.is_object()) return element.get_object().value_unsafe();
  if (!element.is_array()) return Malformed(kUnexpectedScalar);
  return Malformed(fmt::format("Unrecognized collection type java.util.Map<java.lang.String, {}>",
                               JavaNameOf(type)));
}

std::optional<simdjson::dom::object> Dom::Structure(Element element, std::string_view type,
                                                    bool nested) const {
  if (element.is_object()) return element.get_object().value_unsafe();
  if (!element.is_array()) {
    return Malformed(nested ? "Unexpected value type in payload" : kUnexpectedScalar);
  }
  if (type.empty()) return Malformed(kUnexpectedArray);
  return Malformed("Unrecognized collection type class " + JavaNameOf(type));
}

std::nullopt_t Dom::Malformed(std::string_view message) const {
  if (reader.malformed_.ok()) reader.malformed_ = SerializationError(message);
  return std::nullopt;
}

std::nullopt_t Dom::NotConvertible(Element element, std::string_view type) const {
  if (!reader.malformed_.ok()) return std::nullopt;
  if (element.is_object()) return Malformed(kUnexpectedObject);
  if (element.is_array()) {
    return Malformed(fmt::format("Unrecognized collection type class java.lang.{}", type));
  }
  return Malformed(fmt::format("{}_VALUE cannot be converted to {}", TokenName(element), type));
}

Field Dom::Reach(const Reader::Step& step, std::optional<Element> element) const {
  Field field(reader, reader.steps_.size());
  reader.steps_.push_back(step);
  if (element && !element->is_null()) {
    field.element_ = std::bit_cast<Field::Element>(*element);
    field.present_ = true;
  }
  return field;
}

bool Dom::HasRoomFor(size_t count) const {
  if (reader.steps_.size() + count <= kMaxFields) return true;
  reader.refusal_.Update(Invalid("The request has more than {} parameters", kMaxFields));
  return false;
}

}  // namespace roundel::router::dynamodb
