#include "router/dynamodb/reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/simdjson_compat.h"
#include "base/status.h"
#include "item/messages.h"
#include "item/utf8.h"
#include "item/validate.h"
#include "router/dynamodb/dom.h"
#include "router/dynamodb/errors.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kMaxConstraintsReported = 10;
// A parser holds about fifteen times the largest body that it has seen.
constexpr size_t kMaxParserBytesKept = size_t{1} << 20;
constexpr size_t kMaxEchoBytes = 4096;
constexpr size_t kMinNameLength = 3;
constexpr size_t kMaxNameLength = 255;

thread_local simdjson::dom::parser parser;

// As Java prints collections. What does not fit is left out, but every bracket is closed.
void Echo(Dom::Element element, std::string& text) {
  if (element.is_string()) {
    const std::string_view string = element.get_string().value_unsafe();
    text += string.size() <= kMaxEchoBytes ? std::string(string) : item::Excerpt(string);
    return;
  }
  if (!element.is_array() && !element.is_object()) {
    text += simdjson::minify(element);
    return;
  }
  bool first = true;
  const auto has_room = [&] {
    if (!std::exchange(first, false)) text += ", ";
    if (text.size() < kMaxEchoBytes) return true;
    text += "...";
    return false;
  };
  if (element.is_array()) {
    text += '[';
    for (const Dom::Element member : simdjson::dom::array(element)) {
      if (!has_room()) break;
      Echo(member, text);
    }
    text += ']';
    return;
  }
  text += '{';
  for (const auto [name, value] : simdjson::dom::object(element)) {
    if (!has_room()) break;
    text += item::Excerpt(name) + '=';
    Echo(value, text);
  }
  text += '}';
}

std::optional<size_t> LengthOf(Dom::Element element) {
  if (element.is_string()) return item::Utf16Length(element.get_string().value_unsafe());
  if (element.is_array()) return simdjson::dom::array(element).size();
  if (element.is_object()) return simdjson::dom::object(element).size();
  return std::nullopt;
}

// A fraction is dropped, and what is out of range becomes the nearest integer.
int64_t IntegerOf(Dom::Element number) {
  if (number.is_int64()) return number.get_int64().value_unsafe();
  const double value = number.get_double().value_unsafe();
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  return value < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

void CheckName(const Field& field, std::string_view name, size_t least, NameCheck check) {
  const size_t length = check == NameCheck::kUnits
                            ? item::Utf16Length(name)
                            : name.size() - std::ranges::count_if(name, item::ContinuesCharacter);
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  std::vector<std::string> broken;
  if (length < least)
    broken.push_back(fmt::format("have length greater than or equal to {}", least));
  if (length > kMaxNameLength) {
    broken.push_back(fmt::format("have length less than or equal to {}", kMaxNameLength));
  }
  if (!std::ranges::all_of(name, fits) || (name.empty() && least > 1)) {
    broken.emplace_back("satisfy regular expression pattern: [a-zA-Z0-9_.-]+");
  }
  if (check == NameCheck::kCharacters) std::ranges::reverse(broken);
  for (const std::string& must : broken) {
    field.Break(must);
    if (check == NameCheck::kOneFault) break;
  }
}

// simdjson reads no integer beyond 64 bits, and AWS does. With an exponent it reads as a double.
std::string WithLongIntegersAsDoubles(std::string_view json) {
  constexpr size_t kLongInteger = 20;
  std::string widened;
  bool quoted = false;
  while (!json.empty()) {
    size_t length = 1;
    if (!quoted) length = std::max(length, json.find_first_not_of("0123456789+-.eE"));
    if (quoted && json.front() == '\\') length = 2;
    if (json.front() == '"') quoted = !quoted;
    const std::string_view token = json.substr(0, length);
    widened += token;
    if (token.size() >= kLongInteger && token.find_first_of(".eE") == std::string_view::npos) {
      widened += "e0";
    }
    json.remove_prefix(token.size());
  }
  return widened;
}

simdjson::error_code Parse(std::string_view body, Dom::Element& root) {
  const simdjson::error_code error = parser.parse(body.data(), body.size()).get(root);
  if (!IsJsonNumberError(error)) return error;
  const std::string widened = WithLongIntegersAsDoubles(body);
  return parser.parse(widened.data(), widened.size()).get(root);
}

// Of the last character of `text`, with which the body begins.
std::string PlaceOfEnd(std::string_view text) {
  const size_t column = text.size() - (text.rfind('\n') + 1);
  return fmt::format("line {} column {}", 1 + std::ranges::count(text, '\n'), column);
}

}  // namespace

