#include "server/job_runner.h"

#include <utility>

#include "base/threads.h"

namespace roundel::server {
namespace {

constexpr Duration kJobGrace = 2s;
constexpr int kJobNiceness = 10;

}  // namespace

JobRunner::JobRunner(router::Scheduler& scheduler, std::string name, DoJob do_job)
    : loop_(scheduler.router().loop()),
      do_job_(std::move(do_job)),
      door_(scheduler),
      worker_(loop_, scheduler.router().proxy(), std::move(name),
              [this](std::shared_ptr<cluster::Lease> lease) { Start(std::move(lease)); }) {}

void JobRunner::Start(std::shared_ptr<cluster::Lease> lease) {
  threads_.remove_if([](const std::future<void>& thread) {
    return thread.wait_for(0s) == std::future_status::ready;
  });
  threads_.push_back(std::async(std::launch::async, [this, lease = std::move(lease)] {
    UseAllCores();
    GiveWay(kJobNiceness);
    do_job_(*lease, door_);
  }));
}

void JobRunner::Stop() {
  worker_.Stop();
  loop_.Post([this] { tasks_.Spawn(Drain()); });
  drained_.get_future().wait_for(kJobGrace);
}

Task<> JobRunner::Drain() {
  while (!worker_.idle()) co_await Sleep(loop_, 5ms);
  drained_.set_value();
}

}  // namespace roundel::server
