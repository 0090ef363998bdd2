#include "cli/item_flags.h"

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

}  // namespace

Syntax<v1::Item> JsonItem() { return {"JSON", transfer::ItemFromJson}; }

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

}  // namespace roundel::cli
