#include <cstdio>
#include <string>
#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "item/vector.h"

namespace roundel::cli {
namespace {

struct SearchFlags : ItemFlags {
  std::string index;
  std::string vector;
  uint32_t top = 10;
  std::string condition;
  std::string projection;
};

absl::Status SetSearchVector(const std::string& argument, v1::SearchVectorsRequest& request) {
  std::string text = argument;
  if (argument == "-") {
    text.resize(transfer::kMaxJsonBytes);
    text.resize(std::fread(text.data(), 1, text.size(), stdin));
  }
  absl::Status refusal = Invalid("give the vector as a JSON array of 32-bit numbers");
  const absl::StatusOr<v1::Item> holder = transfer::ItemFromJson(R"({"":)" + text + "}");
  if (!holder.ok() || holder->attributes_size() != 1) return refusal;
  const v1::Value& list = holder->attributes().begin()->second;
  if (!list.has_l()) return refusal;
  for (const v1::Value& element : list.l().values()) {
    const absl::StatusOr<item::Number> number = item::Number::Parse(element.n());
    const std::optional<float> value = number.ok() ? item::ToFloat(*number) : std::nullopt;
    if (!value) return refusal;
    request.add_search_vector(*value);
  }
  return absl::OkStatus();
}

absl::Status RunSearch(const SearchFlags& flags) {
  auto request = flags.NewRequest<v1::SearchVectorsRequest>();
  request.set_index_name(flags.index);
  RETURN_IF_ERROR(SetSearchVector(flags.vector, request));
  request.set_top_k(flags.top);
  request.set_projection_expression(flags.projection);
  ASSIGN_OR_RETURN(*request.mutable_search_condition_expression(),
                   ConditionOf(flags.condition, *request.mutable_expression_attribute_names(),
                               *request.mutable_expression_attribute_values()));
  ASSIGN_OR_RETURN(const v1::SearchVectorsResponse response,
                   Explain(flags.remote.Connect().SearchVectors(std::move(request))));
  for (const v1::SearchResult& result : response.results()) {
    PrintLine(fmt::format(R"({{"score":{},"item":{}}})", result.score(),
                          transfer::ItemToJson(result.item())));
  }
  if (flags.consumed) PrintNote(fmt::format("searched for {} bytes", response.request_bytes()));
  return absl::OkStatus();
}

}  // namespace

void DeclareSearchCommand(Command& root) {
  Command& command = root.Subcommand("search", "Print the items that are nearest to a vector", R"(
  roundel search songs by_sound '[0.9, 0.1, 0.3]'
  roundel search songs by_sound '[0.9, 0.1, 0.3]' --top 3 --where '{"genre": "soul"}'
  roundel search songs by_sound - < embedding.json)");
  SearchFlags& flags = command.Runs(RunSearch);
  flags.DeclareTable(command);
  command.Flag("INDEX", Text(""), flags.index, "A vector index", Command::Required());
  command.Flag("VECTOR", Text(""), flags.vector,
               "A JSON array, or - to read it from standard input", Command::Required());
  command.Flag("--top", Integer<uint32_t>(1), flags.top, "How many items, up to 100",
               Command::Default("10"));
  command.Flag("--where", Text("CONDITION"), flags.condition,
               "The values of the index's hash key and filters,\nas JSON or as an expression");
  command.Flag("--projection", Text("EXPRESSION"), flags.projection, "Print only these attributes");
  flags.DeclareValues(command);
  flags.DeclareCommon(command);
}

}  // namespace roundel::cli
