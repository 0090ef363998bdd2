// Either end of a link. Private to this folder.
//
// Each end sends kPreface, and then messages: a length of four bytes, least significant first,
// and that many bytes of frames. An empty message says only that its sender is alive.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "net/endpoint.h"
#include "net/link.h"
#include "net/socket_loop.h"
#include "net/stream.h"
#include "net/tls_context.h"

namespace roundel::net {

// Private to this folder.

// Bytes that have been read from a connection and not yet used.
class Inbox {
 public:
  std::string_view bytes() const { return {buffer_.get() + begin_, end_ - begin_}; }
  void Drop(size_t count) { begin_ += count; }

  // Where to read to, in order that bytes() come to `wanted`, which is more than they are now.
  std::span<char> Space(size_t wanted) {
    const std::string_view held = bytes();
    const size_t capacity = std::max(wanted, kUsualBytes);
    if (capacity != capacity_) {
      auto resized = std::make_unique_for_overwrite<char[]>(capacity);  // NOLINT(*-c-arrays)
      std::ranges::copy(held, resized.get());
      buffer_ = std::move(resized);
      capacity_ = capacity;
    } else if (begin_ > 0) {
      std::ranges::copy(held, buffer_.get());
    }
    begin_ = 0;
    end_ = held.size();
    return {buffer_.get() + end_, capacity_ - end_};
  }
  void Received(size_t count) { end_ += count; }

 private:
  static constexpr size_t kUsualBytes = 128 << 10;

  std::unique_ptr<char[]> buffer_;  // NOLINT(*-c-arrays): a vector would touch every page.
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

inline constexpr std::string_view kPreface = "roundel1";

// Other threads only queue frames; the socket is used on the loop alone, and the frames of a whole
// turn of the loop share one write. A link keeps itself alive until it has ended.
class TcpLink final : public Link, public std::enable_shared_from_this<TcpLink>, private Watcher {
 public:
  TcpLink(SocketLoop& loop, TlsContext tls, LinkHandler& handler)
      : loop_(loop), tls_(std::move(tls)), handler_(handler) {}

  // A link begins with one of these two, on the loop.
  void Accept(Descriptor socket);
  void Dial(const std::string& address);
  // Ends the link without telling the handler. For the loop, or for any thread once it has stopped.
  void Cut();

  void Send(std::string_view frame) override;
  size_t queued_bytes() const override { return queued_bytes_; }
  void Close() override;
  std::string dialler() const override { return dialler_; }

 private:
  void Begin();
  void Beat();
  void OnResolved(std::vector<Endpoint> endpoints);
  void Connect();
  void OnReady(uint32_t events) override;
  void Read();
  bool Deliver();
  void Write();
  bool TakeMessage();
  void OnBroken();
  void End();
  bool MarkClosed();

  SocketLoop& loop_;
  TlsContext tls_;
  LinkHandler& handler_;
  std::shared_ptr<Link> self_;
  std::string dialler_;
  std::vector<Endpoint> untried_;
  std::optional<Stream> stream_;
  bool connected_ = false;
  bool preface_read_ = false;
  int silent_beats_ = 0;
  Inbox inbox_;
  size_t wanted_ = kPreface.size();  // How much the inbox must hold to be of use.
  bool read_due_ = false;
  std::string leaving_{kPreface};
  size_t left_ = 0;            // How much of `leaving_` has been written.
  size_t leaving_frames_ = 0;  // How much of it counts as queued.

  std::mutex mu_;
  std::deque<std::string> messages_;  // Guarded by mu_. Their lengths are yet to be filled in.
  std::string spare_;                 // Guarded by mu_. Room for the next message.
  // Guarded by mu_. Whether Write will be called without being asked, as it is on connecting.
  bool write_due_ = true;
  std::atomic<size_t> queued_bytes_ = 0;  // Written under mu_.
  std::atomic<bool> closed_ = false;      // Written under mu_.
};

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
