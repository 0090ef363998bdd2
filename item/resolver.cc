#include "item/resolver.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "base/status.h"
#include "item/evaluate.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/operand_checks.h"
#include "item/paths.h"

namespace roundel::item {
namespace {

// Each is in the order of its enum.
constexpr auto kOperatorSpellings = std::to_array<std::string_view>(
    {"=", "<>", "<", "<=", ">", ">=", "BETWEEN", "IN", "attribute_exists", "attribute_not_exists",
     "attribute_type", "begins_with", "contains", "NOT", "AND", "OR"});
constexpr auto kFunctionSpellings =
    std::to_array<std::string_view>({"size", "if_not_exists", "list_append", "+", "-"});
constexpr auto kVerbSpellings = std::to_array<std::string_view>({"SET", "REMOVE", "ADD", "DELETE"});

template <typename Enum>
std::optional<Enum> Spelled(std::span<const std::string_view> spellings, std::string_view text) {
  const auto found = std::ranges::find(spellings, text);
  if (found == spellings.end()) return std::nullopt;
  return static_cast<Enum>(found - spellings.begin());
}

absl::Status CheckArity(const Syntax& call, size_t arity) {
  if (call.children.size() == arity) return absl::OkStatus();
  return Invalid(
      "Incorrect number of operands for operator or function; operator or function: {}, number of "
      "operands: {}",
      call.text, call.children.size());
}

// Resolves one expression.
class Resolver {
 public:
  Resolver(Grammar grammar, Placeholders& placeholders)
      : grammar_(grammar), placeholders_(placeholders) {}

  absl::StatusOr<Condition> ToCondition(const Syntax& syntax) {
    const auto op = Spelled<Operator>(kOperatorSpellings, syntax.text);
    if (op != Operator::kNot && op != Operator::kAnd && op != Operator::kOr) {
      return ToTest(op, syntax);
    }
    Condition condition{*op};
    for (const Syntax& child : syntax.children) {
      ASSIGN_OR_RETURN(condition.children.emplace_back(), ToCondition(child));
    }
    return condition;
  }

  absl::StatusOr<Action> ToAction(std::string_view verb, const Syntax& syntax) {
    Action action{*Spelled<Verb>(kVerbSpellings, verb)};
    ASSIGN_OR_RETURN(action.path, ToPath(syntax.children.front()));
    if (action.verb != Verb::kRemove) {
      ASSIGN_OR_RETURN(action.operand, ToOperand(syntax.children.back(), /*outermost=*/true));
    }
    RETURN_IF_ERROR(CheckOperands(verb, action));
    return action;
  }

  absl::StatusOr<Path> ToPath(const Syntax& syntax) {
    Path path;
    ASSIGN_OR_RETURN(path.attribute, ToName(syntax.children.front().text));
    for (const Syntax& step : std::span(syntax.children).subspan(1)) {
      if (step.kind == Syntax::Kind::kIndex) {
        path.steps.emplace_back(static_cast<uint32_t>(std::stoi(std::string(step.text))));
      } else {
        ASSIGN_OR_RETURN(path.steps.emplace_back(), ToName(step.text));
      }
    }
    if (syntax.children.size() > kMaxNesting) {
      return Invalid("The document path has too many nesting levels; nesting levels: {}",
                     syntax.children.size());
    }
    return path;
  }

 private:
  absl::StatusOr<Condition> ToTest(std::optional<Operator> op, const Syntax& syntax) {
    ASSIGN_OR_RETURN(std::vector<Operand> operands, ToOperands(syntax));
    if (!op) return MisplacedFunction(syntax.text);
    if (syntax.kind == Syntax::Kind::kCall) {
      RETURN_IF_ERROR(
          CheckArity(syntax, op == Operator::kExists || op == Operator::kNotExists ? 1 : 2));
    }
    Condition test{*op, std::move(operands)};
    RETURN_IF_ERROR(CheckOperands(syntax.text, test));
    return test;
  }

  absl::StatusOr<std::vector<Operand>> ToOperands(const Syntax& parent) {
    std::vector<Operand> operands;
    for (const Syntax& child : parent.children) {
      ASSIGN_OR_RETURN(operands.emplace_back(), ToOperand(child, /*outermost=*/false));
    }
    return operands;
  }

