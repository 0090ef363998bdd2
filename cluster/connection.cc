#include "cluster/connection.h"

#include <algorithm>
#include <vector>

namespace roundel::cluster {
namespace {

constexpr Duration kDialInterval = 50ms;
constexpr Duration kSuspectFor = 1s;
constexpr Duration kPatienceAfterWord = 1s;
// One timer serves all calls, so a call may outlast its deadline by this much.
constexpr Duration kDeadlineGrain = 20ms;

}  // namespace

Connection::Connection(net::Worker worker, std::string address, SenderFiller fill_sender,
                       std::function<void()> on_down)
    : worker_(worker),
      address_(std::move(address)),
      fill_sender_(std::move(fill_sender)),
      on_down_(std::move(on_down)) {}

Task<Connection::Attempt> Connection::Call(wire::Request& request, Timeouts patience) {
  Attempt attempt;
  if (FrameWriter* writer = Open()) {
    Eventual<wire::Reply*> reply;
    request.set_call(++last_call_);
    writer->Add(request);
    waiting_.emplace(last_call_, Waiting{&reply, patience.first, patience});
    CheckDeadlinesBy(patience.first);
    attempt.sent = true;
    wire::Reply* const received = co_await reply;
    if (received != nullptr) attempt.reply = std::move(*received);
  }
  co_return attempt;
}

void Connection::Send(const wire::RaftMessage& message) {
  if (FrameWriter* writer = Open()) {
    writer->Add(message);
  } else if (writer_ == nullptr && !std::exchange(dial_owed_, true)) {
    // This may answer a dead leader's last message, after which the follower refuses votes for a
    // full timeout. Nothing more would be sent, and only a dial that fails ends that sooner.
    worker_.loop.After(next_dial_ - worker_.loop.Now(), [this] {
      dial_owed_ = false;
      Open();
    });
  }
}

FrameWriter* Connection::Open() {
  if (writer_ == nullptr) {
    if (worker_.loop.Now() < next_dial_) return nullptr;
    next_dial_ = worker_.loop.Now() + kDialInterval;
    writer_ = std::make_shared<FrameWriter>(worker_.loop, worker_.network.Dial(address_, *this),
                                            fill_sender_);
  }
  return writer_->backed_up() ? nullptr : writer_.get();
}

void Connection::OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) {
  wire::Frame large;
  wire::Frame& frame = bytes.size() > net::kKeptBufferBytes ? large : frame_;
  if (!frame.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    link->Close();
    return;
  }
  suspect_until_ = Instant::min();
  // The pause is for a node that is down. One that restarts at once can be dialled at once.
  next_dial_ = Instant::min();
  for (wire::Reply& reply : *frame.mutable_replies()) {
    if (reply.outcome() == wire::WORKING) {
      OnWorking(reply);
    } else {
      Finish(reply.call(), &reply);
    }
  }
}

// A node that is busy is not silent, so the call is not sent on to burden the other replicas too.
void Connection::OnWorking(const wire::Reply& word) {
  if (const auto found = waiting_.find(word.call()); found != waiting_.end()) {
    auto& [reply, deadline, patience] = found->second;
    if (patience.abandoned == nullptr || !*patience.abandoned) {
      deadline = std::clamp(worker_.loop.Now() + kPatienceAfterWord, deadline, patience.last);
      return;
    }
  }
  wire::Request cancel;
  cancel.set_partition(word.partition());
  cancel.set_cancel(word.call());
  writer_->Add(cancel);
  Finish(word.call(), nullptr);
}

void Connection::OnClosed(const std::shared_ptr<net::Link>& /*link*/) {
  writer_ = nullptr;
  suspect_until_ = worker_.loop.Now() + kSuspectFor;
  FailCallsDueBy(Instant::max());
  if (on_down_) on_down_();
}

void Connection::Finish(uint64_t call, wire::Reply* reply) {
  if (auto found = waiting_.extract(call)) found.mapped().reply->Set(reply);
}

void Connection::FailCallsDueBy(Instant time) {
  // Listed first, because a caller that is resumed may call again.
  std::vector<uint64_t> due;
  for (const auto& [call, waiting] : waiting_) {
    if (waiting.deadline <= time) due.push_back(call);
  }
  std::ranges::sort(due);
  if (!due.empty()) suspect_until_ = worker_.loop.Now() + kSuspectFor;
  for (const uint64_t call : due) Finish(call, nullptr);
}

void Connection::CheckDeadlinesBy(Instant time) {
  if (time >= next_check_ - kDeadlineGrain) return;
  const Instant now = worker_.loop.Now();
  if (next_check_ <= now + kDeadlineGrain) return;
  next_check_ = std::max(time, now + kDeadlineGrain);
  worker_.loop.After(next_check_ - now, [this, planned = next_check_] {
    if (planned != next_check_) return;  // An earlier check has taken its place.
    FailCallsDueBy(worker_.loop.Now());
    next_check_ = Instant::max();
    Instant earliest = Instant::max();
    for (const auto& [call, waiting] : waiting_) earliest = std::min(earliest, waiting.deadline);
    CheckDeadlinesBy(earliest);
  });
}

}  // namespace roundel::cluster
