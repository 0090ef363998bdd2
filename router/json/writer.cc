#include "router/json/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/overloaded.h"
#include "item/messages.h"

namespace roundel::router::json {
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

void WriteScalar(Writer& out, const std::string& string) { out.String(string); }
void WriteScalar(Writer& out, const item::Number& number) { out.String(number.ToString()); }
void WriteScalar(Writer& out, const item::Binary& binary) {
  out.String(item::Base64(binary.bytes));
}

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

Writer& Writer::Value(const item::Value& value) {
  BeginObject().Key(item::NameOf(value.type()));
  std::visit(Overloaded{
                 [this](const item::Null& /*null*/) { Boolean(true); },
                 [this](const bool& truth) { Boolean(truth); },
                 [this](const item::Map& map) { Item(map); },
                 [this](const item::List& list) {
                   BeginArray();
                   for (const item::Value& element : list) Value(element);
                   EndArray();
                 },
                 [this]<typename Member>(const item::Set<Member>& set) {
                   BeginArray();
                   for (const Member& member : set.members()) WriteScalar(*this, member);
                   EndArray();
                 },
                 [this](const auto& scalar) { WriteScalar(*this, scalar); },
             },
             value.variant());
  return EndObject();
}

Writer& Writer::Item(const item::Item& item) {
  BeginObject();
  for (const auto& [name, value] : item) Key(name).Value(value);
  return EndObject();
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

}  // namespace roundel::router::json
