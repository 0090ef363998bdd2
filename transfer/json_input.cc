#include "transfer/json_input.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>

#include "base/status.h"
#include "item/messages.h"
#include "router/dynamodb/reader.h"
#include "router/grpc/translate.h"
#include "transfer/plain_json.h"

namespace roundel::transfer {
namespace {

bool BeginsLikeEnvelope(std::string_view text) {
  for (const std::string_view token : {"{", R"("Item")", ":", "{"}) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with(token)) return false;
    text.remove_prefix(token.size());
  }
  return true;
}

absl::StatusOr<item::Item> TypedItem(const router::dynamodb::Reader& reader,
                                     const router::dynamodb::Field& field) {
  item::Item item = field.Item();
  RETURN_IF_ERROR(WithContext(reader.status(), "bad DynamoDB JSON"));
  return item;
}

// Fails for an object that only holds the items, as the answer to a Scan does.
absl::Status CheckNoWrapper(const v1::Item& keyless, const item::KeySchema& key) {
  for (const auto& [name, value] : keyless.attributes()) {
    const auto& elements = value.l().values();
    if (elements.empty() || !elements[0].m().attributes().contains(key.partition.name)) continue;
    return Invalid("the items are inside '{0}'; take them out, as with jq '.{0}[]'",
                   item::Excerpt(name));
  }
  return absl::OkStatus();
}

absl::StatusOr<item::Item> ParseRecord(std::string_view text, const item::KeySchema& key) {
  RETURN_IF_ERROR(CheckUtf8(text));
  if (BeginsLikeEnvelope(text)) {
    const router::dynamodb::Reader reader(text);
    if (reader.root().Entries("AttributeValue").size() <= 1) {
      return TypedItem(reader, reader.root()["Item"]);
    }
  }
  ASSIGN_OR_RETURN(v1::Item plain, ItemFromJson(text));
  const auto partition_key = plain.attributes().find(key.partition.name);
  if (partition_key == plain.attributes().end()) {
    RETURN_IF_ERROR(CheckNoWrapper(plain, key));
  } else if (partition_key->second.has_m()) {
    const router::dynamodb::Reader reader(text);
    return TypedItem(reader, reader.root());
  }
  return router::rpc::Take(plain);
}

// Whether this is the start of an object that is spread over lines, and a value must come next.
bool AwaitsValue(const std::string& text) {
  const char last = text[text.find_last_not_of(" \t\r\n")];
  return (text.starts_with("{\n") || text.starts_with("{\r\n")) &&
         (last == '[' || last == ',' || last == ':');
}

// Cuts a file into objects. It only matches braces, and leaves judging the text to the parser.
class ObjectCutter {
 public:
  explicit ObjectCutter(InputFile& file) : file_(file) {}

  // Skips to the next record, and returns whether there is one.
  bool Seek() {
    while (true) {
      file_.SkipByteOrderMark();
      const int c = file_.PeekByte();
      if (c == EOF) return false;
      if (c == (in_array_ ? ']' : '[')) {
        in_array_ = !in_array_;
      } else if (c != ',' && !absl::ascii_isspace(c)) {
        return true;
      }
      file_.Take();
    }
  }

  // Fails if there is no telling where the next record begins.
  absl::StatusOr<std::string> Take() {
    std::string text;
    const bool is_object = file_.PeekByte() == '{';
    if (in_array_ && !is_object) return Invalid("the array holds something other than an object");
    const bool whole = is_object ? TakeObject(text) : TakeLine(text);
    if (text.size() > kMaxJsonBytes) {
      return Invalid("a record takes over {} MB; an item is at most 400 KB", kMaxJsonBytes >> 20);
    }
    if (in_array_ && !whole) return Invalid("malformed JSON: an object or string is not closed");
    return text;
  }

  bool in_array() const { return in_array_; }

 private:
  bool TakeLine(std::string& text) {
    while (text.size() <= kMaxJsonBytes) {
      const int c = file_.Take();
      if (c == EOF || c == '\n') break;
      text += static_cast<char>(c);
    }
    return true;
  }

  bool TakeObject(std::string& text) {
    for (size_t depth = 0; text.size() <= kMaxJsonBytes;) {
      const int c = file_.Take();
      if (c == EOF) break;
      text += static_cast<char>(c);
      if (c == '"' && !TakeString(text)) break;
      if (c == '{') ++depth;
      if (c == '}' && --depth == 0) return true;
      // So that a line that was cut short does not take the next ones with it.
      if (c == '\n' && !in_array_ && file_.PeekByte() == '{' && !AwaitsValue(text)) break;
    }
    return false;
  }

  // From after its opening quote. No string goes on past the end of a line.
  bool TakeString(std::string& text) {
    while (text.size() <= kMaxJsonBytes) {
      const std::string_view ahead = file_.Peek();
      const auto is_plain = [](char c) { return c != '"' && c != '\\' && c != '\n'; };
      const std::string_view plain(ahead.begin(), std::ranges::find_if_not(ahead, is_plain));
      text += plain;
      file_.Skip(plain.size());

      const int c = file_.Take();
      if (c == EOF || c == '\n') break;
      text += static_cast<char>(c);
      if (c == '"') return true;
      if (c == '\\' && file_.PeekByte() != '\n') text += static_cast<char>(file_.Take());
    }
    return false;
  }

  InputFile& file_;
  bool in_array_ = false;
};

}  // namespace

absl::Status ReadJson(InputFile& file, const item::KeySchema& key, const RecordVisitor& visit) {
  ObjectCutter cutter(file);
  while (cutter.Seek()) {
    const uint64_t line = file.line();
    const absl::StatusOr<std::string> text = cutter.Take();
    RETURN_IF_ERROR(file.status());
    RETURN_IF_ERROR(WithContext(text.status(), fmt::format("line {}", line)));
    RETURN_IF_ERROR(visit(line, ParseRecord(*text, key)));
  }
  RETURN_IF_ERROR(file.status());
  if (cutter.in_array()) return Invalid("line {}: the file ends inside an array", file.line());
  return absl::OkStatus();
}

}  // namespace roundel::transfer
