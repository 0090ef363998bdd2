// What the reader's files share, and the only header that includes simdjson.
#pragma once

#include <simdjson.h>

#include <bit>
#include <optional>
#include <string>
#include <string_view>

#include "router/dynamodb/reader.h"

namespace roundel::router::dynamodb {

// Converts JSON to the model's types, and notes AWS's complaint if it is of another.
struct Dom {
  using Element = simdjson::dom::element;

  static Element ElementOf(const Field& field) { return std::bit_cast<Element>(field.element_); }
  static Dom Of(const Field& field) { return {*field.reader_}; }

  std::optional<std::string_view> String(Element element) const;
  std::optional<bool> Boolean(Element element) const;
  std::optional<std::string> Bytes(Element element) const;
  std::optional<simdjson::dom::array> List(Element element) const;
  // Each `type` is as for Field::Entries, or empty if it is not known.
  std::optional<simdjson::dom::object> Map(Element element, std::string_view type) const;
  // `nested` is for an element of a list or a value of a map.
  std::optional<simdjson::dom::object> Structure(Element element, std::string_view type,
                                                 bool nested) const;

  Wording wording() const { return reader.wording_; }
  bool IsMalformed() const { return !reader.malformed_.ok(); }
  std::nullopt_t Malformed(std::string_view message) const;
  // `type` is Java's name for the scalar that was expected.
  std::nullopt_t NotConvertible(Element element, std::string_view type) const;

  // Adds a step, and gives the field that it leads to.
  Field Reach(const Reader::Step& step, std::optional<Element> element) const;
  // Whether `count` more fields are within the bound. If not, the request is refused.
  bool HasRoomFor(size_t count) const;

  Reader& reader;
};

}  // namespace roundel::router::dynamodb
