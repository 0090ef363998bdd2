#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"
#include "item/encoded.h"

namespace roundel::router::dynamodb {

// Writes one JSON object, which is open from the start.
//
//   out.Key("Table").BeginObject().Key("ItemCount").Integer(0).EndObject();
class Writer {
 public:
  Writer();

  Writer& Key(std::string_view name);
  Writer& BeginObject();
  Writer& EndObject();
  Writer& BeginArray();
  Writer& EndArray();

  Writer& String(std::string_view text);
  Writer& Integer(int64_t number);
  Writer& Count(uint64_t number) { return Integer(static_cast<int64_t>(number)); }
  // Always with a decimal point. `number` is finite.
  Writer& Double(double number);
  Writer& Boolean(bool truth);
  // In seconds since 1970, to the millisecond.
  Writer& Time(WallTime time);
  Writer& Time(int64_t unix_millis) { return Time(FromUnixMillis(unix_millis)); }
  // A map of AttributeValues.
  Writer& Item(const item::EncodedItem& item);
  Writer& Item(const item::Item& item) { return Item(item::EncodedItem(item)); }

  std::string Finish() &&;

 private:
  Writer& Raw(std::string_view value);
  Writer& Close(char bracket);
  void Quote(std::string_view text);

  // Every value is followed by a comma, which a closing bracket replaces.
  std::string text_;
};

}  // namespace roundel::router::dynamodb
