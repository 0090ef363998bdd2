#include "tests/sim/network.h"

#include <algorithm>

#include "base/check.h"

namespace roundel::sim {

// One end of a link, with what it has sent that has yet to arrive.
class Network::End final : public net::Link {
 public:
  End(Network& network, Wire& wire, End& peer, Hop hop)
      : network_(network), wire_(wire), peer_(peer), hop_(std::move(hop)) {}

  std::shared_ptr<End> Shared();
  const Hop& hop() const { return hop_; }
  const Process* process() const { return process_; }
  bool finished() const { return closed_ && under_way_.empty(); }

  void Attach(Process& process, Loop& loop, net::LinkHandler& handler) {
    process_ = &process;
    loop_ = &loop;
    handler_ = &handler;
  }
  void Connect() { Push(Packet::kOpen, {}); }

  void Send(std::string_view bytes) override {
    std::string frame(bytes);
    CHECK(frame.size() <= net::kMaxFrameBytes, "the frame is too large");
    if (closed_) return;
    if (network_.tap_) frame = Tapped(frame);
    if (frame.empty() || Befalls("frames lost")) return;
    queued_bytes_ += frame.size();
    network_.longest_queue_bytes_ = std::max(network_.longest_queue_bytes_, queued_bytes_);
    Push(Packet::kFrame, std::move(frame));
    const auto last = under_way_.rbegin();
    if (under_way_.size() > 1 && last[1].kind == Packet::kFrame && Befalls("frames reordered")) {
      std::swap(last[0].bytes, last[1].bytes);
    }
    if (queued_bytes_ > net::kMaxQueuedBytes) Close();
  }
  size_t queued_bytes() const override { return queued_bytes_; }
  void Close() override { Abort({}); }
  std::string dialler() const override { return hop_.to; }

  // Loses what is under way. The other end hears after `silence`.
  void Abort(Duration silence) {
    if (closed_) return;
    under_way_.clear();
    queued_bytes_ = 0;
    Shut(silence);
  }

  void Shut(Duration silence) {
    if (std::exchange(closed_, true)) return;
    Push(Packet::kClose, {}, silence);
    if (loop_ != nullptr) loop_->Post([self = Shared()] { self->handler_->OnClosed(self); });
  }

  // Arranges for the next packet to arrive, no sooner than `time`.
  void Pump(Instant time) {
    if (under_way_.empty() || std::exchange(pumping_, true)) return;
    network_.world_.At(std::max(time, under_way_.front().arrives), [self = Shared()] {
      self->pumping_ = false;
      self->Arrive();
    });
  }

 private:
  struct Packet {
    enum Kind { kOpen, kFrame, kClose };
    Kind kind;
    std::string bytes;
    Instant arrives;
  };

  Instant now() const { return network_.world_.now(); }

  bool Befalls(const char* mishap) const {
    if (network_.mishap_odds_ == 0 || !network_.world_.OneIn(network_.mishap_odds_)) return false;
    network_.world_.Count(mishap);
    return true;
  }

  std::string Tapped(const std::string& bytes) const {
    wire::Frame frame;
    CHECK(frame.ParseFromString(bytes), "a link carries frames");
    network_.tap_(hop_, frame);
    return frame.SerializeAsString();
  }

  void Push(Packet::Kind kind, std::string bytes, Duration delay = {}) {
    under_way_.push_back({kind, std::move(bytes), now() + delay + network_.Latency()});
    Pump(now());
  }

  void Arrive() {
    if (under_way_.empty() || network_.blocked(hop_)) return;
    if (!peer_.closed_ && peer_.process_ != nullptr && peer_.process_->paused()) {
      Pump(peer_.process_->resumes_at() + network_.Latency());
      return;
    }
    if (under_way_.front().arrives <= now()) peer_.Receive(TakeArrived());
    Pump(now());
  }

  // Frames that have queued up arrive joined.
  Packet TakeArrived() {
    Packet packet = std::move(under_way_.front());
    under_way_.pop_front();
    for (; packet.kind == Packet::kFrame && !under_way_.empty(); under_way_.pop_front()) {
      const Packet& next = under_way_.front();
      const bool fits = packet.bytes.size() + next.bytes.size() <= net::kMaxFrameBytes;
      if (next.kind != Packet::kFrame || next.arrives > now() || !fits) break;
      packet.bytes += next.bytes;
    }
    queued_bytes_ -= packet.bytes.size();
    return packet;
  }

