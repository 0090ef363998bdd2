#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/messages.h"
#include "item/validate.h"
#include "router/partiql/bind.h"

namespace roundel::router::partiql {
namespace {

// `place` is how messages name a value within its attribute: "root.a[1]".
absl::StatusOr<item::Value> ValueAt(const std::string& place, const Term& term,
                                    const item::List& parameters);

absl::StatusOr<item::List> ElementsAt(const std::string& place, const Term& term,
                                      const item::List& parameters) {
  item::List list;
  for (const Term& child : term.children) {
    const std::string inner = fmt::format("{}[{}]", place, list.size());
    ASSIGN_OR_RETURN(list.emplace_back(), ValueAt(inner, child, parameters));
  }
  return list;
}

// An item has no place, and each of its attributes is a root.
absl::StatusOr<item::Map> EntriesAt(const std::string& place, const Term& tuple,
                                    const item::List& parameters) {
  std::vector<item::Attribute> entries;
  for (size_t i = 0; i < tuple.children.size(); i += 2) {
    const Term& key = tuple.children[i];
    const std::string* name = key.kind == Term::Kind::kString ? &key.text : nullptr;
    if (key.kind == Term::Kind::kParameter) name = parameters[key.parameter].As<std::string>();
    if (name == nullptr) {
      return Invalid("A name in a tuple must be a string in single quotes at {}",
                     key.at.ToString());
    }
    const std::string inner = place.empty() ? "root" : place + "." + item::Excerpt(*name);
    ASSIGN_OR_RETURN(item::Value value, ValueAt(inner, tuple.children[i + 1], parameters));
    entries.push_back({*name, std::move(value)});
  }
  return item::Map(std::move(entries));
}

template <typename Member>
absl::StatusOr<item::Value> SetOf(item::List values) {
  std::vector<Member> members;
  for (item::Value& value : values) {
    auto* member = value.As<Member>();
    if (member == nullptr) {
      return Invalid(
          "Unsupported data type in Bag. DynamoDB only supports either numbers or strings in bags");
    }
    members.push_back(std::move(*member));
  }
  return item::Set<Member>::Of(std::move(members));
}

absl::StatusOr<item::Value> BagAt(const std::string& place, const Term& bag,
                                  const item::List& parameters) {
  ASSIGN_OR_RETURN(item::List values, ElementsAt(place, bag, parameters));
  if (values.empty()) return Invalid("Empty bags are not supported");
  if (values.front().type() == item::Type::kNumber) return SetOf<item::Number>(std::move(values));
  if (values.front().type() == item::Type::kBinary) return SetOf<item::Binary>(std::move(values));
  return SetOf<std::string>(std::move(values));
}

absl::StatusOr<item::Value> ValueAt(const std::string& place, const Term& term,
                                    const item::List& parameters) {
  switch (term.kind) {
    case Term::Kind::kString:
      return item::Value(term.text);
    case Term::Kind::kNumber: {
      absl::StatusOr<item::Number> number = item::Number::Parse(term.text);
      if (!number.ok()) return Invalid("{} under {}", MessageOf(number.status()), place);
      return item::Value(*std::move(number));
    }
    case Term::Kind::kConstant:
      if (term.text == "MISSING") break;
      return term.text == "NULL" ? item::Value() : item::Value(term.text == "TRUE");
    case Term::Kind::kParameter:
      return parameters[term.parameter];
    case Term::Kind::kList:
      return ElementsAt(place, term, parameters);
    case Term::Kind::kBag:
      return BagAt(place, term, parameters);
    case Term::Kind::kTuple:
      return EntriesAt(place, term, parameters);
    default:
      break;
  }
  return Invalid("Unsupported data type: {} under key {} at {}", term.text, place,
                 term.at.ToString());
}

}  // namespace

absl::StatusOr<item::Value> BindValue(const Term& term, const item::List& parameters) {
  ASSIGN_OR_RETURN(item::Value value, ValueAt("root", term, parameters));
  RETURN_IF_ERROR(item::ValidateValue(value));
  return value;
}

absl::StatusOr<item::Item> BindItem(const Term& term, const item::List& parameters) {
  if (term.kind == Term::Kind::kTuple) return EntriesAt("", term, parameters);
  if (term.kind == Term::Kind::kParameter) {
    if (const auto* map = parameters[term.parameter].As<item::Map>()) return *map;
  }
  return Invalid("Unsupported operation: Inserting anything but a single tuple at {}",
                 term.at.ToString());
}

absl::Status CheckArity(const Term& call, size_t operands) {
  if (call.children.size() == operands) return absl::OkStatus();
  return Invalid(
      "Incorrect number of operands for operator or function; operator or function: {}, number of "
      "operands: {}",
      call.text, call.children.size());
}

absl::Status UnknownFunction(const Term& call) {
  return Invalid("Unrecognized function: {} at {}", call.text, call.at.ToString());
}

}  // namespace roundel::router::partiql
