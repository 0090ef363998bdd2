// The network, as routers and nodes see it. TCP implements it, and so does the simulator.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/loop.h"

namespace roundel::net {

// The most that one Send may carry, and that a handler is given at once.
inline constexpr size_t kMaxFrameBytes = size_t{48} << 20;
// The most that a peer of level 1 takes. Frames are never joined beyond it.
inline constexpr size_t kPortableFrameBytes = size_t{32} << 20;
// A link with more than the first waiting to be sent should be given no new work, and one with more
// than the second is closed.
inline constexpr size_t kBackedUpBytes = size_t{32} << 20;
inline constexpr size_t kMaxQueuedBytes = kBackedUpBytes + kMaxFrameBytes;
// A buffer for frames is used again unless it has grown beyond this.
inline constexpr size_t kKeptBufferBytes = 128 << 10;

// One end of a two-way stream of frames. Frames arrive whole and in order until the link closes,
// and what is under way then is lost. Frames that queue up may arrive joined end to end.
// Any thread may call any method, also after the link has closed.
class Link {
 public:
  virtual ~Link() = default;

  // Never blocks. Frames sent while the link is still connecting wait for it. One that is too
  // large closes the link.
  virtual void Send(std::string_view frame) = 0;
  // Bytes given to Send that the network has not taken yet.
  virtual size_t queued_bytes() const = 0;
  virtual void Close() = 0;
  // Of an accepted link, the host that dialled it, for people to read.
  virtual std::string dialler() const = 0;
};

// Is called on its own loop, and never from inside a call to a Link or a Network.
class LinkHandler {
 public:
  virtual ~LinkHandler() = default;

  virtual void OnFrame(const std::shared_ptr<Link>& link, std::string_view frame) = 0;
  // The last call for a link, whichever end closed it, and also if it never connected.
  virtual void OnClosed(const std::shared_ptr<Link>& link) = 0;
};

// Belongs to one loop.
class Network {
 public:
  virtual ~Network() = default;

  // Makes one attempt to open a link to HOST:PORT, on a connection of its own, so that no link
  // waits behind another. `handler` must last until OnClosed or until the loop stops.
  virtual std::shared_ptr<Link> Dial(const std::string& address, LinkHandler& handler) = 0;
};

// A loop with its way to the network.
struct Worker {
  Loop& loop;
  Network& network;
};

}  // namespace roundel::net
