#pragma once

#include <mutex>
#include <set>
#include <string>

#include "node/capacity/units.h"

namespace roundel::server {

// Tells whoever runs `roundel dev` why a table is throttled, the first time that it is. Many
// libraries make tables with a token rate, which other stand-ins for DynamoDB ignore. Any thread
// may call it.
class ThrottleAdvice {
 public:
  // `account` is a table or a global index.
  void Give(const wire::Table& account, capacity::Flow flow);

 private:
  std::mutex mu_;
  // Guarded by mu_. By name, so that a table which every test makes anew is explained once.
  std::set<std::string> explained_;
};

}  // namespace roundel::server
