#include "cluster/job_worker.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace roundel::cluster {
namespace {

// Schedules have places of their own, so that long imports cannot hold up a backup.
constexpr int kJobsOfAKind = 2;
constexpr Duration kJobLookInterval = 200ms;
constexpr Duration kLeaseLookInterval = 20ms;
constexpr Duration kRenewalInterval = 1s;
// Each save is a change to the catalog, which every process hears of and every node stores.
constexpr Duration kSaveInterval = 5s;
// Lets another router go first, in case the fault lies with this one.
constexpr Duration kDelayAfterOwnFailure = 500ms;

absl::Status LeaseIsOver() { return absl::CancelledError("the job's lease is over"); }

}  // namespace

absl::Status Lease::Check(Instant now) const {
  if (now >= expires_.load()) stop_.request_stop();
  return stop_.stop_requested() ? LeaseIsOver() : absl::OkStatus();
}

void Lease::Save(wire::Job::Progress progress) {
  const std::lock_guard lock(mutex_);
  *report_.mutable_progress() = std::move(progress);
  ++last_save_;
}

absl::Status Lease::Commit(wire::Job::Progress progress) {
  Save(std::move(progress));
  std::unique_lock lock(mutex_);
  const uint64_t save = last_commit_ = last_save_;
  const bool saved =
      acknowledged_.wait(lock, stop_token(), [&] { return last_acknowledged_ >= save; });
  return saved ? absl::OkStatus() : LeaseIsOver();
}

void Lease::End(Report::Outcome outcome, std::optional<wire::Job::Failure> failure) {
  const std::lock_guard lock(mutex_);
  if (outcome != Report::DONE && stop_.stop_requested()) {
    report_.set_outcome(Report::RELEASED);
    return;
  }
  report_.set_outcome(outcome);
  if (failure) *report_.mutable_failure() = *std::move(failure);
}

std::optional<Lease::News> Lease::Unreported() const {
  const std::lock_guard lock(mutex_);
  const bool ended = report_.outcome() != Report::GOING_ON;
  if (!ended && last_save_ == last_acknowledged_) return std::nullopt;
  News news{report_, last_save_, ended || last_commit_ > last_acknowledged_};
  news.report.set_job(job_.id());
  news.report.set_lease(job_.lease());
  return news;
}

void Lease::Acknowledge(uint64_t save) {
  const std::lock_guard lock(mutex_);
  last_acknowledged_ = save;
  acknowledged_.notify_all();
}

JobWorker::JobWorker(Loop& loop, Proxy& proxy, std::string name, Start start)
    : loop_(loop), proxy_(proxy), name_(std::move(name)), start_(std::move(start)) {
  loop_.Post([this] { tasks_.Spawn(Look()); });
}

Task<> JobWorker::Look() {
  for (; !stop_.stop_requested(); co_await Sleep(loop_, kJobLookInterval)) {
    const CatalogPtr catalog = proxy_.catalog();
    if (catalog == nullptr) continue;
    for (const wire::Job& job : catalog->cluster().jobs()) {
      if (!Wants(job)) continue;
      busy_[job.id()] = job.has_schedule();
      const bool failed_here = job.failures() > 0 && job.worker() == name_;
      tasks_.Spawn(Attempt(job.id(), failed_here ? kDelayAfterOwnFailure : Duration::zero()));
    }
  }
}

bool JobWorker::Wants(const wire::Job& job) const {
  const auto of_its_kind = [&](const auto& held) { return held.second == job.has_schedule(); };
  return job.state() == wire::Job::ACTIVE && job.lease() == 0 && !busy_.contains(job.id()) &&
         std::ranges::count_if(busy_, of_its_kind) < kJobsOfAKind;
}

Task<> JobWorker::Attempt(uint64_t id, Duration delay) {
  co_await Sleep(loop_, delay);
  const std::shared_ptr<Lease> lease = co_await Take(id);
  if (lease != nullptr) {
    const std::stop_callback pass_on(stop_.get_token(), [&lease] { lease->stop_.request_stop(); });
    start_(lease);
    co_await Hold(*lease);
  }
  busy_.erase(id);
}

Task<std::shared_ptr<Lease>> JobWorker::Take(uint64_t id) {
  if (stop_.stop_requested()) co_return nullptr;
  wire::Request request;
  wire::JobChange::Take& take =
      *request.mutable_catalog_change()->mutable_job_change()->mutable_take();
  take.set_job(id);
  take.set_worker(name_);
  const Instant sent = loop_.Now();
  const auto reply = co_await proxy_.CallCatalog(std::move(request), sent + (kLeaseTime / 2));
  // If the outcome is unknown and the lease was given, it runs out unused.
  if (!reply.ok() || reply->outcome() != wire::OK) co_return nullptr;
  co_return std::make_shared<Lease>(reply->job(), sent + kLeaseTime);
}

// Until the work has ended, even if the lease ends first, so that a job runs once in a process.
Task<> JobWorker::Hold(Lease& lease) {
  const wire::Job& job = lease.job();
  Instant renew_at = loop_.Now();
  Instant save_at = loop_.Now() + kSaveInterval;
  for (;; co_await Sleep(loop_, kLeaseLookInterval)) {
    if (HasLost(proxy_.catalog()->cluster(), job.id(), job.lease())) {
      lease.stop_.request_stop();
    }
    const bool valid = lease.Check(loop_.Now()).ok();
    const std::optional<Lease::News> news = lease.Unreported();
    const bool ended = news && news->report.outcome() != Lease::Report::GOING_ON;
    wire::Request request;
    if (ended || (valid && news && (news->urgent || loop_.Now() >= save_at))) {
      *request.mutable_catalog_change()->mutable_job_change()->mutable_report() = news->report;
      const bool taken = co_await Tell(lease, std::move(request));
      if (ended && (taken || !valid)) break;
      if (!taken) continue;
      lease.Acknowledge(news->save);
      save_at = loop_.Now() + kSaveInterval;
    } else if (valid && loop_.Now() >= renew_at) {
      const Instant sent = loop_.Now();
      renew_at = sent + kRenewalInterval;
      request.mutable_renew_lease()->set_job(job.id());
      request.mutable_renew_lease()->set_lease(job.lease());
      const bool renewed = co_await Tell(lease, std::move(request));
      if (renewed) lease.expires_ = sent + kLeaseTime;
    }
  }
}

Task<bool> JobWorker::Tell(Lease& lease, wire::Request request) {
  const auto reply =
      co_await proxy_.CallCatalog(std::move(request), loop_.Now() + (kLeaseTime / 3));
  if (!reply.ok()) co_return false;
  if (reply->outcome() == wire::OK) co_return true;
  if (lease.stop_.request_stop()) LogWarning("job {}: {}", lease.job().name(), reply->message());
  co_return false;
}

}  // namespace roundel::cluster
