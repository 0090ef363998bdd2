#include "cli/item_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <cstdio>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/terminal.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

absl::StatusOr<v1::Item> NamesFromJson(std::string_view text) {
  ASSIGN_OR_RETURN(v1::Item names, transfer::ItemFromJson(text));
  for (const auto& [placeholder, name] : names.attributes()) {
    if (!name.has_s()) return Invalid("{} must stand for a string", placeholder);
  }
  return names;
}

// Cuts standard input into objects, which may share a line or span several. It only matches
// braces, and leaves judging the text to the parser.
class ObjectSplitter {
 public:
  // Skips to the next object, and returns whether there is one.
  bool Seek() {
    int c = Read();
    while (c != EOF && absl::ascii_isspace(c)) c = Read();
    first_line_ = line_;
    return std::ungetc(c, stdin) != EOF;
  }

  absl::StatusOr<std::string> Take() {
    std::string text;
    int depth = 0;
    bool quoted = false;
    bool escaped = false;
    for (int c = Read(); c != EOF; c = Read()) {
      if (text.size() == transfer::kMaxJsonBytes) {
        return Invalid("an object takes over {} MB; an item is at most 400 KB",
                       transfer::kMaxJsonBytes >> 20);
      }
      text += static_cast<char>(c);
      if (quoted) {
        quoted = escaped || c != '"';
        escaped = !escaped && c == '\\';
      } else if (c == '"') {
        quoted = true;
      } else if (c == '{' || c == '}') {
        depth += c == '{' ? 1 : -1;
      }
      if (depth <= 0 && !quoted) break;
    }
    return text;
  }

  // Where the latest object began.
  uint64_t first_line() const { return first_line_; }

 private:
  int Read() {
    const int c = getc_unlocked(stdin);
    if (c == '\n') ++line_;
    return c;
  }

  uint64_t line_ = 1;
  uint64_t first_line_ = 1;
};

absl::Status VisitJson(const absl::StatusOr<std::string>& text, uint64_t index,
                       const ItemVisitor& visit, JsonParser parse) {
  RETURN_IF_ERROR(text.status());
  ASSIGN_OR_RETURN(v1::Item item, parse(*text));
  return visit(std::move(item), index);
}

}  // namespace

Syntax<v1::Item> JsonItem() { return {"JSON", transfer::ItemFromJson}; }

absl::StatusOr<std::string> ConditionOf(const std::string& argument,
                                        google::protobuf::Map<std::string, std::string>& names,
                                        google::protobuf::Map<std::string, v1::Value>& values) {
  if (!absl::StartsWith(absl::StripLeadingAsciiWhitespace(argument), "{")) return argument;
  ASSIGN_OR_RETURN(const v1::Item wanted, transfer::ItemFromJson(argument));
  std::vector<std::string> tests;
  for (const auto& [name, value] : wanted.attributes()) {
    const std::string placeholder = fmt::format("roundel_key{}", tests.size());
    names["#" + placeholder] = name;
    values[":" + placeholder] = value;
    tests.push_back(fmt::format("#{0} = :{0}", placeholder));
  }
  return absl::StrJoin(tests, " AND ");
}

void ItemFlags::DeclareTable(Command& command) {
  command.Flag("TABLE", Text(""), table, "The table's name", Command::Required());
}

void ItemFlags::DeclareValues(Command& command) {
  command.Flag("--values", JsonItem(), values, R"(Values in expressions: {":one": 1})");
}

void ItemFlags::DeclareCommon(Command& command) {
  command.Flag("--names", Syntax<v1::Item>{"JSON", NamesFromJson}, names,
               R"(Names in expressions: {"#y": "year"})");
  command.Switch("--consumed", consumed, "Print the units and bytes consumed to standard error");
  DeclareRemote(command, remote);
}

void ReadFlags::DeclareReading(Command& command) {
  command.Flag("--projection", Text("EXPRESSION"), projection, "Print only these attributes");
  command.Switch("--consistent", consistent, "See every acknowledged write, at twice the cost");
  DeclareCommon(command);
}

CostReport::~CostReport() {
  if (!wanted_) return;
  PrintNote(fmt::format("consumed {} {} unit{} for {} bytes", units_, kind_, units_ == 1 ? "" : "s",
                        bytes_));
}

absl::Status ForEachItem(const std::string& argument, const ItemVisitor& visit, JsonParser parse) {
  if (argument != "-") return VisitJson(argument, 0, visit, parse);

  if (isatty(STDIN_FILENO) != 0) PrintNote("reading JSON objects; press Ctrl-D to end");
  ObjectSplitter input;
  for (uint64_t index = 0; input.Seek(); ++index) {
    if (const absl::Status status = VisitJson(input.Take(), index, visit, parse); !status.ok()) {
      return WithContext(status, fmt::format("line {}", input.first_line()));
    }
  }
  if (std::ferror(stdin) != 0) return absl::DataLossError("cannot read standard input");
  return absl::OkStatus();
}

}  // namespace roundel::cli
