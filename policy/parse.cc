#include <absl/strings/ascii.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <utility>

#include "base/simdjson_compat.h"
#include "base/status.h"
#include "item/messages.h"
#include "policy/arn.h"
#include "policy/policy.h"

namespace roundel::policy {
namespace {

using Json = simdjson::dom::element;
using Members = std::map<std::string_view, Json>;
using Strings = std::vector<std::string>;

constexpr std::string_view kDenyAll =
    R"({"Statement":{"Effect":"Deny","Action":"*","Resource":"*"}})";

// `known` is empty if any name will do.
absl::StatusOr<Members> MembersOf(Json json, std::string_view what,
                                  std::initializer_list<std::string_view> known = {}) {
  simdjson::dom::object object;
  if (json.get(object) != simdjson::SUCCESS) return Invalid("{} must be an object", what);
  Members members;
  for (const auto [name, value] : object) {
    if (known.size() > 0 && std::ranges::count(known, name) == 0) {
      return Invalid("the element {} is not supported in {}", item::Excerpt(name), what);
    }
    if (!members.emplace(name, value).second) {
      return Invalid("{} appears twice in {}", item::Excerpt(name), what);
    }
  }
  return members;
}

// A list of one may be written without its brackets.
absl::StatusOr<std::vector<Json>> ElementsOf(Json json, std::string_view what) {
  simdjson::dom::array array;
  if (json.get(array) != simdjson::SUCCESS) return std::vector{json};
  std::vector<Json> elements;
  for (const Json element : array) elements.push_back(element);
  if (elements.empty()) return Invalid("{} is an empty list", item::Excerpt(what));
  return elements;
}

absl::StatusOr<Strings> StringsOf(Json json, std::string_view what) {
  ASSIGN_OR_RETURN(const std::vector<Json> elements, ElementsOf(json, what));
  Strings strings;
  for (const Json element : elements) {
    if (std::string_view text; element.get(text) == simdjson::SUCCESS) {
      strings.emplace_back(text);
    } else if (element.is_bool() || element.is_int64()) {
      strings.push_back(simdjson::minify(element));
    } else {
      return Invalid("{} must be a string or a list of strings", item::Excerpt(what));
    }
  }
  return strings;
}

// Empty unless it is a string.
std::string_view TextOf(const Members& members, std::string_view name) {
  std::string_view text;
  const auto found = members.find(name);
  return found != members.end() && found->second.get(text) == simdjson::SUCCESS ? text : "";
}

absl::Status AddAction(const std::string& action, Statement::Names& names) {
  if (action != "*" && std::ranges::count(action, ':') != 1) {
    return Invalid("'{}' is not an action such as dynamodb:GetItem", item::Excerpt(action));
  }
  ASSIGN_OR_RETURN(names.patterns.emplace_back(),
                   Pattern::Parse(action, {.wildcards = true, .ignore_case = true}));
  return absl::OkStatus();
}

// Takes a pattern in lower case.
bool CanBe(std::string_view service, std::string_view pattern) {
  const size_t wildcard = pattern.find_first_of("*?");
  return wildcard == std::string_view::npos ? pattern == service
                                            : service.starts_with(pattern.substr(0, wildcard));
}

// A team's policy also has statements for S3, KMS and the rest, with condition keys of their own.
bool IsForOtherServices(const Members& statement) {
  const auto found = statement.find("Action");
  if (found == statement.end()) return false;
  return std::ranges::none_of(
      StringsOf(found->second, "Action").value_or(Strings{"*"}), [](const std::string& action) {
        const std::string service = absl::AsciiStrToLower(action.substr(0, action.find(':')));
        return CanBe("dynamodb", service) || CanBe("roundel", service) ||
               CanBe("application-autoscaling", service);
      });
}

absl::Status AddResource(const std::string& resource, Statement::Names& names) {
  const std::optional<Arn> arn = resource == "*" ? Arn{"*", "*"} : ParseArn(resource);
  if (!arn) {
    return Invalid("'{}' is neither * nor an ARN such as arn:aws:dynamodb:*:*:table/orders",
                   item::Excerpt(resource));
  }
  if (!CanBe("dynamodb", arn->service)) return absl::OkStatus();
  ASSIGN_OR_RETURN(names.patterns.emplace_back(),
                   Pattern::Parse(arn->resource, {.wildcards = true, .variables = true}));
  return absl::OkStatus();
}

absl::StatusOr<Statement::Names> ParseNames(const Members& statement, const std::string& element,
                                            decltype(AddAction) add) {
  const auto plain = statement.find(element);
  const auto negated = statement.find("Not" + element);
  if ((plain == statement.end()) == (negated == statement.end())) {
    return Invalid("there must be either {0} or Not{0}", element);
  }
  Statement::Names names{.negated = plain == statement.end()};
  ASSIGN_OR_RETURN(const Strings texts,
                   StringsOf((names.negated ? negated : plain)->second, element));
  for (const std::string& text : texts) RETURN_IF_ERROR(add(text, names));
  return names;
}

absl::Status AddPrincipal(const std::string& principal, Statement& statement) {
  const std::optional<Arn> arn = ParseArn(principal);
  const std::string_view name = arn && arn->service == "iam" ? arn->resource : "";
  const bool account =
      principal.size() == kAccount.size() && std::ranges::all_of(principal, absl::ascii_isdigit);
  if (principal == "*") {
    statement.principals.everyone = true;
  } else if (account || name == "root") {
    // To allow an account is to leave it to the policies of its keys.
    if (statement.denies) statement.principals.everyone = true;
  } else if ((name.starts_with("user/") || name.starts_with("role/")) && !name.ends_with('/') &&
             name.find('*') == std::string_view::npos) {
    statement.principals.users.emplace_back(name.substr(name.rfind('/') + 1));
  } else {
    return Invalid("the principal '{}' is not supported; give * or {}", item::Excerpt(principal),
                   UserArn("NAME"));
  }
  return absl::OkStatus();
}

absl::Status ParsePrincipals(const Members& members, Holder holder, Statement& statement) {
  const auto found = members.find("Principal");
  if (holder == Holder::kKey) {
    statement.principals.everyone = true;
    return found == members.end() ? absl::OkStatus() : Invalid("a key's policy has no Principal");
  }
  if (found == members.end()) return Invalid("a resource's policy needs a Principal");
  if (TextOf(members, "Principal") == "*") return AddPrincipal("*", statement);
  // No service of AWS's ever calls, so one that is named matches nobody.
  ASSIGN_OR_RETURN(const Members kinds, MembersOf(found->second, "Principal", {"AWS", "Service"}));
  if (kinds.empty()) return Invalid("Principal is empty");
  for (const auto& [kind, json] : kinds) {
    ASSIGN_OR_RETURN(const Strings principals, StringsOf(json, kind));
    if (kind != "AWS") continue;
    for (const std::string& each : principals) RETURN_IF_ERROR(AddPrincipal(each, statement));
  }
  return absl::OkStatus();
}

absl::Status ParseConditions(Json json, std::vector<Condition>& conditions) {
  ASSIGN_OR_RETURN(const Members operators, MembersOf(json, "Condition"));
  for (const auto& [operation, tests] : operators) {
    ASSIGN_OR_RETURN(const Members keys, MembersOf(tests, item::Excerpt(operation)));
    if (keys.empty()) return Invalid("{} tests no key", item::Excerpt(operation));
    for (const auto& [key, operands] : keys) {
      ASSIGN_OR_RETURN(const Strings values, StringsOf(operands, key));
      ASSIGN_OR_RETURN(conditions.emplace_back(), Condition::Parse(operation, key, values));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Statement> ParseStatement(Json json, Holder holder) {
  ASSIGN_OR_RETURN(const Members members,
                   MembersOf(json, "a statement",
                             {"Sid", "Effect", "Principal", "Action", "NotAction", "Resource",
                              "NotResource", "Condition"}));
  const std::string_view effect = TextOf(members, "Effect");
  if (effect != "Allow" && effect != "Deny") return Invalid("Effect must be Allow or Deny");
  Statement statement{.denies = effect == "Deny"};
  RETURN_IF_ERROR(ParsePrincipals(members, holder, statement));
  ASSIGN_OR_RETURN(statement.actions, ParseNames(members, "Action", AddAction));
  if (IsForOtherServices(members)) return statement;
  ASSIGN_OR_RETURN(statement.resources, ParseNames(members, "Resource", AddResource));
  if (const auto found = members.find("Condition"); found != members.end()) {
    RETURN_IF_ERROR(ParseConditions(found->second, statement.conditions));
  }
  return statement;
}

absl::StatusOr<std::vector<Statement>> ParseDocument(std::string_view document, Holder holder) {
  if (document.size() > kMaxDocumentBytes) {
    return Invalid("it has {} bytes, and may have {}", document.size(), kMaxDocumentBytes);
  }
  simdjson::dom::parser parser;
  Json root;
  if (const auto error = parser.parse(std::string(document)).get(root)) {
    return Invalid("it is not JSON: {}", JsonErrorMessage(error));
  }
  ASSIGN_OR_RETURN(const Members members,
                   MembersOf(root, "the document", {"Version", "Id", "Statement"}));
  const std::string_view version = TextOf(members, "Version");
  const bool variables = version == "2012-10-17";
  if (members.contains("Version") && !variables && version != "2008-10-17") {
    return Invalid("Version must be 2012-10-17");
  }
  // IAM would take it for plain text, and a Deny would then never apply.
  if (!variables && document.find("${") != std::string_view::npos) {
    return Invalid(R"(variables need "Version": "2012-10-17")");
  }
  if (!members.contains("Statement")) return Invalid("it has no Statement");

  ASSIGN_OR_RETURN(const std::vector<Json> all, ElementsOf(members.at("Statement"), "Statement"));
  std::vector<Statement> statements;
  for (const Json json : all) {
    absl::StatusOr<Statement> statement = ParseStatement(json, holder);
    if (!statement.ok()) {
      return WithContext(statement.status(), fmt::format("statement {}", statements.size() + 1));
    }
    statements.push_back(*std::move(statement));
  }
  return statements;
}

}  // namespace

absl::StatusOr<Policy> Policy::Parse(std::string_view document, Holder holder) {
  absl::StatusOr<std::vector<Statement>> statements = ParseDocument(document, holder);
  if (!statements.ok()) return WithContext(statements.status(), "Invalid policy document");
  Policy policy;
  policy.statements_ = *std::move(statements);
  for (const Statement& statement : policy.statements_) {
    for (const Condition& condition : statement.conditions) {
      if (condition.key() <= Key::kFullTableScan) policy.tests_items_ = true;
    }
  }
  return policy;
}

Policy Policy::Load(std::string_view document, Holder holder) {
  absl::StatusOr<Policy> policy = Parse(document, holder);
  return policy.ok() ? *std::move(policy) : *Parse(kDenyAll, Holder::kKey);
}

}  // namespace roundel::policy
