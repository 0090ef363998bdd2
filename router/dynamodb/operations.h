// How the operations of router/ops/operations.h are read from DynamoDB's JSON.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "base/task.h"
#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"
#include "router/router.h"

namespace roundel::router::dynamodb {

// Its views last until the work ends.
struct Call {
  // Null if the request is only decoded, and so its work never starts.
  Router* router = nullptr;
  std::string_view request_id;
  std::string_view host;
  const Caller* caller = nullptr;
  bool first_attempt = false;
  Admission::Ticket* ticket = nullptr;

  template <typename Request>
  auto Send(Request request) const {
    return router->Execute(*caller, std::move(request), kDefaultTimeout, first_attempt, ticket);
  }

  // A transaction's token. One that the client gives names the transaction in whichever call it
  // comes, so that call's being a first attempt says nothing.
  std::string_view ChooseToken(std::optional<std::string_view> given) {
    if (given) first_attempt = false;
    return given.value_or(request_id);
  }
};

// Ends with the body of the response.
using Work = Task<absl::StatusOr<std::string>>;

// Each is defined in the file of its subject. It is not a coroutine: the JSON is gone when it
// returns, so the work must own all that it needs. The work is dropped unstarted if reading found a
// fault.
#define ROUNDEL_DECLARE(Name, ...) Work Name(const Field& input, Call call);
ROUNDEL_OPERATIONS(ROUNDEL_DECLARE, ROUNDEL_SKIP, ROUNDEL_DECLARE)
#undef ROUNDEL_DECLARE

// The usual work: executes `request`, and has `encode(Writer&, const Response&)` write the members
// of the response.
template <typename Request, typename Encode>
Work Execute(Call call, Request request, Encode encode) {
  CO_ASSIGN_OR_RETURN(const auto response, co_await call.Send(std::move(request)));
  Writer out;
  encode(out, response);
  co_return std::move(out).Finish();
}

}  // namespace roundel::router::dynamodb
