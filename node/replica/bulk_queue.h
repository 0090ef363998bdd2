#pragma once

#include <atomic>
#include <list>

#include "base/admission.h"
#include "base/id.h"
#include "base/task.h"
#include "node/replica/call.h"
#include "node/replica/metrics.h"

namespace roundel::node {

// The calls that would hold up a replica loop. They wait their turn by table, and then run
// on the bulk loop. Their callers hear meanwhile that the node is working, and may cancel them.
class BulkQueue {
 public:
  // A call's place, for as long as this lasts.
  class Job {
   public:
    // `held_bytes` is what the job holds while it waits. The call must outlive it.
    Job(BulkQueue& queue, const Call& call, TableId table, size_t held_bytes);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job() { queue_.jobs_.erase(place_); }

    // Await it first, by a name of its own: g++ 12 would copy the result of a call.
    Admission::Ticket& ticket() { return ticket_; }
    // Whether the caller still awaits the answer.
    bool wanted() const { return !cancelled_ && queue_.loop_.Now() < ticket_.deadline(); }
    // Await it. `slice` may touch only the store, and what is the job's own or never changes.
    template <typename Slice>
    RunOn<Slice> Run(Slice& slice) {
      queue_.metrics_.bulk_slices.Increment();
      return {queue_.bulk_loop_, queue_.loop_, slice};
    }

   private:
    friend class BulkQueue;

    BulkQueue& queue_;
    const Call& call_;
    std::atomic<bool> cancelled_ = false;
    std::list<Job*>::iterator place_;
    Admission::Ticket ticket_;
  };

  BulkQueue(Loop& loop, Loop& bulk_loop, Budget& memory, Metrics& metrics)
      : loop_(loop),
        bulk_loop_(bulk_loop),
        metrics_(metrics),
        admission_(loop, memory, memory.limit() / 4) {}

  // For work that no call waits for. It is as Job::Run.
  template <typename Slice>
  RunOn<Slice> RunInBackground(Slice& slice) {
    return {bulk_loop_, loop_, slice};
  }

  // For a call that is served at once.
  void NoteUse(TableId table) { admission_.NoteUse({.table = table.value}, loop_.Now()); }
  void Cancel(const Call& cancellation);
  // Every 50 ms.
  void Tick();

 private:
  Loop& loop_;
  Loop& bulk_loop_;
  Metrics& metrics_;
  Admission admission_;
  std::list<Job*> jobs_;
  int ticks_ = 0;
};

}  // namespace roundel::node
