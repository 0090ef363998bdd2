#include "router/access/item_use.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/status.h"
#include "item/key_condition.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// In the order of their enumerations.
constexpr auto kSelectNames = std::to_array<std::string_view>(
    {"", "ALL_ATTRIBUTES", "ALL_PROJECTED_ATTRIBUTES", "SPECIFIC_ATTRIBUTES", "COUNT"});
constexpr auto kReturnValuesNames =
    std::to_array<std::string_view>({"NONE", "ALL_OLD", "UPDATED_OLD", "ALL_NEW", "UPDATED_NEW"});

void AddAttributesOf(const item::Operand& operand, std::set<std::string>& names) {
  if (const auto* path = std::get_if<item::Path>(&operand)) names.insert(path->attribute);
  if (const auto* call = std::get_if<item::Call>(&operand)) {
    for (const item::Operand& argument : call->arguments) AddAttributesOf(argument, names);
  }
}

absl::StatusOr<Expressions> TreesOf(ExpressionTexts texts, const Substitutions& substitutions,
                                    const Expressions& trees) {
  texts.none_takes_values = "there is no expression that takes values";
  return ParseExpressions(texts, substitutions, trees);
}

// `item` may be a key.
ItemUse UseOfItem(const cluster::Table& table, const item::Item& item) {
  ItemUse use{.select = ImpliedSelect(false)};
  use.AddAttributes(item);
  if (const item::Value* key = item.Find(table.schema.partition.name)) {
    use.partition_keys.push_back({*key});
  }
  return use;
}

absl::StatusOr<ItemUse> UseOfWrite(const cluster::Table& table, const item::Item& item,
                                   const std::optional<std::string>& update, const auto& options) {
  ItemUse use = UseOfItem(table, item);
  ASSIGN_OR_RETURN(const Expressions trees,
                   TreesOf({.update = update, .condition = options.condition_expression},
                           options.substitutions, options.trees));
  use.AddAttributes(trees);
  ReturnValues wanted = ReturnValues::kNone;
  if constexpr (requires { options.return_values; }) wanted = options.return_values;
  use.Returns(wanted, options.return_item_on_condition_failure);
  return use;
}

absl::Status AddProjection(const auto& read, const Expressions& given, ItemUse& use) {
  ASSIGN_OR_RETURN(const Expressions trees,
                   TreesOf({.projection = read.projection_expression}, {read.names}, given));
  use.AddAttributes(trees);
  use.select = ImpliedSelect(trees.projection.has_value());
  return absl::OkStatus();
}

// Nothing unless the condition gives each attribute exactly one value.
std::optional<item::List> PartitionKeyIn(const item::KeyCondition& condition,
                                         const std::vector<item::KeyAttribute>& attributes) {
  item::List key;
  for (const item::KeyAttribute& attribute : attributes) {
    const auto& terms = condition.terms;
    if (std::ranges::count(terms, attribute.name, &item::KeyTerm::attribute) != 1) return {};
    const auto term = std::ranges::find(terms, attribute.name, &item::KeyTerm::attribute);
    if (term->op != item::Operator::kEqual) return {};
    key.push_back(term->values.front());
  }
  return key.empty() ? std::nullopt : std::optional(std::move(key));
}

absl::StatusOr<ItemUse> UseOfPage(const cluster::Table& table,
                                  const std::optional<std::string>& key_condition,
                                  const PageOptions& options) {
  ASSIGN_OR_RETURN(const Expressions trees, TreesOf({.key_condition = key_condition,
                                                     .filter = options.filter_expression,
                                                     .projection = options.projection_expression},
                                                    options.substitutions, options.trees));
  ItemUse use{.select = kSelectNames.at(static_cast<size_t>(options.select))};
  if (use.select.empty()) {
    use.select = ImpliedSelect(trees.projection.has_value(), options.index_name.has_value());
  }
  use.AddAttributes(trees);
  if (trees.key_condition) {
    auto key = PartitionKeyIn(*trees.key_condition, PartitionKeyOf(table, options.index_name));
    if (key) use.partition_keys.push_back(*std::move(key));
  }
  return use;
}

}  // namespace

