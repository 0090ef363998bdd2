// A router's side of jobs: it takes them from the catalog, keeps their leases and reports on them.
// The work itself is done elsewhere, by whatever is given a Lease.
#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "cluster/job.h"
#include "cluster/proxy.h"

namespace roundel::cluster {

// One attempt at a job. Any thread may call any method.
class Lease {
 public:
  using Report = wire::JobChange::Report;

  Lease(wire::Job job, Instant expires) : job_(std::move(job)), expires_(expires) {}

  // As it was when it was taken, with the progress of earlier attempts.
  const wire::Job& job() const { return job_; }
  // Is stopped once the lease is over or the router is stopping.
  std::stop_token stop_token() const { return stop_.get_token(); }
  // Fails with Cancelled from then on. Ask before each write: this notices a process that was
  // paused, before the loop does.
  absl::Status Check(Instant now) const;

  // The catalog gets the latest progress within some seconds.
  void Save(wire::Job::Progress progress);
  // The same at once. It blocks until the catalog has it, or fails as Check does.
  absl::Status Commit(wire::Job::Progress progress);
  // Call it once, when the work has stopped for whatever reason. If the lease has failed a Check,
  // a failure is taken to come from that, and does not count against the job.
  void End(Report::Outcome outcome, std::optional<wire::Job::Failure> failure = {});

 private:
  friend class JobWorker;

  // What the catalog has yet to hear, and the number of the progress in it.
  struct News {
    Report report;
    uint64_t save = 0;
    bool urgent = false;
  };

  std::optional<News> Unreported() const;
  void Acknowledge(uint64_t save);

  const wire::Job job_;
  std::atomic<Instant> expires_;
  mutable std::stop_source stop_;

  mutable std::mutex mutex_;
  std::condition_variable_any acknowledged_;
  // The rest is guarded by mutex_. Saves are numbered from 1.
  Report report_;
  uint64_t last_save_ = 0;
  uint64_t last_commit_ = 0;
  uint64_t last_acknowledged_ = 0;
};

// It belongs to one loop, and lives until that loop stops. While there are no jobs it sends
// nothing, since it only looks at the proxy's copy of the catalog.
class JobWorker {
 public:
  // Sets the work going, and returns at once.
  using Start = std::function<void(std::shared_ptr<Lease>)>;

  // `name` is how the worker is listed.
  JobWorker(Loop& loop, Proxy& proxy, std::string name, Start start);

  // Takes no more jobs, and stops those that it has, so that other workers get them at once. Any
  // thread may call it.
  void Stop() { stop_.request_stop(); }
  // Whether it neither has a job nor is asking for one.
  bool idle() const { return busy_.empty(); }

 private:
  Task<> Look();
  bool Wants(const wire::Job& job) const;
  Task<> Attempt(uint64_t id, Duration delay);
  Task<std::shared_ptr<Lease>> Take(uint64_t id);
  Task<> Hold(Lease& lease);
  // Says whether the catalog agreed. A refusal stops the lease.
  Task<bool> Tell(Lease& lease, wire::Request request);

  Loop& loop_;
  Proxy& proxy_;
  const std::string name_;
  const Start start_;
  std::stop_source stop_;
  // The jobs that it has or is asking for, and whether each is a schedule.
  std::map<uint64_t, bool> busy_;
  TaskScope tasks_;
};

}  // namespace roundel::cluster
