// Scenarios of jobs and their leases. The test plays the part of the work.
#include "cluster/job_worker.h"
#include "cluster/recover.h"
#include "node/catalog/job_change.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

using JobOutcome = wire::JobChange::Report;
using LeasePtr = std::shared_ptr<cluster::Lease>;

const Shape kJobShape{.partitions = 1, .clocks_agree = true};

// A router that has nothing but its worker.
class WorkerHost {
 public:
  WorkerHost(Scenario& s, const std::string& name)
      : s_(s),
        process_(s.network().Launch(name, 1)),
        proxy_(s.network().WorkerOf(process_, 0),
               {.seeds = {"node0", "node1", "node2"},
                .fill_sender =
                    [name](wire::Sender& sender) {
                      sender.mutable_router()->set_address(name);
                      sender.mutable_router()->set_level(cluster::kHighestLevel);
                      sender.mutable_router()->set_runs_jobs(true);
                    }}),
        worker_(process_.loop(), proxy_, name,
                [this](LeasePtr lease) { leases.push_back(std::move(lease)); }) {
    s.Wait(1s);
  }
  ~WorkerHost() { Kill(); }

  void Kill() {
    if (process_.alive()) s_.network().Kill(process_);
  }
  Process& process() { return process_; }
  cluster::JobWorker& worker() { return worker_; }
  bool MayWrite(const LeasePtr& lease) { return lease->Check(process_.loop().Now()).ok(); }
  LeasePtr Next(Duration limit = 60s) {
    CHECK(s_.world().RunUntil([this] { return leases.size() > given_; }, limit), "no job came");
    return leases[given_++];
  }

  std::vector<LeasePtr> leases;

 private:
  Scenario& s_;
  Process& process_;
  cluster::Proxy proxy_;
  cluster::JobWorker worker_;
  size_t given_ = 0;
};

v1::PutBackupScheduleRequest Scheduling(const std::string& name, uint32_t interval = 600) {
  v1::PutBackupScheduleRequest request;
  v1::BackupSchedule& schedule = *request.mutable_schedule();
  schedule.set_name(name);
  schedule.set_s3_bucket("bucket");
  schedule.set_s3_prefix(name);
  schedule.set_interval_seconds(interval);
  schedule.set_retention_seconds(10 * interval);
  return request;
}

router::ImportTableRequest Importing(const std::string& table) {
  router::ImportTableRequest request{.table = Create(table).table};
  request.source.set_s3_bucket("bucket");
  return request;
}

wire::Job::Progress ItemsDone(uint64_t items) {
  wire::Job::Progress progress;
  progress.set_items(items);
  return progress;
}

void EndBackup(cluster::Lease& lease, const std::string& name) {
  wire::Job::Progress progress;
  progress.set_backup(name);
  lease.Save(progress);
  lease.End(JobOutcome::DONE);
}

// Once what is under way has reached the observer.
wire::Job SettledJob(Scenario& s, const LeasePtr& lease) {
  s.Wait(500ms);
  const wire::Job* job = cluster::FindJob(s.catalog().cluster(), lease->job().id());
  return job != nullptr ? *job : wire::Job();
}

TEST(Jobs, OneWorkerKeepsALeaseThroughAChangeOfLeader) {
  Scenario s(kJobShape);
  WorkerHost first(s, "first");
  s.Do(Scheduling("nightly"));
  const LeasePtr lease = first.Next();
  const WorkerHost second(s, "second");
  const uint64_t version = s.catalog().version();
  s.Wait(30s);
  EXPECT_EQ(s.catalog().version(), version) << "renewals are not stored";
  s.LeaderOf(cluster::kCatalogGroup).Kill();
  s.Wait(30s);
  EXPECT_TRUE(first.MayWrite(lease));
  EXPECT_THAT(second.leases, testing::IsEmpty());
}

