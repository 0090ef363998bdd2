// Decides when requests run, in routers and in nodes. docs/admission.md gives the reasons.
#pragma once

#include <absl/container/node_hash_map.h>

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>

#include "base/budget.h"
#include "base/loop.h"

namespace roundel {

// The requests of one operation on one table under one access key. Zero stands for none.
struct FlowId {
  uint64_t key = 0;
  uint64_t table = 0;
  uint64_t operation = 0;

  bool operator==(const FlowId&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const FlowId& id) {
    return Hash::combine(std::move(hash), id.key, id.table, id.operation);
  }
};

// Gives each flow a window of running requests, and a queue of its own for the rest. It belongs to
// one loop, and must outlive that loop's running and every ticket.
class Admission {
  struct Flow;

 public:
  // A flow's window. All the flows of a key together get twice as much.
  static constexpr size_t kWindowRequests = 512;
  static constexpr size_t kWindowBytes = 8 << 20;
  // While another table or key is in use.
  static constexpr size_t kSharedWindowBytes = 1 << 20;
  // Smaller requests count only by their number, and their memory not at all.
  static constexpr size_t kSmallBytes = 16 << 10;
  // For all flows together. Each may have a few more, so that none is shut out.
  static constexpr size_t kMaxAdmitted = 4096;
  static constexpr size_t kMaxWaiting = 16'384;

  static size_t UnlessSmall(size_t bytes) { return bytes > kSmallBytes ? bytes : 0; }

  struct Request {
    FlowId flow;
    // What it holds while it waits.
    size_t bytes = 0;
    // Whether those bytes go into the replicas' logs.
    bool writes = false;
    // What the flow's requests are taken to move, until one has told.
    size_t guessed_bytes = 0;
    // What it reserves when it is admitted.
    size_t memory = 0;
    Instant deadline;
    // How long it has stood in a queue before this one, such as its stream's.
    Duration waited{};
    // Its sender sends no more while it waits, so overload neither refuses it nor puts it last.
    bool holds_back_sender = false;
    // Is set, by any thread, when nobody awaits the answer any more. It outlives the ticket.
    const std::atomic<bool>* abandoned = nullptr;
  };

  // A request's place, from its arrival until this is destroyed.
  //
  //   Admission::Ticket ticket(admission, request);
  //   const bool admitted = co_await ticket;
  class Ticket {
   public:
    Ticket(Admission& admission, const Request& request);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool await_ready() const { return state_ != State::kWaiting; }
    void await_suspend(std::coroutine_handle<> waiter) { waiter_ = waiter; }
    bool await_resume() const { return state_ != State::kRefused; }

    bool waited() const { return waiter_ != nullptr; }
    size_t bytes() const { return request_.bytes; }
    // How many bytes it is expected to move.
    size_t cost() const { return cost_; }
    // Leaves the window to others, and holds only this much memory from now on.
    void Finish(size_t memory = 0);

    // The rest is for whichever thread runs the request.

    Instant deadline() const { return request_.deadline; }
    const std::atomic<bool>* abandoned() const { return request_.abandoned; }
    // Bytes that it has read, written or answered with. The flow learns from them.
    void NoteMoved(size_t bytes) { moved_ += bytes; }
    // Memory that it holds beyond what it has reserved.
    void NoteHeld(size_t bytes) { Hold(memory_.bytes() + bytes); }
    // Whether other requests have taken all the memory.
    bool crowded() const {
      return admission_.memory_.used() - memory_.bytes() >= admission_.memory_.limit();
    }

   private:
    friend class Admission;
    // A request is stuck once it has taken far longer than is usual, as for want of a leader. It
    // then leaves the window, so that the table's other partitions are still served.
    enum class State : uint8_t { kWaiting, kRunning, kStuck, kFinished, kRefused };

    bool is_abandoned() const { return request_.abandoned != nullptr && *request_.abandoned; }
    void Hold(size_t bytes);

    Admission& admission_;
    Flow& flow_;
    const Request request_;
    State state_ = State::kWaiting;
    // When it came into that state.
    Instant since_;
    // In the flow's list for the state, if there is one.
    std::list<Ticket*>::iterator place_;
    std::coroutine_handle<> waiter_;
    size_t cost_ = 0;
    size_t moved_ = 0;
    Budget::Share memory_;
  };

  // Requests reserve from `memory`. Those that wait in one flow hold no more than `waiting_bytes`.
  Admission(Loop& loop, Budget& memory, size_t waiting_bytes)
      : loop_(loop), memory_(memory), max_waiting_bytes_(waiting_bytes) {}

  // For a request that needs no ticket, but for whose sake others should hold back.
  void NoteUse(const FlowId& flow, Instant now);
  size_t waiting() const { return waiting_; }

 private:
  struct Window {
    bool Takes(size_t cost, size_t most_requests, size_t most_bytes) const;

    size_t requests = 0;
    size_t bytes = 0;
  };

  struct Key {
    Window window;
    size_t flows = 0;
  };

  struct Flow {
    Key* key = nullptr;
    // Both are oldest first.
    std::list<Ticket*> waiting;
    std::list<Ticket*> running;
    Window window;
    double most_requests = kWindowRequests;
    size_t waiting_bytes = 0;
    size_t admitted = 0;
    size_t tickets = 0;
    std::atomic<size_t> memory = 0;
    bool backlogged = false;

    // A moving average, and a moving median.
    size_t usual_bytes = 0;
    Duration usual_time = 250ms;
    bool measured = false;

    Instant used_at;
    Instant queue_began;
    Instant rests_until = Instant::min();
    Instant shrunk_at = Instant::min();
    // When a request last ran out of time, or its client of patience.
    Instant lost_at = Instant::min();
  };

  Flow& FlowOf(const Request& request);
  void Enter(Ticket& ticket);
  static bool CameTooLate(const Ticket& ticket, Instant now);
  static size_t CostOf(const Ticket& ticket);
  bool Fits(const Ticket& ticket, Instant now) const;
  void Admit(Ticket& ticket, Instant now);
  void LeaveQueue(Ticket& ticket);
  static void LeaveWindow(Ticket& ticket);
  void RestAfter(const Ticket& ticket);
  static void ResizeWindow(const Ticket& ticket, Instant now);
  void Finish(Ticket& ticket);
  void Refuse(Ticket& ticket);
  static bool IsOverloaded(const Flow& flow, Instant now);

  void ServeSoon();
  void Serve();
  bool AdmitNext(Flow& flow, Instant now);
  void Sweep();
  void SweepFlow(Flow& flow, Instant now);
  void ForgetIdleFlows(Instant now);

  Loop& loop_;
  Budget& memory_;
  const size_t max_waiting_bytes_;
  absl::node_hash_map<FlowId, Flow> flows_;
  absl::node_hash_map<uint64_t, Key> keys_;
  // The flows that have a queue, in the order of their turns.
  std::deque<Flow*> backlog_;
  // Those whose wait is over. They are resumed at the end of the turn, and never inside a call.
  std::deque<Ticket*> decided_;
  size_t admitted_ = 0;
  size_t waiting_ = 0;
  FlowId last_user_;
  Instant shared_until_ = Instant::min();
  Instant next_forgetting_ = Instant::min();
  bool serve_due_ = false;
  bool sweep_due_ = false;
};

}  // namespace roundel
