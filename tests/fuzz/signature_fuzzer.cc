// The input is what a client sends, from the request line on.
#include <algorithm>
#include <optional>

#include "base/check.h"
#include "net/http/parser.h"
#include "router/http/invocation.h"
#include "router/http/verifier.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {
namespace {

using net::http::Message;
using net::http::Parser;

constexpr size_t kMaxBodyBytes = 100;
// The time of the seeds.
constexpr WallTime kNow(1'440'938'160s);

std::optional<Message> FirstRequest(std::string_view bytes, size_t piece) {
  Parser parser(Parser::Kind::kRequests, kMaxBodyBytes);
  while (!bytes.empty() && parser.unfinished()) {
    const std::span<char> space = parser.space();
    CHECK(!space.empty(), "the parser waits for bytes that it has no room for");
    const size_t count = bytes.copy(space.data(), std::min(piece, space.size()));
    bytes.remove_prefix(count);
    parser.Received(count);
  }
  if (parser.state() != Parser::State::kDone) return std::nullopt;
  return parser.message();
}

void CheckSignature(const Message& request) {
  auto authorization = router::http::ParseAuthorization(request.headers);
  if (!authorization.ok()) return;
  static router::http::Verifier verifier({.access_key = "id", .secret_key = "secret"});
  const net::http::Digest body = net::http::Sha256(request.body);
  const absl::Status as_sent = verifier.Verify(request, body, *authorization, kNow);

  static net::http::Signer forger("another secret");
  const std::string timestamp = net::http::FormatTimestamp(authorization->time);
  const net::http::Digest::Hex forged =
      forger.Sign(request, body, {timestamp, authorization->scope, authorization->signed_headers});
  authorization->signature = forged.view();
  CHECK(!as_sent.ok() && !verifier.Verify(request, body, *authorization, kNow).ok(),
        "a request passed without the secret");
}

}  // namespace

void Fuzz(std::string_view input) {
  const std::optional<Message> request = FirstRequest(input, input.size());
  const std::optional<Message> trickled = FirstRequest(input, 1 + input.size() % 7);
  if (!request || !trickled) return;
  CHECK(request->body == trickled->body && request->headers.size() == trickled->headers.size(),
        "the request depends on how its bytes arrive");
  CheckSignature(*request);
  const router::http::Invocation invocation = router::http::InvocationOf(request->headers);
  CHECK(!invocation.first_attempt || !invocation.id.empty(), "a first attempt has no id");
}

}  // namespace roundel