TEST(Jobs, ASuccessorGoesOnFromWhatAKilledWorkerSaved) {
  Scenario s(kJobShape);
  WorkerHost first(s, "first");
  s.Do(Importing("loaded"));
  const LeasePtr lease = first.Next();
  WorkerHost second(s, "second");
  lease->Save(ItemsDone(7));
  s.Wait(6s);
  lease->Save(ItemsDone(8));
  first.Kill();

  const LeasePtr next = second.Next(10s);
  EXPECT_EQ(next->job().progress().items(), 7);
  EXPECT_GT(next->job().lease(), lease->job().lease());
  EXPECT_EQ(next->job().failure().code(), "WorkerLost");
  EXPECT_FALSE(s.Execute(Get({"loaded", "key"})).ok());
  next->End(JobOutcome::DONE);
  EXPECT_EQ(SettledJob(s, next).state(), wire::Job::COMPLETED);
  EXPECT_TRUE(s.Execute(Get({"loaded", "key"})).ok());
}

TEST(Jobs, AWorkerThatIsCutOffStopsBeforeItsSuccessorStarts) {
  Scenario s(kJobShape);
  WorkerHost first(s, "first");
  s.Do(Scheduling("nightly"));
  const LeasePtr lease = first.Next();
  WorkerHost second(s, "second");
  s.Isolate({"first"});
  second.Next(10s);
  EXPECT_TRUE(lease->stop_token().stop_requested());
}

// A suspended machine's clock stands still, so its worker wakes believing that it has the lease.
TEST(Jobs, AWorkerThatLostItsLeaseUnawaresCannotEndTheJob) {
  Scenario s(kJobShape);
  WorkerHost first(s, "first");
  s.Do(Importing("loaded"));
  const LeasePtr lease = first.Next();
  WorkerHost second(s, "second");
  first.process().Suspend(20s);
  const LeasePtr next = second.Next(10s);
  lease->Save(ItemsDone(99));
  lease->End(JobOutcome::DONE);
  s.Wait(25s);

  const wire::Job job = SettledJob(s, next);
  EXPECT_EQ(job.lease(), next->job().lease());
  EXPECT_EQ(job.progress().items(), 0);
  EXPECT_FALSE(s.Execute(Get({"loaded", "key"})).ok());
  EXPECT_FALSE(first.MayWrite(lease));
  EXPECT_TRUE(first.worker().idle());
}

TEST(Jobs, AStoppingWorkerHandsItsJobOverAtOnce) {
  Scenario s(kJobShape);
  WorkerHost first(s, "first");
  s.Do(Importing("loaded"));
  const LeasePtr lease = first.Next();
  WorkerHost second(s, "second");
  lease->Save(ItemsDone(3));
  first.worker().Stop();
  EXPECT_FALSE(first.MayWrite(lease));
  lease->End(JobOutcome::FAILED);
  const LeasePtr next = second.Next(1s);
  EXPECT_EQ(next->job().progress().items(), 3);
  EXPECT_EQ(next->job().failures(), 0);
}

TEST(Jobs, AScheduleComesRoundByTheMajoritysClocks) {
  Scenario s(kJobShape);
  WorkerHost host(s, "worker");
  s.Do(Scheduling("often", 60));
  const Instant began = s.world().now();
  const LeasePtr lease = host.Next();
  s.LeaderOf(cluster::kCatalogGroup).process().SetClockError(24h);
  host.process().SetClockError(24h);
  s.Wait(20s);
  EndBackup(*lease, "one");
  const LeasePtr next = host.Next();
  EXPECT_NEAR(Seconds(s.world().now() - began), 60, 2);
  EXPECT_EQ(next->job().last_backup(), "one");

  // A failure is tried again soon, and keeps the last good backup on record.
  next->End(JobOutcome::FAILED, wire::Job::Failure());
  EXPECT_EQ(host.Next(10s)->job().last_backup(), "one");
}

TEST(Jobs, ReplacingOrRemovingAScheduleStopsItsWorker) {
  Scenario s(kJobShape);
  WorkerHost host(s, "worker");
  s.Do(Scheduling("nightly"));
  const LeasePtr replaced = host.Next();
  s.Do(Scheduling("nightly", 60));
  const LeasePtr removed = host.Next();
  EXPECT_FALSE(host.MayWrite(replaced));
  v1::DeleteBackupScheduleRequest removal;
  removal.set_name("nightly");
  s.Do(removal);
  s.Wait(200ms);
  EXPECT_FALSE(host.MayWrite(removed));
}

