#include "tests/raft/script.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/status.h"
#include "tests/raft/describe.h"
#include "tests/raft/group.h"

namespace roundel::raft {
namespace {

using Words = std::span<const std::string>;

// FROM TO [KIND], where * is any replica.
struct Filter {
  explicit Filter(Words words) : words(words.begin(), words.end()) { this->words.resize(3, "*"); }

  bool operator()(const Packet& packet) const {
    return Fits(0, fmt::format("n{}", packet.message.from.replica)) &&
           Fits(1, fmt::format("n{}", packet.message.to.replica)) && Fits(2, KindOf(packet));
  }
  bool Fits(size_t place, std::string_view word) const {
    return words[place] == "*" || words[place] == word;
  }

  std::vector<std::string> words;
};

class Script {
 public:
  std::string Run(std::string_view script) {
    const std::vector<std::string> lines =
        absl::StrSplit(absl::string_view(script.data(), script.size()), '\n');
    for (const std::string& line : std::span(lines).first(lines.size() - 1)) {
      if (line.empty() || line[0] == '#' || line[0] == '>') Print("{}", line);
      if (line.starts_with('>')) RunLine(line.substr(1));
    }
    return transcript_;
  }

 private:
  template <typename... Args>
  void Print(fmt::format_string<Args...> format, Args&&... args) {
    transcript_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  // The commands of one line share a turn.
  void RunLine(const std::string& line) {
    for (const absl::string_view command : absl::StrSplit(line, ';')) {
      const std::vector<std::string> words = absl::StrSplit(command, ' ', absl::SkipEmpty());
      const auto found = Commands().find(words.at(0));
      CHECK(found != Commands().end(), "unknown command " + words[0]);
      (this->*found->second)(Words(words).subspan(1));
    }
    if (!group_) return;
    RunDrivers();
    const std::string& violation = group_->checker().violation();
    if (!violation.empty()) Print("VIOLATION of {}", violation);
  }

  using Handler = void (Script::*)(Words);
  static const std::map<std::string, Handler>& Commands() {
    static const std::map<std::string, Handler> commands = {
        {"option", &Script::SetOption},
        {"group", &Script::Found},
        {"campaign", &Script::Campaign},
        {"forget", &Script::Forget},
        {"peer-down", &Script::PeerDown},
        {"propose", &Script::Propose},
        {"read", &Script::Read},
        {"transfer", &Script::Transfer},
        {"change", &Script::Change},
        {"compact", &Script::Compact},
        {"tick", &Script::Tick},
        {"run", &Script::RunTicks},
        {"settle", &Script::Settle},
        {"trace", &Script::Trace},
        {"deliver", &Script::Deliver},
        {"drop", &Script::Drop},
        {"delay", &Script::Delay},
        {"copy", &Script::Copy},
        {"release", &Script::Release},
        {"disguise", &Script::Disguise},
        {"cut", &Script::Cut},
        {"isolate", &Script::Isolate},
        {"heal", &Script::Heal},
        {"stall", &Script::Stall},
        {"sync", &Script::Sync},
        {"resume", &Script::Resume},
        {"crash", &Script::Crash},
        {"restart", &Script::Restart},
        {"wipe", &Script::Wipe},
        {"status", &Script::Status},
        {"members", &Script::Members},
        {"followers", &Script::Followers},
        {"sizes", &Script::Sizes},
        {"network", &Script::Network},
    };
    return commands;
  }

  static ReplicaId IdOf(const std::string& name) { return {std::stoul(name.substr(1))}; }
  Replica& Named(const std::string& name) { return group_->at(IdOf(name)); }
  Raft& Core(const std::string& name) { return Named(name).raft.value(); }

  // All of them if none is named.
  std::vector<Replica*> Chosen(Words names) {
    std::vector<Replica*> chosen;
    for (const std::string& name : names) chosen.push_back(&Named(name));
    if (names.empty()) {
      for (Replica& replica : group_->replicas()) chosen.push_back(&replica);
    }
    return chosen;
  }

  // Setting up.

  void SetOption(Words words) {
    static const std::map<std::string, uint64_t Options::*> budgets = {
        {"max_append_bytes", &Options::max_append_bytes},
        {"max_inflight_entries", &Options::max_inflight_entries},
        {"max_inflight_bytes", &Options::max_inflight_bytes},
        {"max_cache_bytes", &Options::max_cache_bytes}};
    options_.*budgets.at(words[0]) = std::stoul(words[1]);
  }

  void Found(Words words) {
    group_ = std::make_unique<Group>(std::stoul(words[0]), options_, 1, tally_);
    group_->Narrate(transcript_);
  }

  // Calls into a replica.

  void Campaign(Words words) { Core(words[0]).Campaign(); }
  void PeerDown(Words words) { Core(words[0]).PeerDown(Named(words[1]).address.node); }
  void Compact(Words words) { group_->Compact(Named(words[0]), Core(words[0]).applied()); }

  void Forget(Words names) {
    for (const std::string& name : names) Core(name).PeerDown(Core(name).leader().value().node);
  }

  void Propose(Words words) {
    for (const std::string& command : words.subspan(1)) {
      if (!Core(words[0]).Propose(std::make_shared<const std::string>(command))) Print("refused");
    }
  }

  void Read(Words words) {
    const std::optional<ReadTicket> ticket = group_->Read(Named(words[0]));
    Print("{}", ticket ? fmt::format("ticket {}", *ticket) : "refused");
  }

  void Transfer(Words words) {
    const auto target = words.size() > 1 ? std::optional(IdOf(words[1])) : std::nullopt;
    if (!Core(words[0]).TransferLeadership(target)) Print("refused");
  }

  void Change(Words words) {
    Membership next;
    for (const std::string& word : words.subspan(1)) {
      const bool voter = word[0] != '(';
      const ReplicaId replica = IdOf(voter ? word : word.substr(1));
      if (replica.value > group_->replicas().size()) group_->AddReplica();
      next.push_back({replica, {replica.value}, voter});
    }
    const absl::StatusOr<LogIndex> index = Core(words[0]).ProposeMembership(next);
    Print("{}", index.ok() ? fmt::format("at index {}", *index)
                           : fmt::format("refused: {}", MessageOf(index.status())));
  }

  // Time.

  void Tick(Words words) {
    for (int count = std::stoi(words[0]); count > 0; --count) TickOnce(words.subspan(1));
  }

  void RunTicks(Words words) {
    for (int count = std::stoi(words[0]); count > 0; --count) {
      TickOnce(words.subspan(1));
      Settle({});
    }
  }

  void TickOnce(Words names) {
    for (Replica* replica : Chosen(names)) {
      if (replica->raft) replica->raft->Tick();
    }
    RunDrivers();
  }

  // The network.

  void RunDrivers() {
    group_->RunDrivers();
    for (const Filter& cut : cuts_) {
      for (const Packet& packet : Extract(cut)) group_->Lose(packet);
    }
  }

  std::vector<Packet> Extract(const Filter& filter) {
    std::vector<Packet> taken;
    std::ranges::copy_if(group_->network(), std::back_inserter(taken), filter);
    std::erase_if(group_->network(), filter);
    return taken;
  }

  // Delivers all that is on its way, and the answers too, printing what `shown` matches.
  void Exchange(const std::optional<Filter>& shown) {
    for (RunDrivers(); !group_->network().empty(); RunDrivers()) {
      for (Packet& packet : Extract(Filter({}))) {
        if (shown && (*shown)(packet)) Print("{}", Describe(packet));
        group_->Deliver(std::move(packet));
      }
    }
  }

  void Settle(Words /*none*/) { Exchange(std::nullopt); }
  void Trace(Words filter) { Exchange(Filter(filter)); }

  // Prints and takes what `filter` matches, which must be something.
  std::vector<Packet> Intercept(Words filter) {
    RunDrivers();
    std::vector<Packet> packets = Extract(Filter(filter));
    if (packets.empty()) Print("NO SUCH MESSAGE");
    for (const Packet& packet : packets) Print("{}", Describe(packet));
    return packets;
  }

  void Deliver(Words filter) {
    for (Packet& packet : Intercept(filter)) group_->Deliver(std::move(packet));
  }

  void Drop(Words filter) {
    for (const Packet& packet : Intercept(filter)) group_->Lose(packet);
  }

  void Delay(Words filter) {
    for (Packet& packet : Intercept(filter)) delayed_.push_back(std::move(packet));
  }

  void Copy(Words filter) {
    for (const Packet& packet : Intercept(filter)) {
      delayed_.push_back(packet);
      group_->network().push_back(packet);
    }
  }

  void Release(Words /*none*/) {
    for (Packet& packet : std::exchange(delayed_, {})) {
      Print("{}", Describe(packet));
      group_->Deliver(std::move(packet));
    }
  }

  void Disguise(Words filter) {
    for (Packet& packet : Intercept(filter)) {
      packet.message.from.node = kStranger;
      group_->Deliver(std::move(packet));
    }
  }

  void Cut(Words filter) { cuts_.emplace_back(filter); }
  void Heal(Words /*none*/) { cuts_.clear(); }

  void Isolate(Words names) {
    for (const std::string& name : names) {
      Cut(std::vector<std::string>{name, "*"});
      Cut(std::vector<std::string>{"*", name});
    }
  }

  // Disks and processes.

  void Stall(Words words) { Named(words[0]).disk_stalled = true; }
  void Resume(Words words) { Named(words[0]).disk_stalled = false; }
  void Sync(Words words) { group_->Sync(Named(words[0])); }
  void Crash(Words words) { group_->Crash(Named(words[0]), 0); }
  void Restart(Words words) { group_->Start(Named(words[0])); }

  void Wipe(Words words) {
    Crash(words);
    Named(words[0]).disk = Disk({});
    Named(words[0]).address.node = kStranger;
    Restart(words);
  }

  // Looking.

  void Status(Words names) {
    RunDrivers();
    for (const Replica* replica : Chosen(names)) Print("{}", Describe(*replica));
  }

  void Members(Words names) {
    for (const std::string& name : names) Print("{} {}", name, Describe(Core(name).membership()));
  }

  void Followers(Words words) {
    for (const FollowerStatus& follower : Core(words[0]).Followers()) {
      Print("n{} match {}, {}", follower.member.replica, follower.match,
            follower.live ? "live" : "silent");
    }
  }

  void Sizes(Words names) {
    for (const std::string& name : names) {
      const Raft& raft = Core(name);
      Print("{} retains {} bytes, {} uncommitted, may cut through {}, has read back {} entries",
            name, raft.retained_bytes(), raft.uncommitted_bytes(), raft.replicated(),
            Named(name).disk.entries_read());
    }
  }

  void Network(Words filter) {
    RunDrivers();
    const Filter shown(filter);
    if (std::ranges::none_of(group_->network(), shown)) Print("nothing");
    for (const Packet& packet : group_->network()) {
      if (shown(packet)) Print("{}", Describe(packet));
    }
  }

  static constexpr NodeId kStranger{99};

  Options options_;
  Tally tally_;
  std::unique_ptr<Group> group_;
  std::vector<Filter> cuts_;
  std::vector<Packet> delayed_;
  std::string transcript_;
};

}  // namespace

std::string RunScript(std::string_view script) { return Script().Run(script); }

}  // namespace roundel::raft
