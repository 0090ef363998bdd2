#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "net/grpc_loop.h"
#include "net/link.h"
#include "net/tls.h"

namespace roundel::net {

class GrpcLink;

// Dials links, each a gRPC stream on a connection of its own. A link closes at once if its peer
// refuses or dies, in 2 s if it cannot connect, and within 8 s if its peer falls silent.
class GrpcNetwork final : public Network {
 public:
  explicit GrpcNetwork(GrpcLoop& loop, Tls cluster = {}) : loop_(loop), tls_(std::move(cluster)) {}
  // Stops the loop and cuts the links, so that the loop can drain.
  ~GrpcNetwork() override;

  std::shared_ptr<Link> Dial(const std::string& address, LinkHandler& handler) override;

 private:
  GrpcLoop& loop_;
  Tls tls_;
  std::vector<std::weak_ptr<GrpcLink>> links_;
};

}  // namespace roundel::net
