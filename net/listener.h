#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "net/address.h"
#include "net/descriptor.h"
#include "net/socket_loop.h"

namespace roundel::net {

// A port, on every address of a host. Clients that connect before Start wait for it.
class Listener final : private Watcher {
 public:
  // The error says what to do about it, but does not repeat the address.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const Address& address);
  ~Listener() override { Close(); }

  // With the port that was picked, if 0 was asked for.
  const Address& address() const { return address_; }

  // These two are for the loop's thread. The listener must last until the loop has stopped, and
  // may then be started on another.
  void Start(SocketLoop& loop, absl::AnyInvocable<void(Descriptor)> on_accepted);
  void Close();

 private:
  explicit Listener(Address address) : address_(std::move(address)) {}

  void OnReady(uint32_t events) override;
  void AcceptAll();

  Address address_;
  std::vector<Descriptor> sockets_;
  SocketLoop* loop_ = nullptr;
  absl::AnyInvocable<void(Descriptor)> on_accepted_;
  bool resumption_due_ = false;
};

}  // namespace roundel::net
