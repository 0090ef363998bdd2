#pragma once

#include <functional>
#include <future>
#include <list>
#include <memory>
#include <string>

#include "cluster/job_worker.h"
#include "router/grpc/local_door.h"
#include "router/scheduler.h"

namespace roundel::server {

// Does a job, blocking as it likes, and ends its lease.
using DoJob = std::function<void(cluster::Lease& lease, router::LocalDoor& door)>;

// Runs a router's jobs, each on a thread of its own. It lives on the scheduler's loop. Make it
// before that starts, Stop it while that runs, and destroy it after that has stopped.
class JobRunner {
 public:
  JobRunner(router::Scheduler& scheduler, std::string name, DoJob do_job);

  // Stops the jobs, and waits a moment for the catalog to hear that others may take them.
  void Stop();

 private:
  void Start(std::shared_ptr<cluster::Lease> lease);
  Task<> Drain();

  Loop& loop_;
  DoJob do_job_;
  router::LocalDoor door_;
  cluster::JobWorker worker_;
  std::promise<void> drained_;
  TaskScope tasks_;
  // Last, since destroying them waits for the threads, which use the rest.
  std::list<std::future<void>> threads_;
};

}  // namespace roundel::server