  // `outermost` is for the whole right side of a SET, the only place for list_append.
  absl::StatusOr<Operand> ToOperand(const Syntax& syntax, bool outermost) {
    if (syntax.kind == Syntax::Kind::kPath) return ToPath(syntax);
    if (syntax.kind == Syntax::Kind::kValue) return ToValue(syntax.text);
    ASSIGN_OR_RETURN(std::vector<Operand> arguments, ToOperands(syntax));
    const auto function = Spelled<Function>(kFunctionSpellings, syntax.text);
    if (!function || GrammarOf(syntax.text) != grammar_ ||
        (function == Function::kListAppend && !outermost)) {
      return MisplacedFunction(syntax.text);
    }
    RETURN_IF_ERROR(CheckArity(syntax, function == Function::kSize ? 1 : 2));
    Call call{*function, std::move(arguments)};
    RETURN_IF_ERROR(CheckOperands(syntax.text, call));
    return Operand(std::move(call));
  }

  // Where a function belongs; nothing if there is none of that name.
  static std::optional<Grammar> GrammarOf(std::string_view name) {
    if (Spelled<Operator>(kOperatorSpellings, name)) return Grammar::kCondition;
    const auto function = Spelled<Function>(kFunctionSpellings, name);
    if (!function) return std::nullopt;
    return function == Function::kSize ? Grammar::kCondition : Grammar::kUpdate;
  }

  absl::Status MisplacedFunction(std::string_view name) const {
    const std::optional<Grammar> home = GrammarOf(name);
    if (!home) return Invalid("Invalid function name; function: {}", Excerpt(name));
    if (home != grammar_) {
      return Invalid("The function is not allowed in {} expression; function: {}",
                     grammar_ == Grammar::kUpdate ? "an update" : "a condition", name);
    }
    return Invalid("The function is not allowed to be used this way in an expression; function: {}",
                   name);
  }

  absl::StatusOr<std::string> ToName(std::string_view text) {
    if (!text.starts_with('#')) return std::string(text);
    const std::string* name = placeholders_.UseName(text);
    if (name == nullptr) {
      return Invalid(
          "An expression attribute name used in the document path is not defined; attribute name: "
          "{}",
          Excerpt(text));
    }
    RETURN_IF_ERROR(CountSubstitution(name->size()));
    return *name;
  }

  absl::StatusOr<Value> ToValue(std::string_view text) {
    const Value* value = placeholders_.UseValue(text);
    if (value == nullptr) {
      return Invalid(
          "An expression attribute value used in expression is not defined; attribute value: {}",
          Excerpt(text));
    }
    RETURN_IF_ERROR(CountSubstitution(ValueSize(*value)));
    return *value;
  }

  // Every use counts, or a large value that is used a thousand times would fill the memory.
  absl::Status CountSubstitution(size_t bytes) {
    substituted_bytes_ += bytes;
    if (substituted_bytes_ <= kMaxSubstitutionBytes) return absl::OkStatus();
    return Invalid("Expression size has exceeded the maximum allowed size;");
  }

  const Grammar grammar_;
  Placeholders& placeholders_;
  size_t substituted_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Condition> ResolveCondition(const Syntax& root, Placeholders& placeholders) {
  return Resolver(Grammar::kCondition, placeholders).ToCondition(root);
}

absl::StatusOr<Update> ResolveUpdate(const Syntax& root, Placeholders& placeholders) {
  Resolver resolver(Grammar::kUpdate, placeholders);
  Update update;
  for (const Syntax& clause : root.children) {
    for (const Syntax& action : clause.children) {
      ASSIGN_OR_RETURN(update.actions.emplace_back(), resolver.ToAction(clause.text, action));
    }
    if (&*std::ranges::find(root.children, clause.text, &Syntax::text) != &clause) {
      return Invalid(R"(The "{}" section can only be used once in an update expression;)",
                     clause.text);
    }
  }
  RETURN_IF_ERROR(CheckDisjoint(UpdatedPaths(update).paths));
  return update;
}

absl::StatusOr<Projection> ResolveProjection(const Syntax& root, Placeholders& placeholders) {
  Resolver resolver(Grammar::kProjection, placeholders);
  Projection projection;
  for (const Syntax& path : root.children) {
    ASSIGN_OR_RETURN(projection.paths.emplace_back(), resolver.ToPath(path));
  }
  RETURN_IF_ERROR(CheckDisjoint(projection.paths));
  return projection;
}

std::string_view SpellingOf(Operator op) { return kOperatorSpellings[static_cast<size_t>(op)]; }

}  // namespace roundel::item
