// simdjson's On-Demand parser is the one that gives a number's text. It checks only what is asked
// of it, so this file visits every value, and checks numbers and the end of the document itself.

#include <absl/strings/escaping.h>
#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "base/simdjson_compat.h"
#include "base/status.h"
#include "item/limits.h"
#include "item/number.h"
#include "item/validate.h"
#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

namespace json = simdjson::ondemand;

// The text of a binary in a set lies three levels below the set, and an envelope adds one.
constexpr size_t kMaxJsonDepth = item::kMaxNesting + 4;
// No item takes more JSON values than this for each of its bytes.
constexpr size_t kMaxJsonValues = 4 * item::kMaxItemBytes;

template <typename T>
absl::StatusOr<T> Checked(simdjson::simdjson_result<T> result) {
  T value;
  if (const simdjson::error_code error = std::move(result).get(value); error != simdjson::SUCCESS) {
    return Invalid("malformed JSON: {}", JsonErrorMessage(error));
  }
  return value;
}

// Whether `text` is -?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?
bool IsJsonNumber(std::string_view text) {
  const auto take = [&text](std::string_view characters) {
    const bool found = !text.empty() && characters.find(text.front()) != std::string_view::npos;
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&take] {
    size_t count = 0;
    while (take("0123456789")) ++count;
    return count > 0;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return false;
  }
  return text.empty();
}

absl::StatusOr<std::string> ReadNumber(std::string_view token) {
  token = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
  if (!IsJsonNumber(token)) return Invalid("malformed JSON: '{:.60}' is not a number", token);
  ASSIGN_OR_RETURN(const item::Number number, item::Number::Parse(token));
  if (token.size() <= item::Number::kMaxDigits) return std::string(token);
  // With all their zeros, the numbers of one item could outgrow a request.
  return fmt::format("{}0.{}0E{}", number.negative() ? "-" : "", number.digits(),
                     number.exponent() + 1);
}

absl::StatusOr<v1::Value> BinaryOf(const v1::Value& content) {
  v1::Value binary;
  if (!content.has_s() || !absl::Base64Unescape(content.s(), binary.mutable_b())) {
    return Invalid("{} takes a string in base64", kBinaryTag);
  }
  return binary;
}

absl::StatusOr<v1::Value> SetOf(const v1::Value& content) {
  const auto& members = content.l().values();
  const auto all = [&members](v1::Value::TypeCase type) {
    return !members.empty() && std::ranges::all_of(members, [type](const v1::Value& member) {
      return member.type_case() == type;
    });
  };
  v1::Value set;
  if (all(v1::Value::kS)) {
    for (const v1::Value& member : members) set.mutable_ss()->add_values(member.s());
  } else if (all(v1::Value::kN)) {
    for (const v1::Value& member : members) set.mutable_ns()->add_values(member.n());
  } else if (all(v1::Value::kB)) {
    for (const v1::Value& member : members) set.mutable_bs()->add_values(member.b());
  } else {
    return Invalid("{} takes a list of one or more strings, or of numbers, or of binaries",
                   kSetTag);
  }
  return set;
}

// What an object inside an item stands for.
absl::StatusOr<v1::Value> Untag(v1::Item object) {
  v1::Value value;
  if (object.attributes_size() != 1 || !LooksLikeTag(object.attributes().begin()->first)) {
    *value.mutable_m() = std::move(object);
    return value;
  }
  auto& [name, content] = *object.mutable_attributes()->begin();
  if (name == kBinaryTag) return BinaryOf(content);
  if (name == kSetTag) return SetOf(content);
  (*value.mutable_m()->mutable_attributes())[name.substr(1)] = std::move(content);
  return value;
}

// Protobuf could not carry a deeper value to the router, so the router could not say what is wrong.
bool NestsWithin(const v1::Value& value, size_t levels) {
  if (levels == 0) return false;
  const auto fits = [levels](const v1::Value& inner) { return NestsWithin(inner, levels - 1); };
  return std::ranges::all_of(value.l().values(), fits) &&
         std::ranges::all_of(value.m().attributes(),
                             [&fits](const auto& attribute) { return fits(attribute.second); });
}

