#include "transfer/xml.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/status.h"

namespace roundel::transfer {
namespace {

constexpr int kDeepestXml = 16;
constexpr int kMostXmlElements = 100'000;
constexpr std::string_view kXmlSpace = " \t\r\n";
constexpr std::array<std::pair<std::string_view, char>, 5> kXmlEntities = {
    {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}}};

void AppendXmlCharacter(std::string& out, uint32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  int following = 1;
  if (code >= 0x800) following = code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xff80U >> following) | (code >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80U | ((code >> (6 * following)) & 0x3fU));
}

// Takes what stands between '&' and ';'.
bool AppendXmlReference(std::string& out, std::string_view name) {
  for (const auto& [entity, character] : kXmlEntities) {
    if (name != entity) continue;
    out += character;
    return true;
  }
  if (!name.starts_with('#')) return false;
  const bool hexadecimal = name.starts_with("#x");
  name.remove_prefix(hexadecimal ? 2 : 1);
  uint32_t code = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(end - name.size(), end, code, hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end || code > 0x10ffff) return false;
  AppendXmlCharacter(out, code);
  return true;
}

// Each method returns false if the document is malformed.
class XmlParser {
 public:
  explicit XmlParser(std::string_view document) : rest_(document) {}

  bool ReadDocument(XmlElement& root) {
    return SkipProlog() && Skip("<") && ReadElement(root, 1) && SkipProlog() && rest_.empty();
  }

 private:
  bool Skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  // Passes over `end` too.
  std::optional<std::string_view> TakeThrough(std::string_view end) {
    const size_t place = rest_.find(end);
    if (place == std::string_view::npos) return std::nullopt;
    const std::string_view taken = rest_.substr(0, place);
    rest_.remove_prefix(place + end.size());
    return taken;
  }

  std::string_view TakeUntilAny(std::string_view ends) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kXmlSpace), rest_.size()));
  }

  bool SkipProlog() {
    for (;;) {
      SkipSpace();
      if (Skip("<?")) {
        if (!TakeThrough("?>")) return false;
      } else if (Skip("<!--")) {
        if (!TakeThrough("-->")) return false;
      } else {
        return true;
      }
    }
  }

  // From after its '<'.
  bool ReadElement(XmlElement& element, int depth) {
    element.name = TakeUntilAny(" \t\r\n/<>\"'&!?");
    if (element.name.empty() || depth > kDeepestXml || ++elements_ > kMostXmlElements) return false;
    for (;;) {
      TakeUntilAny("/<>\"'");
      if (Skip("/>")) return true;
      if (Skip(">")) return ReadContent(element, depth);
      const bool value = Skip("\"") ? TakeThrough("\"").has_value() : Skip("'") && TakeThrough("'");
      if (!value) return false;
    }
  }

  bool ReadContent(XmlElement& element, int depth) {
    for (;;) {
      element.text += TakeUntilAny("<&");
      if (Skip("</")) {
        if (!Skip(element.name)) return false;
        SkipSpace();
        return Skip(">");
      }
      if (!ReadMarkup(element, depth)) return false;
    }
  }

  bool ReadMarkup(XmlElement& parent, int depth) {
    if (Skip("&")) {
      const std::optional<std::string_view> name = TakeThrough(";");
      return name && AppendXmlReference(parent.text, *name);
    }
    if (Skip("<![CDATA[")) {
      const std::optional<std::string_view> text = TakeThrough("]]>");
      parent.text += text.value_or("");
      return text.has_value();
    }
    if (Skip("<!--")) return TakeThrough("-->").has_value();
    return Skip("<") && ReadElement(parent.children.emplace_back(), depth + 1);
  }

  std::string_view rest_;
  int elements_ = 0;
};

}  // namespace

std::string XmlElement::TextOf(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &XmlElement::name);
  return found == children.end() ? "" : found->text;
}

absl::StatusOr<XmlElement> ParseXml(std::string_view document) {
  XmlElement root;
  if (!XmlParser(document).ReadDocument(root)) return Invalid("it is not well-formed XML");
  return root;
}

std::string XmlEscaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>') {
      out += fmt::format("&#{};", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out;
}

}  // namespace roundel::transfer