TEST(Jobs, AnImportThatNoWorkerTakesFailsAndLeavesNoTable) {
  Scenario s(kJobShape);
  EXPECT_THAT(s.Execute(Importing("loaded")).status().ToString(),
              testing::HasSubstr("No router can reach S3"));
  WorkerHost host(s, "worker");
  s.Do(Importing("loaded"));
  const LeasePtr lease = host.Next();
  host.Kill();
  const auto ended = [&] { return cluster::HasEnded(s.catalog().cluster().jobs(0)); };
  ASSERT_TRUE(s.world().RunUntil(ended, 20min));
  EXPECT_EQ(SettledJob(s, lease).failure().code(), "NoWorker");
  s.Wait(5s);
  EXPECT_EQ(s.catalog().FindTable("loaded"), nullptr);
}

TEST(Jobs, AnExportKeepsItsTimeReadablePastThePeriod) {
  Scenario s(kJobShape);
  WorkerHost host(s, "worker");
  v1::UpdateContinuousBackupsRequest protect;
  protect.set_table_name(s.key.table);
  protect.set_recovery_period_seconds(5);
  s.Do(protect);
  v1::ExportTableToPointInTimeRequest request;
  request.set_table_name(s.key.table);
  request.set_s3_bucket("bucket");
  const int64_t time = s.Do(request).description().time_unix_micros();
  const LeasePtr lease = host.Next();
  const auto horizon = [&s] {
    s.Wait(30s);
    return s.catalog().FindTable(s.key.table)->entry.recovery().horizon();
  };
  EXPECT_LE(horizon(), time);
  lease->End(JobOutcome::DONE);
  EXPECT_GT(horizon(), time);
}

TEST(Jobs, ThoseThatHaveEndedMakeRoomForNewOnes) {
  Scenario s(kJobShape);
  WorkerHost host(s, "worker");
  for (int i = 0; i < node::kMaxJobs + 5; ++i) {
    s.Do(Importing(fmt::format("table{}", i)));
    host.Next()->End(JobOutcome::DONE);
  }
  s.Wait(1s);
  ASSERT_EQ(s.catalog().cluster().jobs_size(), node::kMaxJobs);
  EXPECT_EQ(s.catalog().cluster().jobs(0).table(), "table5");

  for (int i = 0; i < node::kMaxRunningJobs; ++i) s.Do(Importing(fmt::format("running{}", i)));
  EXPECT_THAT(s.Execute(Importing("refused")).status().ToString(),
              testing::HasSubstr("At most 50"));
  EXPECT_EQ(s.catalog().FindTable("refused"), nullptr);
  s.Do(Scheduling("nightly"));
  s.Wait(1s);
  EXPECT_TRUE(host.leases.back()->job().has_schedule()) << "imports must not hold up a backup";
}

TEST(Jobs, AScheduleOutlivesTheLossOfAMajority) {
  Scenario s(kJobShape);
  WorkerHost host(s, "worker");
  s.Do(Scheduling("nightly"));
  const LeasePtr lease = host.Next();
  s.Wait(2s);
  s.nodes()[0].Kill();
  s.nodes()[1].Kill();
  s.Wait(8s);
  EXPECT_FALSE(host.MayWrite(lease));
  lease->End(JobOutcome::FAILED);
  const std::vector<std::string> lost = {"node0", "node1"};
  const auto plan = s.Await(cluster::PlanRecovery(s.loop(), s.proxy(), lost, s.loop().Now() + 60s));
  ASSERT_EQ(plan.status(), absl::OkStatus());
  ASSERT_EQ(s.Await(cluster::Recover(s.loop(), s.proxy(), *plan, s.loop().Now() + 60s)),
            absl::OkStatus());
  EXPECT_GT(host.Next()->job().lease(), lease->job().lease());
}

TEST(Jobs, AreRefusedAtLevelOneAndSoAreBackupKeys) {
  Scenario s({.partitions = 1, .level = 1});
  const WorkerHost host(s, "worker");
  v1::CreateKeyRequest key;
  key.set_role(v1::ROLE_BACKUP);
  const auto names_the_command = testing::HasSubstr("roundel upgrade finish");
  EXPECT_THAT(s.Execute(key).status().ToString(), names_the_command);
  EXPECT_THAT(s.Execute(Scheduling("nightly")).status().ToString(), names_the_command);
  s.Do(v1::FinishUpgradeRequest());
  s.Do(Scheduling("nightly"));
}

}  // namespace
}  // namespace roundel::sim