class JsonReader {
 public:
  // `depth` is that of the object's members.
  absl::StatusOr<v1::Item> ReadObject(json::object object, size_t depth) {
    v1::Item map;
    for (auto member : object) {
      ASSIGN_OR_RETURN(json::field field, Checked(std::move(member)));
      ASSIGN_OR_RETURN(const std::string_view name, Checked(field.unescaped_key()));
      v1::Value& value = (*map.mutable_attributes())[std::string(name)];
      if (value.type_case() != v1::Value::TYPE_NOT_SET) {
        return Invalid("an object has the name {:.60} twice", JsonString(name));
      }
      ASSIGN_OR_RETURN(value, ReadValue(field.value(), depth));
    }
    return map;
  }

 private:
  absl::StatusOr<v1::Value> ReadList(json::array array, size_t depth) {
    v1::Value value;
    v1::List& list = *value.mutable_l();
    for (auto next : array) {
      ASSIGN_OR_RETURN(const json::value element, Checked(next));
      ASSIGN_OR_RETURN(*list.add_values(), ReadValue(element, depth));
    }
    return value;
  }

  absl::StatusOr<v1::Value> ReadValue(json::value source, size_t depth) {
    if (depth > kMaxJsonDepth) return item::NestingError();
    if (++values_ > kMaxJsonValues) return Invalid("the item is far over the limit of 400 KB");

    ASSIGN_OR_RETURN(const json::json_type type, Checked(source.type()));
    v1::Value value;
    switch (type) {
      case json::json_type::object: {
        ASSIGN_OR_RETURN(const json::object object, Checked(source.get_object()));
        ASSIGN_OR_RETURN(v1::Item members, ReadObject(object, depth + 1));
        return Untag(std::move(members));
      }
      case json::json_type::array: {
        ASSIGN_OR_RETURN(const json::array array, Checked(source.get_array()));
        return ReadList(array, depth + 1);
      }
      case json::json_type::string: {
        ASSIGN_OR_RETURN(*value.mutable_s(), Checked(source.get_string()));
        break;
      }
      case json::json_type::number: {
        ASSIGN_OR_RETURN(*value.mutable_n(), ReadNumber(source.raw_json_token()));
        break;
      }
      case json::json_type::boolean: {
        ASSIGN_OR_RETURN(const bool boolean, Checked(source.get_bool()));
        value.set_boolean(boolean);
        break;
      }
      case json::json_type::null:
        if (!Checked(source.is_null()).value_or(false)) {
          return Invalid("malformed JSON: a word that begins with n is not null");
        }
        value.set_null(true);
        break;
      default:  // simdjson 4 has a type for this, where 3 fails.
        return Invalid("malformed JSON: {}", JsonErrorMessage(simdjson::TAPE_ERROR));
    }
    return value;
  }

  size_t values_ = 0;
};

absl::StatusOr<v1::Item> ObjectFromJson(std::string_view text, size_t levels) {
  const simdjson::padded_string padded(text);
  json::parser parser(kMaxJsonBytes);
  ASSIGN_OR_RETURN(json::document document, Checked(parser.iterate(padded)));
  if (Checked(document.type()).value_or(json::json_type::null) != json::json_type::object) {
    return Invalid(R"(expected a JSON object, such as {{"id": "a", "count": 1}})");
  }
  ASSIGN_OR_RETURN(const json::object object, Checked(document.get_object()));
  ASSIGN_OR_RETURN(v1::Item item, JsonReader().ReadObject(object, 1));
  if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    return Invalid("malformed JSON: there is more after the object");
  }
  for (const auto& [name, value] : item.attributes()) {
    if (!NestsWithin(value, levels)) return item::NestingError();
  }
  return item;
}

}  // namespace

absl::StatusOr<v1::Item> ItemFromJson(std::string_view text) {
  return ObjectFromJson(text, item::kMaxNesting);
}

absl::StatusOr<v1::Item> EnvelopeFromJson(std::string_view text) {
  return ObjectFromJson(text, item::kMaxNesting + 1);
}

}  // namespace roundel::transfer
