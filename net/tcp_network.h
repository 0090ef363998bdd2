#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "net/link.h"
#include "net/socket_loop.h"
#include "net/tls_context.h"

namespace roundel::net {

class TcpLink;

// A loop's links, each a TCP connection. A link closes at once if its peer refuses or dies, in 2 s
// for each address that it cannot connect to, and within 8 s if its peer falls silent.
class TcpNetwork final : public Network {
 public:
  explicit TcpNetwork(SocketLoop& loop, TlsContext cluster = {})
      : loop_(loop), tls_(std::move(cluster)) {}
  // Stops the loop and cuts the links.
  ~TcpNetwork() override;

  std::shared_ptr<Link> Dial(const std::string& address, LinkHandler& handler) override;
  // Makes a link of a connection that a peer dialled.
  void Adopt(Descriptor socket, LinkHandler& handler);

 private:
  std::shared_ptr<TcpLink> NewLink(LinkHandler& handler);

  SocketLoop& loop_;
  TlsContext tls_;
  std::vector<std::weak_ptr<TcpLink>> links_;
};

}  // namespace roundel::net
