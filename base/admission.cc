#include "base/admission.h"

#include <algorithm>
#include <utility>

namespace roundel {
namespace {

constexpr Duration kSweepInterval = 20ms;
constexpr Duration kSharedFor = 1s;
constexpr Duration kLongestRest = 50ms;
constexpr Duration kFlowMemory = 1min;

// A flow is overloaded if its queue has stood for the first, and has lost a request within the
// second.
constexpr Duration kStandingQueue = 100ms;
constexpr Duration kLossMemory = 5s;
constexpr Duration kLongestWaitInOverload = 100ms;

constexpr Duration kShortestStuck = 250ms;
constexpr int kStuckFactor = 4;

constexpr Duration kLongRun = 250ms;
// For each request that ends in time.
constexpr double kWindowGrowth = 1.0 / 16;

// What a flow may have even when the bounds for all are reached.
constexpr size_t kFewRequests = 16;
constexpr size_t kLittleMemory = 4 << 20;

// Of what is written.
constexpr size_t kCopies = 3;

}  // namespace

Admission::Ticket::Ticket(Admission& admission, const Request& request)
    : admission_(admission),
      flow_(admission.FlowOf(request)),
      request_(request),
      memory_(admission.memory_) {
  admission_.Enter(*this);
}

Admission::Ticket::~Ticket() {
  if (state_ == State::kWaiting) admission_.LeaveQueue(*this);
  Finish();
  --flow_.tickets;
}

void Admission::Ticket::Finish(size_t memory) {
  admission_.Finish(*this);
  Hold(memory);
  admission_.ServeSoon();
}

void Admission::Ticket::Hold(size_t bytes) {
  bytes = UnlessSmall(bytes);
  if (bytes == memory_.bytes()) return;
  flow_.memory += bytes - memory_.bytes();
  memory_.Force(bytes);
}

bool Admission::Window::Takes(size_t cost, size_t most_requests, size_t most_bytes) const {
  return requests < most_requests && (cost == 0 || bytes == 0 || bytes + cost <= most_bytes);
}

void Admission::NoteUse(const FlowId& flow, Instant now) {
  if (flow.table == 0 || (flow.table == last_user_.table && flow.key == last_user_.key)) return;
  if (last_user_.table != 0) shared_until_ = now + kSharedFor;
  last_user_ = flow;
}

Admission::Flow& Admission::FlowOf(const Request& request) {
  const auto [entry, added] = flows_.try_emplace(request.flow);
  Flow& flow = entry->second;
  if (added) {
    flow.key = &keys_[request.flow.key];
    ++flow.key->flows;
    flow.usual_bytes = request.guessed_bytes;
  }
  ++flow.tickets;
  return flow;
}

void Admission::Enter(Ticket& ticket) {
  const Instant now = loop_.Now();
  Flow& flow = ticket.flow_;
  flow.used_at = now;
  NoteUse(ticket.request_.flow, now);
  if (now >= next_forgetting_) ForgetIdleFlows(now);
  if (CameTooLate(ticket, now)) {
    ticket.state_ = Ticket::State::kRefused;
    return;
  }
  if (flow.waiting.empty() && Fits(ticket, now)) {
    Admit(ticket, now);
    return;
  }

  if (flow.waiting.empty()) flow.queue_began = now;
  // The oldest give way, since their clients are the likeliest to have gone.
  const auto is_full = [&] {
    return flow.waiting_bytes + ticket.request_.bytes > max_waiting_bytes_ ||
           flow.waiting.size() >= (waiting_ < kMaxWaiting ? kMaxWaiting / 4 : kFewRequests);
  };
  for (auto next = flow.waiting.begin(); next != flow.waiting.end() && is_full();) {
    Ticket& oldest = **next++;
    if (oldest.request_.holds_back_sender) continue;
    flow.lost_at = now;
    Refuse(oldest);
  }
  ticket.since_ = now;
  ticket.place_ = flow.waiting.insert(flow.waiting.end(), &ticket);
  flow.waiting_bytes += ticket.request_.bytes;
  ++waiting_;
  if (!std::exchange(flow.backlogged, true)) backlog_.push_back(&flow);
  if (!std::exchange(sweep_due_, true)) loop_.After(kSweepInterval, [this] { Sweep(); });
}

// A stream's queue cannot be served newest first. It is kept short by refusing its oldest.
bool Admission::CameTooLate(const Ticket& ticket, Instant now) {
  const Duration waited = ticket.request_.waited;
  if (waited == Duration::zero()) return false;
  Flow& flow = ticket.flow_;
  const bool lost = waited >= ticket.request_.deadline - now;
  if (lost) flow.lost_at = now;
  return lost || (waited >= kLongestWaitInOverload && now < flow.lost_at + kLossMemory);
}

size_t Admission::CostOf(const Ticket& ticket) {
  return std::max((ticket.request_.writes ? kCopies : 1) * UnlessSmall(ticket.request_.bytes),
                  UnlessSmall(ticket.flow_.usual_bytes));
}

// One request may overdraw the memory, so that a large one is not kept out by many small ones.
bool Admission::Fits(const Ticket& ticket, Instant now) const {
  const Flow& flow = ticket.flow_;
  if (memory_.exhausted() && flow.memory + ticket.request_.memory > kLittleMemory) return false;
  // The last quarter is for flows that hold little, or one whose answers go unread would take all.
  if (flow.memory > kLittleMemory && memory_.used() >= memory_.limit() / 4 * 3) return false;
  if (admitted_ >= kMaxAdmitted && flow.admitted >= kFewRequests) return false;
  const size_t cost = CostOf(ticket);
  if (cost > 0 && now < flow.rests_until) return false;
  const size_t bytes = now < shared_until_ ? kSharedWindowBytes : kWindowBytes;
  const bool has_little = flow.window.requests < (cost == 0 ? kFewRequests : 1);
  return flow.window.Takes(cost, static_cast<size_t>(flow.most_requests), bytes) &&
         (has_little || flow.key->window.Takes(cost, 2 * kWindowRequests, 2 * bytes));
}

void Admission::Admit(Ticket& ticket, Instant now) {
  Flow& flow = ticket.flow_;
  ticket.state_ = Ticket::State::kRunning;
  ticket.since_ = now;
  ticket.place_ = flow.running.insert(flow.running.end(), &ticket);
  ticket.cost_ = CostOf(ticket);
  ticket.Hold(ticket.request_.memory);
  for (Window* window : {&flow.window, &flow.key->window}) {
    ++window->requests;
    window->bytes += ticket.cost_;
  }
  ++flow.admitted;
  ++admitted_;
}

void Admission::LeaveQueue(Ticket& ticket) {
  ticket.flow_.waiting.erase(ticket.place_);
  ticket.flow_.waiting_bytes -= ticket.request_.bytes;
  --waiting_;
}

void Admission::LeaveWindow(Ticket& ticket) {
  Flow& flow = ticket.flow_;
  flow.running.erase(ticket.place_);
  for (Window* window : {&flow.window, &flow.key->window}) {
    --window->requests;
    window->bytes -= ticket.cost_;
  }
}

// Large writes cannot leave the loops that run Raft, so others get those loops half of the time.
void Admission::RestAfter(const Ticket& ticket) {
  const Instant now = loop_.Now();
  Flow& flow = ticket.flow_;
  if (!ticket.request_.writes || ticket.cost_ == 0 || now >= shared_until_) return;
  const Duration taken = std::min(now - ticket.since_, kLongestRest);
  const auto window = static_cast<int64_t>(kSharedWindowBytes);
  const Duration rest = taken * std::min(static_cast<int64_t>(ticket.cost_), window) / window;
  flow.rests_until = std::max(flow.rests_until, now + rest);
  loop_.After(rest, [this] { ServeSoon(); });
}

// On a slow server a whole window can take longer than clients wait, and then all work is in vain.
// So the window halves when a request ends too late, once for those that ran together.
void Admission::ResizeWindow(const Ticket& ticket, Instant now) {
  Flow& flow = ticket.flow_;
  if (now - ticket.since_ < kLongRun || !IsOverloaded(flow, now)) {
    flow.most_requests = std::min<double>(flow.most_requests + kWindowGrowth, kWindowRequests);
  } else if ((ticket.is_abandoned() || now >= ticket.deadline()) && !flow.waiting.empty() &&
             ticket.since_ > flow.shrunk_at) {
    flow.most_requests = std::max<double>(flow.most_requests / 2, kFewRequests);
    flow.shrunk_at = now;
  }
}

void Admission::Finish(Ticket& ticket) {
  if (ticket.state_ != Ticket::State::kRunning && ticket.state_ != Ticket::State::kStuck) return;
  const Instant now = loop_.Now();
  if (ticket.state_ == Ticket::State::kRunning) {
    LeaveWindow(ticket);
    ResizeWindow(ticket, now);
    RestAfter(ticket);
  }
  ticket.state_ = Ticket::State::kFinished;
  Flow& flow = ticket.flow_;
  --flow.admitted;
  --admitted_;

  if (ticket.is_abandoned()) flow.lost_at = now;
  const Duration step = flow.usual_time / 8;
  flow.usual_time += now - ticket.since_ > flow.usual_time ? step + 1us : -step;
  if (ticket.moved_ == 0) return;
  const bool first = !std::exchange(flow.measured, true);
  flow.usual_bytes = first ? ticket.moved_ : (3 * flow.usual_bytes + ticket.moved_) / 4;
}

void Admission::Refuse(Ticket& ticket) {
  LeaveQueue(ticket);
  ticket.state_ = Ticket::State::kRefused;
  if (ticket.waiter_) decided_.push_back(&ticket);
  ServeSoon();
}

bool Admission::IsOverloaded(const Flow& flow, Instant now) {
  return now - flow.queue_began >= kStandingQueue && now < flow.lost_at + kLossMemory;
}

void Admission::ServeSoon() {
  if ((backlog_.empty() && decided_.empty()) || std::exchange(serve_due_, true)) return;
  loop_.Defer([this] { Serve(); });
}

// Each request begins before the next is admitted, since it may turn out to hold much memory.
void Admission::Serve() {
  const auto resume_decided = [this] {
    while (!decided_.empty()) {
      const std::coroutine_handle<> waiter = decided_.front()->waiter_;
      decided_.pop_front();
      waiter.resume();
    }
  };
  serve_due_ = false;
  resume_decided();
  const Instant now = loop_.Now();
  for (size_t blocked = 0; blocked < backlog_.size();) {
    Flow& flow = *backlog_.front();
    backlog_.pop_front();
    blocked = AdmitNext(flow, now) ? 0 : blocked + (flow.waiting.empty() ? 0 : 1);
    flow.backlogged = !flow.waiting.empty();
    if (flow.backlogged) backlog_.push_back(&flow);
    resume_decided();
  }
}

// In overload the newest goes first, since it alone is sure to be answered in time.
bool Admission::AdmitNext(Flow& flow, Instant now) {
  while (!flow.waiting.empty()) {
    const bool newest_first =
        IsOverloaded(flow, now) && !flow.waiting.front()->request_.holds_back_sender;
    Ticket& next = newest_first ? *flow.waiting.back() : *flow.waiting.front();
    if (next.is_abandoned()) {
      flow.lost_at = now;
      Refuse(next);
      continue;
    }
    if (!Fits(next, now)) break;
    LeaveQueue(next);
    Admit(next, now);
    if (next.waiter_) decided_.push_back(&next);
    return true;
  }
  return false;
}

// It also notices memory that other loops have given back.
void Admission::Sweep() {
  const Instant now = loop_.Now();
  for (Flow* flow : backlog_) SweepFlow(*flow, now);
  ServeSoon();
  sweep_due_ = !backlog_.empty();
  if (sweep_due_) loop_.After(kSweepInterval, [this] { Sweep(); });
}

void Admission::SweepFlow(Flow& flow, Instant now) {
  const Duration stuck_after = std::max(kShortestStuck, kStuckFactor * flow.usual_time);
  while (!flow.running.empty() && now - flow.running.front()->since_ > stuck_after) {
    Ticket& ticket = *flow.running.front();
    LeaveWindow(ticket);
    ticket.state_ = Ticket::State::kStuck;
  }
  for (auto next = flow.waiting.begin(); next != flow.waiting.end();) {
    Ticket& ticket = **next++;
    const Duration waited = now - ticket.since_ + ticket.request_.waited;
    const bool lost = ticket.is_abandoned() || waited >= ticket.request_.deadline - now;
    if (lost) flow.lost_at = now;
    const bool shed = waited >= kLongestWaitInOverload && IsOverloaded(flow, now) &&
                      !ticket.request_.holds_back_sender;
    if (lost || shed) Refuse(ticket);
  }
}

void Admission::ForgetIdleFlows(Instant now) {
  next_forgetting_ = now + kFlowMemory;
  for (auto entry = flows_.begin(); entry != flows_.end();) {
    const auto& [id, flow] = *entry;
    if (flow.tickets > 0 || flow.backlogged || now - flow.used_at < kFlowMemory) {
      ++entry;
      continue;
    }
    if (--flow.key->flows == 0) keys_.erase(id.key);
    flows_.erase(entry++);
  }
}

}  // namespace roundel
