#include "net/tcp_link.h"

#include <endian.h>

#include <cerrno>
#include <cstring>
#include <thread>
#include <utility>

#include "base/log.h"

namespace roundel::net {
namespace {

using Length = uint32_t;

// Beats are counted, not timed, so that a process that was itself paused blames no peer. Raft does
// not depend on them to notice a lost leader.
constexpr Duration kBeatInterval = 2s;
constexpr int kSilentBeatsAllowed = 3;
constexpr Duration kLongestConnect = 2s;

}  // namespace

void TcpLink::Accept(Descriptor socket) {
  if (Endpoint peer; getpeername(socket.get(), peer.get(), &peer.size) == 0) dialler_ = peer.host();
  Begin();
  stream_.emplace(loop_, std::move(socket), tls_, Stream::Role::kAcceptor,
                  static_cast<Watcher&>(*this));
}

void TcpLink::Dial(const std::string& address) {
  Begin();
  const absl::StatusOr<Address> parsed = ParseAddress(address);
  if (!parsed.ok()) {
    Close();
  } else if (auto endpoints = Resolve(*parsed, Lookup::kNumbersOnly); endpoints.ok()) {
    OnResolved(*std::move(endpoints));
  } else {
    // Nothing can interrupt a lookup, so nobody waits for it.
    std::thread([self = shared_from_this(), name = *parsed] {
      self->OnResolved(Resolve(name, Lookup::kNamesToo).value_or(std::vector<Endpoint>()));
    }).detach();
  }
}

void TcpLink::Cut() {
  MarkClosed();
  stream_.reset();
  self_.reset();
}

void TcpLink::Send(std::string_view frame) {
  if (frame.size() > kMaxFrameBytes) {
    LogWarning("closing a link that cannot carry a frame of {} bytes", frame.size());
    Close();
    return;
  }
  std::unique_lock lock(mu_);
  if (closed_) return;
  if (queued_bytes_ + frame.size() > kMaxQueuedBytes) {
    lock.unlock();
    LogWarning("closing a link whose peer is {} MiB behind", kMaxQueuedBytes >> 20);
    Close();
    return;
  }
  queued_bytes_ += frame.size();
  if (messages_.empty() ||
      messages_.back().size() + frame.size() > sizeof(Length) + kPortableFrameBytes) {
    messages_.emplace_back(std::exchange(spare_, {})).assign(sizeof(Length), '\0');
  }
  messages_.back() += frame;
  if (std::exchange(write_due_, true)) return;
  lock.unlock();

  Loop::Work write = [self = shared_from_this()] { self->Write(); };
  if (loop_.IsCurrent()) {
    loop_.Defer(std::move(write));
  } else {
    loop_.Post(std::move(write));
  }
}

void TcpLink::Close() {
  if (MarkClosed()) loop_.Post([self = shared_from_this()] { self->End(); });
}

void TcpLink::Begin() {
  self_ = shared_from_this();
  Beat();
}

void TcpLink::Beat() {
  loop_.After(kBeatInterval, [weak = weak_from_this()] {
    const std::shared_ptr<TcpLink> self = weak.lock();
    if (!self || self->closed_) return;
    if (self->connected_ && ++self->silent_beats_ > kSilentBeatsAllowed) {
      self->End();
      return;
    }
    self->Send("");
    self->Beat();
  });
}

// For any thread. The loop is there for as long as the link is open.
void TcpLink::OnResolved(std::vector<Endpoint> endpoints) {
  const std::lock_guard lock(mu_);
  if (closed_) return;
  loop_.Post([self = shared_from_this(), endpoints = std::move(endpoints)] {
    self->untried_.assign(endpoints.rbegin(), endpoints.rend());
    self->Connect();
  });
}

// Gives up on the endpoint that is being tried, if any, for the next.
void TcpLink::Connect() {
  while (!closed_ && !untried_.empty()) {
    Endpoint endpoint = untried_.back();
    untried_.pop_back();
    Descriptor socket = endpoint.NewSocket();
    if (connect(socket.get(), endpoint.get(), endpoint.size) == 0 || errno == EINPROGRESS) {
      stream_.emplace(loop_, std::move(socket), tls_, Stream::Role::kDialler,
                      static_cast<Watcher&>(*this));
      loop_.After(kLongestConnect, [weak = weak_from_this(), untried = untried_.size()] {
        const std::shared_ptr<TcpLink> self = weak.lock();
        if (self && !self->connected_ && self->untried_.size() == untried) self->Connect();
      });
      return;
    }
  }
  End();
}

void TcpLink::OnReady(uint32_t events) {
  const std::shared_ptr<Link> alive = self_;
  if (!connected_ && (events & (EPOLLERR | EPOLLHUP)) != 0) {
    Connect();
    return;
  }
  connected_ = true;
  if (!read_due_) Read();
  if (left_ < leaving_.size()) Write();
}

// One inbox at a time, so that a fast peer does not keep the loop to itself.
void TcpLink::Read() {
  read_due_ = false;
  if (closed_ || !stream_) return;
  const std::optional<size_t> bytes = stream_->Read(inbox_.Space(wanted_));
  if (!bytes) {
    OnBroken();
    return;
  }
  if (*bytes > 0) silent_beats_ = 0;
  inbox_.Received(*bytes);
  read_due_ = stream_->readable();
  if (!Deliver()) {
    End();
  } else if (read_due_) {
    loop_.Post([self = shared_from_this()] { self->Read(); });
  }
}

// Hands on the messages that are whole. Returns false if the peer speaks another protocol.
bool TcpLink::Deliver() {
  if (!preface_read_) {
    if (inbox_.bytes().size() < kPreface.size()) return true;
    if (!inbox_.bytes().starts_with(kPreface)) return false;
    inbox_.Drop(kPreface.size());
    preface_read_ = true;
  }
  while (!closed_) {
    const std::string_view held = inbox_.bytes();
    wanted_ = sizeof(Length);
    if (held.size() < wanted_) break;
    Length length = 0;
    std::memcpy(&length, held.data(), sizeof length);
    length = le32toh(length);
    if (length > kMaxFrameBytes) return false;
    wanted_ += length;
    if (held.size() < wanted_) break;
    if (length > 0) handler_.OnFrame(self_, held.substr(sizeof length, length));
    inbox_.Drop(wanted_);
  }
  return true;
}

void TcpLink::Write() {
  while (!closed_ && stream_ && (left_ < leaving_.size() || TakeMessage())) {
    const std::optional<size_t> bytes = stream_->Write(std::string_view(leaving_).substr(left_));
    if (!bytes) OnBroken();
    if (!bytes || *bytes == 0) return;
    left_ += *bytes;
  }
}

bool TcpLink::TakeMessage() {
  std::string written = std::exchange(leaving_, {});
  left_ = 0;
  const std::lock_guard lock(mu_);
  if (written.capacity() > spare_.capacity() && written.capacity() <= kKeptBufferBytes) {
    spare_.swap(written);
  }
  if (closed_) return false;
  queued_bytes_ -= std::exchange(leaving_frames_, 0);
  write_due_ = !messages_.empty();
  if (!write_due_) return false;
  leaving_ = std::move(messages_.front());
  messages_.pop_front();
  leaving_frames_ = leaving_.size() - sizeof(Length);
  const Length length = htole32(leaving_frames_);
  std::memcpy(leaving_.data(), &length, sizeof length);
  return true;
}

void TcpLink::OnBroken() {
  if (stream_ && !stream_->tls_failure().empty()) LogTlsFailure(stream_->tls_failure());
  End();
}

void TcpLink::End() {
  const std::shared_ptr<Link> self = self_;
  if (!self) return;
  Cut();
  handler_.OnClosed(self);
}

// Returns whether the link was open.
bool TcpLink::MarkClosed() {
  const std::lock_guard lock(mu_);
  messages_.clear();
  queued_bytes_ = 0;
  return !closed_.exchange(true);
}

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
