#include "tests/sim/workload.h"

#include "base/status.h"

namespace roundel::sim {

Workload::Workload(Cluster& cluster, const router::CreateTableRequest& table)
    : cluster_(cluster), table_(table.table.name()), verdict_(cluster.Execute(table).status()) {}

void Workload::Start(int clients) {
  for (int i = 0; i < clients; ++i) clients_.Spawn(RunClient());
}

absl::Status Workload::Finish() {
  Stop();
  CHECK(world().RunUntil([&] { return clients_.running() == 0; }, 2min), "a request never ended");
  // A check may also call Fail.
  const absl::Status checked = verdict_.ok() ? Check() : absl::OkStatus();
  verdict_.Update(checked);
  return verdict_.ok() ? verdict_ : WithContext(verdict_, table_);
}

// Mostly in bursts, so that requests overlap without there being very many.
Task<> Workload::RunClient() {
  while (!stopping_) {
    co_await Step();
    const Duration pause = world().Between({}, world().OneIn(4) ? 200ms : 1ms);
    co_await Sleep(cluster_.loop(), pause);
  }
}

void Workload::Note(std::string_view operation, const absl::Status& status) {
  if (status.ok()) {
    world().Count(fmt::format("{} succeeded", operation));
  } else if (ConditionFailed(status)) {
    world().Count("conditions failed");
  } else if (router::DescribeError(status).name.starts_with("Transaction")) {
    world().Count(std::string(router::DescribeError(status).name));
  } else if (router::DescribeError(status).retryable) {
    world().Count(OutcomeUnknown(status) ? "outcomes unknown" : "requests rejected");
  } else {
    Fail(fmt::format("{} ended with {}", operation, status.ToString()));
  }
}

}  // namespace roundel::sim
