#pragma once

#include <future>
#include <optional>
#include <utility>

#include "base/task.h"
#include "cluster/proxy.h"
#include "net/tcp_link.h"

namespace roundel::server {

// Hands a task's result to another thread.
template <typename T>
Task<> Fulfil(Task<T> task, std::promise<T> promise) {
  promise.set_value(co_await task);
}

// A client of the nodes on a loop of its own, for a command that talks to them without a router.
// Destroying it abandons what it runs.
class Session {
 public:
  // `cluster` is as ReadTls checked it.
  explicit Session(cluster::Proxy::Options options, const net::Tls& cluster = {})
      : network_(std::in_place, loop_, net::TlsContext::Load(cluster).value()),
        proxy_({loop_, *network_}, std::move(options)) {
    loop_.Start();
  }
  ~Session() {
    network_.reset();
    loop_.DropWork();
  }

  // Runs the coroutine errand(loop, client, arguments...) on the loop.
  template <typename T, typename... Arguments>
  std::future<T> Run(Task<T> (*errand)(Loop&, cluster::Proxy&, Arguments...),
                     std::type_identity_t<Arguments>... arguments) {
    std::promise<T> promise;
    std::future<T> result = promise.get_future();
    loop_.Post(
        [this, task = Fulfil(errand(loop_, proxy_, std::move(arguments)...),
                             std::move(promise))]() mutable { tasks_.Spawn(std::move(task)); });
    return result;
  }

 private:
  net::SocketLoop loop_;
  std::optional<net::TcpNetwork> network_;
  cluster::Proxy proxy_;
  TaskScope tasks_;
};

}  // namespace roundel::server
