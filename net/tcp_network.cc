#include "net/tcp_network.h"

#include "net/tcp_link.h"

namespace roundel::net {

TcpNetwork::~TcpNetwork() {
  loop_.Stop();
  for (const std::weak_ptr<TcpLink>& weak : links_) {
    if (const std::shared_ptr<TcpLink> link = weak.lock()) link->Cut();
  }
}

std::shared_ptr<Link> TcpNetwork::Dial(const std::string& address, LinkHandler& handler) {
  std::shared_ptr<TcpLink> link = NewLink(handler);
  link->Dial(address);
  return link;
}

void TcpNetwork::Adopt(Descriptor socket, LinkHandler& handler) {
  NewLink(handler)->Accept(std::move(socket));
}

std::shared_ptr<TcpLink> TcpNetwork::NewLink(LinkHandler& handler) {
  auto link = std::make_shared<TcpLink>(loop_, tls_, handler);
  std::erase_if(links_, [](const std::weak_ptr<TcpLink>& weak) { return weak.expired(); });
  links_.push_back(link);
  return link;
}

}  // namespace roundel::net