  void Receive(const Packet& packet) {
    if (closed_) return;
    if (packet.kind == Packet::kOpen) {
      Accept();
    } else if (packet.kind == Packet::kFrame) {
      handler_->OnFrame(Shared(), packet.bytes);
    } else {
      Close();
    }
  }

  void Accept() {
    const auto& [process, listener] = network_.listeners_[hop_.from];
    if (process == nullptr || !process->alive()) {
      Close();
      return;
    }
    const size_t loop = network_.world_.Below(process->loop_count());
    Attach(*process, process->loop(loop), listener(loop));
  }

  Network& network_;
  Wire& wire_;
  End& peer_;
  Hop hop_;
  // Null until the link is accepted.
  Process* process_ = nullptr;
  Loop* loop_ = nullptr;
  net::LinkHandler* handler_ = nullptr;

  std::deque<Packet> under_way_;
  size_t queued_bytes_ = 0;
  bool pumping_ = false;
  bool closed_ = false;
};

struct Network::Wire : std::enable_shared_from_this<Wire> {
  Wire(Network& network, const Hop& hop)
      : near(network, *this, far, hop), far(network, *this, near, {hop.to, hop.from}) {}

  End near;
  End far;
};

std::shared_ptr<Network::End> Network::End::Shared() { return {wire_.shared_from_this(), this}; }

class Network::Dialler final : public net::Network {
 public:
  Dialler(sim::Network& network, Process& process, Loop& loop)
      : network_(network), process_(process), loop_(loop) {}

  std::shared_ptr<net::Link> Dial(const std::string& address, net::LinkHandler& handler) override {
    std::erase_if(network_.wires_, [](const std::shared_ptr<Wire>& wire) {
      return wire->near.finished() && wire->far.finished();
    });
    network_.wires_.push_back(std::make_shared<Wire>(network_, Hop{process_.host(), address}));
    End& end = network_.wires_.back()->near;
    end.Attach(process_, loop_, handler);
    end.Connect();
    return end.Shared();
  }

 private:
  sim::Network& network_;
  Process& process_;
  Loop& loop_;
};

Network::Network(World& world) : world_(world) {}
Network::~Network() = default;

Process& Network::Launch(const std::string& host, size_t loops) {
  return processes_.emplace_back(world_, host, loops);
}

net::Worker Network::WorkerOf(Process& process, size_t loop) {
  diallers_.push_back(std::make_unique<Dialler>(*this, process, process.loop(loop)));
  return {process.loop(loop), *diallers_.back()};
}

void Network::Listen(Process& process, Listener listener) {
  listeners_[process.host()] = {&process, std::move(listener)};
}

void Network::Kill(Process& process) {
  process.Stop();
  for (const auto& end : Ends()) {
    if (end->process() == &process) end->Shut({});
  }
}

void Network::CutPower(Process& process) {
  process.Stop();
  for (const auto& end : Ends()) {
    if (end->process() == &process) end->Abort(world_.Between(100ms, 3s));
  }
}

void Network::Unblock(const Hop& hop) {
  blocked_.erase(hop);
  for (const auto& end : Ends()) {
    if (end->hop() == hop) end->Pump(world_.now() + Latency());
  }
}

void Network::Heal() {
  for (const Hop& hop : std::exchange(blocked_, {})) Unblock(hop);
}

void Network::BreakLinks(const std::string& host) {
  for (const auto& end : Ends()) {
    if (end->hop().from == host && world_.OneIn(2)) end->Abort(world_.Between(0ms, 100ms));
  }
}

Duration Network::Latency() {
  const Duration usual = world_.Between(50us, 500us);
  return world_.OneIn(100) ? usual + world_.Between({}, longest_delay_) : usual;
}

std::vector<std::shared_ptr<Network::End>> Network::Ends() {
  std::vector<std::shared_ptr<End>> ends;
  for (const std::shared_ptr<Wire>& wire : wires_) {
    ends.push_back(wire->near.Shared());
    ends.push_back(wire->far.Shared());
  }
  return ends;
}

}  // namespace roundel::sim