std::string_view TableNameIn(std::string_view name_or_arn) {
  if (!name_or_arn.starts_with("arn:")) return name_or_arn;
  // arn:partition:dynamodb:region:account:table/name
  std::array<std::string_view, 5> parts;
  std::string_view rest = name_or_arn;
  for (std::string_view& part : parts) {
    part = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  constexpr std::string_view kResource = "table/";
  if (parts[2] != "dynamodb" || !rest.starts_with(kResource)) return name_or_arn;
  return rest.substr(kResource.size());
}

Field Field::operator[](std::string_view member) const {
  const Dom dom = Dom::Of(*this);
  std::optional<Dom::Element> element;
  std::optional<simdjson::dom::object> object;
  if (present_) {
    const Reader::Step& own = reader_->steps_[step_];
    object =
        dom.Structure(Dom::ElementOf(*this), own.type, own.kind != Reader::Step::Kind::kMember);
  }
  if (Dom::Element found; object && object->at_key(member).get(found) == simdjson::SUCCESS) {
    element = found;
  }
  Field field = dom.Reach({.parent = step_, .name = member}, element);
  field.parent_present_ = object.has_value();
  return field;
}

Field Field::Required() const {
  if (!present_ && parent_present_) Break("not be null");
  return *this;
}

void Field::RequireStrictly(
    std::initializer_list<std::pair<std::string_view, std::string_view>> members) const {
  const std::string_view body = reader_->body_;
  absl::Status missing;
  for (const auto& [name, type] : members) {
    const Dom::Element object = Dom::ElementOf(*this);
    if (Dom::Element member; object.at_key(name).get(member) != simdjson::SUCCESS) {
      missing.Update(Invalid("missing field `{}` at {}", name, PlaceOfEnd(body)));
    } else if (member.is_null()) {
      constexpr std::string_view kNull = "null";
      const size_t at = std::min(body.find(kNull, body.find(name)), body.size());
      Dom::Of(*this).Malformed(fmt::format("invalid type: null, expected {} at {}", type,
                                           PlaceOfEnd(body.substr(0, at + kNull.size()))));
    }
  }
  reader_->malformed_.Update(missing);
}

Field Field::Length(size_t least, size_t most) const {
  const std::optional<size_t> length = present_ ? LengthOf(Dom::ElementOf(*this)) : std::nullopt;
  if (!length) return *this;
  if (*length < least) Break(fmt::format("have length greater than or equal to {}", least));
  if (*length > most) Break(fmt::format("have length less than or equal to {}", most));
  return *this;
}

Field Field::Range(int64_t least, int64_t most) const {
  if (!present_ || !Dom::ElementOf(*this).is_number()) return *this;
  const int64_t value = IntegerOf(Dom::ElementOf(*this));
  if (value < least) Break(fmt::format("have value greater than or equal to {}", least));
  if (value > most) Break(fmt::format("have value less than or equal to {}", most));
  return *this;
}

void Field::Break(std::string_view must) const { BreakRule(fmt::format("Member must {}", must)); }

void Field::BreakRule(std::string_view rule, Notation notation) const {
  if (reader_->stopped_ || reader_->broken_.size() == kMaxConstraintsReported) return;
  std::string value;
  if (!present_) {
    value = " null";
  } else if (notation == Notation::kJson) {
    value = fmt::format(" '{}'", item::Excerpt(simdjson::minify(Dom::ElementOf(*this))));
  } else if (reader_->wording_ != Wording::kStreams) {
    Echo(Dom::ElementOf(*this), value);
    value = fmt::format(" '{}'", value);
  }
  reader_->broken_.push_back(
      fmt::format("Value{} at '{}' failed to satisfy constraint: {}", value, path(), rule));
}

void Field::StopIfBroken() const { reader_->stopped_ = !reader_->broken_.empty(); }

std::optional<std::string_view> Field::String() const {
  return present_ ? Dom::Of(*this).String(Dom::ElementOf(*this)) : std::nullopt;
}

std::optional<std::string> Field::OwnedString() const {
  return std::optional<std::string>(String());
}

std::optional<int64_t> Field::Integer() const {
  if (!present_) return std::nullopt;
  const Dom::Element element = Dom::ElementOf(*this);
  if (element.is_number()) return IntegerOf(element);
  // The model's only 64-bit parameters are rates.
  const std::string_view name = reader_->steps_[step_].name;
  const bool wide = name.find("Units") != std::string_view::npos;
  return Dom::Of(*this).NotConvertible(element, wide ? "Long" : "Integer");
}

std::optional<double> Field::Double() const {
  if (!present_) return std::nullopt;
  const Dom::Element element = Dom::ElementOf(*this);
  if (!element.is_number()) return Dom::Of(*this).NotConvertible(element, "Double");
  return element.get_double().value_unsafe();
}

std::optional<bool> Field::Boolean() const {
  return present_ ? Dom::Of(*this).Boolean(Dom::ElementOf(*this)) : std::nullopt;
}

std::optional<std::string> Field::Bytes() const {
  return present_ ? Dom::Of(*this).Bytes(Dom::ElementOf(*this)) : std::nullopt;
}

std::vector<Field> Field::List() const {
  const Dom dom = Dom::Of(*this);
  const auto list = present_ ? dom.List(Dom::ElementOf(*this)) : std::nullopt;
  std::vector<Field> fields;
  if (!list || !dom.HasRoomFor(list->size())) return fields;
  fields.reserve(list->size());
  for (const Dom::Element element : *list) {
    const Reader::Step step{step_, Reader::Step::Kind::kElement, {}, fields.size() + 1};
    fields.push_back(dom.Reach(step, element).Required());
  }
  return fields;
}

std::vector<std::pair<std::string_view, Field>> Field::Entries(std::string_view type) const {
  const Dom dom = Dom::Of(*this);
  const auto map = present_ ? dom.Map(Dom::ElementOf(*this), type) : std::nullopt;
  std::vector<std::pair<std::string_view, Field>> entries;
  if (!map || !dom.HasRoomFor(map->size())) return entries;
  entries.reserve(map->size());
  for (const auto [name, element] : *map) {
    const Reader::Step step{step_, Reader::Step::Kind::kEntry, name, 0, type};
    entries.emplace_back(name, dom.Reach(step, element).Required());
  }
  return entries;
}

std::optional<size_t> Field::OneOf(std::span<const std::string_view> names) const {
  const std::optional<std::string_view> text = String();
  if (!text) return std::nullopt;
  const auto found = std::ranges::find(names, *text);
  if (found != names.end()) return found - names.begin();
  Break(fmt::format("satisfy enum value set: [{}]", fmt::join(names, ", ")));
  return std::nullopt;
}

std::string Field::TableName(NameCheck check) const {
  const std::optional<std::string_view> text = String();
  if (!text) return {};
  const std::string_view name = TableNameIn(*text);
  // DynamoDB first checks what may be a name or an ARN, and then the name.
  CheckName(*this, name, text->empty() ? 1 : kMinNameLength, check);
  return std::string(name);
}

std::optional<std::string> Field::IndexName() const {
  std::optional<std::string> name = OwnedString();
  if (name) CheckName(*this, *name, kMinNameLength, NameCheck::kCharacters);
  return name;
}

void Field::Unsupported() const {
  if (present_) Refuse(NotSupported(reader_->steps_[step_].name));
}

void Field::Refuse(absl::Status status) const { reader_->refusal_.Update(std::move(status)); }

void Field::RefuseInstead(absl::Status status) const {
  if (!status.ok()) reader_->refusal_ = std::move(status);
}

bool Field::IsRefused() const { return !reader_->refusal_.ok(); }

void Field::UseWording(Wording wording) const { reader_->wording_ = wording; }

std::string Field::path() const {
  std::string path;
  for (size_t at = step_; at != 0; at = reader_->steps_[at].parent) {
    const Reader::Step& step = reader_->steps_[at];
    std::string part = step.kind == Reader::Step::Kind::kElement ? std::to_string(step.position)
                                                                 : item::Excerpt(step.name);
    if (step.kind == Reader::Step::Kind::kMember) {
      part.front() = absl::ascii_tolower(part.front());
    } else {
      part += ".member";
    }
    path.insert(0, path.empty() ? part : part + '.');
  }
  return path;
}

Reader::Reader(std::string_view body) : body_(body), root_(*this, 0) {
  Dom::Element element;
  const simdjson::error_code error = Parse(body, element);
  const bool is_object = error == simdjson::SUCCESS && element.is_object();
  root_ = Dom{*this}.Reach({}, is_object ? std::optional(element) : std::nullopt);
  if (error == simdjson::DEPTH_ERROR) {
    malformed_ = item::NestingError();
  } else if (!is_object) {
    malformed_ = SerializationError(error == simdjson::SUCCESS ? "The body is not a JSON object"
                                                               : JsonErrorMessage(error));
  }
}

Reader::~Reader() {
  if (parser.capacity() > kMaxParserBytesKept) parser = simdjson::dom::parser();
}

absl::Status Reader::status() const {
  RETURN_IF_ERROR(malformed_);
  if (!broken_.empty()) {
    return Invalid("{} validation error{} detected: {}", broken_.size(),
                   broken_.size() == 1 ? "" : "s", absl::StrJoin(broken_, "; "));
  }
  return refusal_;
}

}  // namespace roundel::router::dynamodb
