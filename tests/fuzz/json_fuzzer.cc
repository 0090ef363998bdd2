// The input is an operation's name, a space and a request's body. A name of Application Auto
// Scaling's has its prefix.
#include <simdjson.h>

#include <string>

#include "base/check.h"
#include "net/http/text.h"
#include "router/dynamodb/protocol.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {

void Fuzz(std::string_view input) {
  const std::string_view name = net::http::TakeUntil(input, ' ');
  const std::string target =
      fmt::format("{}{}", name.starts_with("AnyScale") ? "" : "DynamoDB_20120810.", name);
  const absl::Status status = router::dynamodb::Decode(target, input);
  if (status.ok()) return;

  const router::dynamodb::Response response = router::dynamodb::ErrorResponse(status);
  CHECK(response.status == 400, response.body);
  static simdjson::dom::parser parser;
  CHECK(parser.parse(response.body).is_object(), "the error is not valid JSON in UTF-8");
}

}  // namespace roundel
