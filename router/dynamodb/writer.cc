#include "router/dynamodb/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "item/messages.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kUsualBodyBytes = 512;

bool NeedsEscape(char c) { return static_cast<uint8_t>(c) < 0x20 || c == '"' || c == '\\'; }

// The length of the text before the first byte that needs an escape.
size_t PlainPrefix(std::string_view text) {
  constexpr size_t kBlock = 32;
  size_t length = 0;
  // Without an early exit inside a block, the compiler vectorises it.
  for (; length + kBlock <= text.size(); length += kBlock) {
    uint8_t found = 0;
    for (size_t i = 0; i < kBlock; ++i) {
      const auto c = static_cast<uint8_t>(text[length + i]);
      found |= static_cast<uint8_t>(c < 0x20) | static_cast<uint8_t>(c == '"') |
               static_cast<uint8_t>(c == '\\');
    }
    if (found != 0) break;
  }
  while (length < text.size() && !NeedsEscape(text[length])) ++length;
  return length;
}

// For EncodedItem::Walk.
struct ItemWriter {
  static bool IsArray(item::Type type) {
    return type >= item::Type::kStringSet && type <= item::Type::kList;
  }

  void BeginMap() const { out.BeginObject(); }
  void EndMap() const { out.EndObject(); }
  void BeginEntry(std::string_view name) const { out.Key(name); }
  void EndEntry() const {}
  void BeginValue(item::Type type) const {
    out.BeginObject().Key(item::NameOf(type));
    if (type == item::Type::kNull) out.Boolean(true);
    if (IsArray(type)) out.BeginArray();
  }
  void EndValue(item::Type type) const {
    if (IsArray(type)) out.EndArray();
    out.EndObject();
  }
  void BeginElement() const {}
  void EndElement() const {}
  void Bool(bool truth) const { out.Boolean(truth); }
  void String(std::string_view text) const { out.String(text); }
  void Bytes(std::string_view bytes) const { out.String(item::Base64(bytes)); }
  void Number(const item::Number& number) const { out.String(number.ToString()); }

  Writer& out;
};

}  // namespace

Writer::Writer() {
  text_.reserve(kUsualBodyBytes);
  BeginObject();
}

Writer& Writer::Key(std::string_view name) {
  Quote(name);
  text_ += ':';
  return *this;
}

Writer& Writer::BeginObject() {
  text_ += '{';
  return *this;
}

Writer& Writer::BeginArray() {
  text_ += '[';
  return *this;
}

Writer& Writer::EndObject() { return Close('}'); }
Writer& Writer::EndArray() { return Close(']'); }

Writer& Writer::String(std::string_view text) {
  Quote(text);
  text_ += ',';
  return *this;
}

Writer& Writer::Integer(int64_t number) {
  const fmt::format_int digits(number);
  return Raw({digits.data(), digits.size()});
}

Writer& Writer::Double(double number) {
  std::string digits = fmt::to_string(number);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return Raw(digits);
}

Writer& Writer::Boolean(bool truth) { return Raw(truth ? "true" : "false"); }

Writer& Writer::Time(WallTime time) {
  const auto millis = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  return Raw(fmt::format("{:.3f}", std::chrono::duration<double>(millis).count()));
}

Writer& Writer::Item(const item::EncodedItem& item) {
  ItemWriter writer{*this};
  item.Walk(writer);
  return *this;
}

std::string Writer::Finish() && {
  EndObject();
  text_.pop_back();
  return std::move(text_);
}

Writer& Writer::Raw(std::string_view value) {
  text_ += value;
  text_ += ',';
  return *this;
}

Writer& Writer::Close(char bracket) {
  if (text_.back() == ',') text_.pop_back();
  text_ += bracket;
  text_ += ',';
  return *this;
}

void Writer::Quote(std::string_view text) {
  text_ += '"';
  while (true) {
    const size_t plain = PlainPrefix(text);
    text_.append(text.substr(0, plain));
    if (plain == text.size()) break;
    const char special = text[plain];
    if (special == '"' || special == '\\') {
      text_ += {'\\', special};
    } else {
      fmt::format_to(std::back_inserter(text_), "\\u{:04x}", static_cast<int>(special));
    }
    text.remove_prefix(plain + 1);
  }
  text_ += '"';
}

}  // namespace roundel::router::dynamodb
