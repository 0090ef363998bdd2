#include "net/core_chooser.h"

#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "base/threads.h"

namespace roundel::net {
namespace {

// Idle time is counted in hundredths of a second.
constexpr Duration kReviewInterval = 100ms;
// A thread is busy if it runs or waits for so much of the time, and starved if it waits for so
// much.
constexpr double kBusyShare = 0.25;
// A core is full, or has room, if it is idle for less or for more than these. A quota of CPU time
// also keeps a thread waiting, but it leaves the thread's own core idle too.
constexpr double kFullShare = 0.15;
constexpr double kRoomyShare = 0.35;
// All the loops on a full core see the same, and must not all leave it.
constexpr uint64_t kOddsOfMoving = 3;
// Linux cannot even out loops that are bound, so now and then a starved one is freed.
constexpr uint64_t kOddsOfFreeing = 100;

std::map<int, Duration> IdleTimesOfUsableCores() {
  const cpu_set_t usable = CoresOfProcess();
  std::map<int, Duration> times;
  std::ifstream file("/proc/stat");
  std::string line;
  std::getline(file, line);  // The sum of all cores.
  while (std::getline(file, line) && line.starts_with("cpu")) {
    int core = 0;
    int64_t busy = 0;
    int64_t idle = 0;
    int64_t awaiting_disk = 0;
    std::istringstream(line.substr(3)) >> core >> busy >> busy >> busy >> idle >> awaiting_disk;
    if (CPU_ISSET(core, &usable))
      times[core] = (idle + awaiting_disk) * 1000ms / sysconf(_SC_CLK_TCK);
  }
  return times;
}

}  // namespace

std::optional<int> ChooseCore(const CoreUse& use, std::optional<int> bound, uint64_t chance) {
  if (use.running + use.waiting < kBusyShare) return std::nullopt;
  const auto own = use.idle.find(use.core);
  if (use.waiting < kBusyShare || own == use.idle.end() || own->second > kFullShare) return bound;
  std::vector<int> roomy;
  for (const auto& [core, idle] : use.idle) {
    if (idle > kRoomyShare) roomy.push_back(core);
  }
  if (roomy.empty()) return chance % kOddsOfFreeing == 0 ? std::nullopt : bound;
  if (chance % kOddsOfMoving != 0) return bound;
  return roomy[chance / kOddsOfMoving % roomy.size()];
}

void CoreChooser::Review(Instant now, uint64_t chance) {
  if (now - last_.at < kReviewInterval) return;
  int64_t running_nanos = 0;
  int64_t waiting_nanos = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_nanos >> waiting_nanos;
  const Reading before = std::exchange(last_, {now, running_nanos * 1ns, waiting_nanos * 1ns});
  const auto share = [&](Duration part) { return Seconds(part) / Seconds(now - before.at); };
  CoreUse use{.running = share(last_.running - before.running),
              .waiting = share(last_.waiting - before.waiting),
              .core = sched_getcpu()};
  if (use.waiting >= kBusyShare) last_.idle = IdleTimesOfUsableCores();
  for (const auto& [core, idle] : last_.idle) {
    if (before.idle.contains(core)) use.idle[core] = share(idle - before.idle.at(core));
  }

  const std::optional<int> chosen = ChooseCore(use, bound_, chance);
  if (std::exchange(bound_, chosen) == chosen) return;
  chosen ? UseOnlyCore(*chosen) : UseAllCores();
}

}  // namespace roundel::net