void ItemUse::AddAttributes(const item::Item& item) {
  for (const item::Attribute& attribute : item) attributes.insert(attribute.name);
}

void ItemUse::AddAttributes(const Expressions& trees) {
  if (trees.key_condition) {
    for (const item::KeyTerm& term : trees.key_condition->terms) attributes.insert(term.attribute);
  }
  if (trees.update) {
    for (const item::Action& action : trees.update->actions) {
      attributes.insert(action.path.attribute);
      AddAttributesOf(action.operand, attributes);
    }
  }
  for (const std::optional<item::Condition>* test : {&trees.condition, &trees.filter}) {
    if (!*test) continue;
    for (const std::string_view name : item::AttributesIn(**test)) attributes.emplace(name);
  }
  if (trees.projection) {
    for (const item::Path& path : trees.projection->paths) attributes.insert(path.attribute);
  }
}

void ItemUse::Returns(ReturnValues wanted, bool item_on_condition_failure) {
  const auto name = [](ReturnValues each) {
    return kReturnValuesNames.at(static_cast<size_t>(each));
  };
  return_values = {name(wanted)};
  if (item_on_condition_failure) return_values.push_back(name(ReturnValues::kAllOld));
  const bool whole = item_on_condition_failure || wanted == ReturnValues::kAllOld ||
                     wanted == ReturnValues::kAllNew;
  select = whole || wanted != ReturnValues::kNone ? ImpliedSelect(!whole) : "";
}

std::vector<item::KeyAttribute> PartitionKeyOf(const cluster::Table& table,
                                               const std::optional<std::string>& index_name) {
  if (!index_name) return {table.schema.partition};
  const cluster::Index* index = table.FindIndex(*index_name);
  return index != nullptr ? index->schema.partition : std::vector<item::KeyAttribute>();
}

std::string_view ImpliedSelect(bool projects, bool of_index) {
  Select select = of_index ? Select::kAllProjectedAttributes : Select::kAllAttributes;
  if (projects) select = Select::kSpecificAttributes;
  return kSelectNames.at(static_cast<size_t>(select));
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const PutItemRequest& request) {
  return UseOfWrite(table, request.item, std::nullopt, request.options);
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const UpdateItemRequest& request) {
  return UseOfWrite(table, request.key, request.update_expression, request.options);
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const DeleteItemRequest& request) {
  return UseOfWrite(table, request.key, std::nullopt, request.options);
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const TransactWrite& write) {
  return UseOfWrite(table, write.item, write.update_expression, write);
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const WriteRequest& write) {
  ItemUse use = UseOfItem(table, write.encoded ? write.encoded->Decode() : write.item);
  use.Returns(ReturnValues::kNone, false);
  return use;
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const GetItemRequest& request) {
  ItemUse use = UseOfItem(table, request.key);
  RETURN_IF_ERROR(AddProjection(request, request.trees, use));
  return use;
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const TransactGet& get) {
  ItemUse use = UseOfItem(table, get.key);
  RETURN_IF_ERROR(AddProjection(get, {}, use));
  return use;
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const TableKeys& keys) {
  ItemUse use;
  for (const item::Item& key : keys.keys) {
    ItemUse one = UseOfItem(table, key);
    if (one.partition_keys.empty()) return ItemUse::Everything();
    use.partition_keys.push_back(std::move(one.partition_keys.front()));
    use.attributes.merge(one.attributes);
  }
  RETURN_IF_ERROR(AddProjection(keys, keys.trees, use));
  return use;
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const ListItemVersionsRequest& request) {
  ItemUse use = UseOfItem(table, request.key);
  use.everything = true;
  return use;
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const QueryRequest& request) {
  return UseOfPage(table, request.key_condition_expression, request.options);
}

absl::StatusOr<ItemUse> UseOf(const cluster::Table& table, const ScanRequest& request) {
  ASSIGN_OR_RETURN(ItemUse use, UseOfPage(table, std::nullopt, request.options));
  use.partition_keys.clear();
  return use;
}

}  // namespace roundel::router
