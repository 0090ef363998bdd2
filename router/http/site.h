#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/task.h"
#include "net/address.h"
#include "net/http/message.h"

namespace roundel::router {
class Scheduler;
}  // namespace roundel::router

namespace roundel::router::http {

struct Page {
  int status = 200;
  std::string_view content_type;  // A static string.
  // Whole lines, beyond those that every response has.
  std::string headers;
  std::string body;
};

// Answers every request of a server, in place of DynamoDB's protocol. It runs on the router's loop.
using Site =
    std::function<Task<Page>(Scheduler&, const net::Origin&, const net::http::Message& request)>;

}  // namespace roundel::router::http
