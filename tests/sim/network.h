#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "net/link.h"
#include "roundel/wire/frame.pb.h"
#include "tests/sim/world.h"

namespace roundel::sim {

// The hosts of a world, their processes, and the links between them. An address is a host's name.
// As with TCP, a link that cannot get through holds its frames, and each end learns of a break in
// its own time.
class Network {
 public:
  struct Hop {
    std::string from;
    std::string to;
    auto operator<=>(const Hop&) const = default;
  };
  // Sees each frame as it is sent, and may change it.
  using Tap = std::function<void(const Hop&, wire::Frame&)>;
  // Gives the handler for links that are accepted on a loop.
  using Listener = std::function<net::LinkHandler&(size_t loop)>;

  explicit Network(World& world);
  ~Network();

  World& world() { return world_; }

  Process& Launch(const std::string& host, size_t loops);
  net::Worker WorkerOf(Process& process, size_t loop);
  void Listen(Process& process, Listener listener);
  // What it has sent still arrives, and then its links close.
  void Kill(Process& process);
  // What it has sent is lost, and others take a while to notice.
  void CutPower(Process& process);

  // One way only.
  void Block(const Hop& hop) { blocked_.insert(hop); }
  void Unblock(const Hop& hop);
  bool blocked(const Hop& hop) const { return blocked_.contains(hop); }
  void Heal();
  // Closes each of the host's links, with even odds.
  void BreakLinks(const std::string& host);

  // One frame in a hundred is late by up to this much, and holds up those behind it.
  void set_longest_delay(Duration delay) { longest_delay_ = delay; }
  // One frame in `odds` is lost, and one overtakes another: worse than TCP does. Zero is none.
  void set_mishap_odds(size_t odds) { mishap_odds_ = odds; }
  void set_tap(Tap tap) { tap_ = std::move(tap); }
  // The most that any link has had waiting.
  size_t longest_queue_bytes() const { return longest_queue_bytes_; }

 private:
  class End;
  class Dialler;
  struct Wire;

  Duration Latency();
  std::vector<std::shared_ptr<End>> Ends();

  World& world_;
  std::deque<Process> processes_;
  std::vector<std::unique_ptr<Dialler>> diallers_;
  std::map<std::string, std::pair<Process*, Listener>> listeners_;
  std::vector<std::shared_ptr<Wire>> wires_;
  std::set<Hop> blocked_;
  Duration longest_delay_{};
  size_t mishap_odds_ = 0;
  Tap tap_;
  size_t longest_queue_bytes_ = 0;
};

}  // namespace roundel::sim
