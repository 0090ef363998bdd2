#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/copy_state_file.h"
#include "cli/transfer_flags.h"
#include "transfer/scan_copy.h"
#include "transfer/stream_follower.h"

namespace roundel::cli {
namespace {

struct CopyFlags {
  transfer::TableOptions table;
  transfer::Origin origin;
  std::optional<transfer::Origin> streams_origin;
  std::optional<std::string> source_table;
  std::string region;
  std::string profile;
  transfer::AwsKey key;
  std::string ca_file;
  bool consistent = true;
  uint64_t max_errors = 0;
  bool follow = false;
  transfer::FollowUntil until = transfer::FollowUntil::kStopped;
  std::string state_dir;
  bool restart = false;
};

// What a host such as dynamodb.eu-west-1.amazonaws.com or dynamodb-fips.us-east-1.api.aws implies.
struct AwsHost {
  std::string region;
  transfer::Origin streams;
};

std::optional<AwsHost> AwsHostOf(const transfer::Origin& origin) {
  const std::vector<std::string> labels = absl::StrSplit(origin.authority, '.');
  if (labels.size() < 4 || !labels[0].starts_with("dynamodb") ||
      (labels[2] != "amazonaws" && labels[2] != "api")) {
    return std::nullopt;
  }
  const char* prefix = labels[2] == "api" ? "streams-" : "streams.";
  return AwsHost{labels[1], {origin.scheme, prefix + origin.authority}};
}

absl::StatusOr<transfer::SourceOptions> SourceOf(const CopyFlags& flags) {
  const auto credentials = flags.key == transfer::AwsKey()
                               ? transfer::AwsCredentials::Find(flags.profile)
                               : transfer::AwsCredentials::Fixed(flags.key);
  if (!credentials.ok()) return WithContext(credentials.status(), "the source needs a key");
  // If the key came from elsewhere, files that cannot be read need not stop the copy.
  const transfer::AwsProfile profile =
      transfer::AwsProfile::Read(flags.profile).value_or(transfer::AwsProfile());
  const std::optional<AwsHost> aws = AwsHostOf(flags.origin);

  transfer::AwsEndpoint endpoint{
      .origin = flags.origin,
      .region = flags.region,
      .service = "dynamodb",
      .credentials = *credentials,
      .ca_file = flags.ca_file.empty() ? profile.CaBundle() : flags.ca_file,
      .ca_setting = "--source-ca",
      .patience = flags.table.patience()};
  if (endpoint.region.empty()) endpoint.region = aws ? aws->region : profile.Region();
  if (endpoint.region.empty()) endpoint.region = "us-east-1";
  transfer::SourceOptions source{.endpoint = endpoint,
                                 .streams_endpoint = endpoint,
                                 .name = flags.source_table.value_or(flags.table.name),
                                 .consistent = flags.consistent};
  source.streams_endpoint.origin = flags.streams_origin.value_or(aws ? aws->streams : flags.origin);
  return source;
}

// Shows the lag: all the time at a terminal, and otherwise in a line every ten seconds.
class LagDisplay {
 public:
  void Show(const transfer::FollowStatus& status) {
    const std::string line =
        fmt::format("following: lag {}, {} applied, quiet for {:.0f} s{}",
                    status.lag ? fmt::format("{:.1f} s", Seconds(*status.lag)) : "unknown",
                    Counted(status.changes, "change"), Seconds(status.quiet_for),
                    status.indexes_ready ? "" : ", indexes pending");
    const Instant now = std::chrono::steady_clock::now();
    if (at_terminal_) {
      // A line that wrapped could not be drawn over.
      ShowStatusLine(line.substr(0, 79));
    } else if (now >= next_line_) {
      PrintNote(line);
      next_line_ = now + 10s;
    }
  }
  void Clear() const {
    if (at_terminal_) ShowStatusLine("");
  }

 private:
  const bool at_terminal_ = isatty(STDERR_FILENO) != 0;
  Instant next_line_;
};

// One run of the command.
class CopyRun {
 public:
  CopyRun(const CopyFlags& flags, transfer::SourceOptions source)
      : flags_(flags), source_(std::move(source)), target_(flags.table) {}

  absl::Status Run();

 private:
  absl::Status OpenTables();
  absl::Status OpenStateFile();
  // The stored state, if this run is to go on from it, and otherwise a new one.
  absl::StatusOr<transfer::CopyState> FirstState();
  // Returns how many items were left out.
  absl::StatusOr<uint64_t> Scan(transfer::Checkpoint& checkpoint);
  absl::Status CopyOnce(transfer::Checkpoint& checkpoint);
  absl::Status CopyAndFollow(transfer::Checkpoint& checkpoint);

  const CopyFlags& flags_;
  const transfer::SourceOptions source_;
  transfer::SourceDescription description_;
  transfer::TargetTable target_;
  // Absent if there is nowhere to keep it.
  std::optional<CopyStateFile> file_;
  bool resumed_ = false;
};

absl::Status CopyRun::Run() {
  RETURN_IF_ERROR(OpenTables());
  RETURN_IF_ERROR(OpenStateFile());
  ASSIGN_OR_RETURN(transfer::CopyState state, FirstState());
  transfer::Checkpoint checkpoint(std::move(state), [this](const std::string& json) {
    return file_ ? file_->Write(json) : absl::OkStatus();
  });
  return flags_.follow ? CopyAndFollow(checkpoint) : CopyOnce(checkpoint);
}

absl::Status NoStreamToFollow(std::string_view table) {
  return absl::FailedPreconditionError(fmt::format(
      "--follow needs a stream on the source table {0}; turn one on with `aws dynamodb "
      "update-table --table-name {0} --stream-specification "
      "StreamEnabled=true,StreamViewType=NEW_IMAGE`, or `roundel table update {0} --stream new`",
      table));
}

absl::Status CopyRun::OpenTables() {
  ASSIGN_OR_RETURN(description_, transfer::SourceTable(source_).Describe());
  // One that was turned off may still have records for a copy that has begun.
  if (flags_.follow && description_.stream_arn.empty()) return NoStreamToFollow(source_.name);
  return target_.Open(description_.design);
}

absl::Status CopyRun::OpenStateFile() {
  if (description_.identity.empty()) {
    if (!flags_.follow) return absl::OkStatus();
    return Invalid("--follow needs a source that gives its table's id or time of creation");
  }
  absl::StatusOr<CopyStateFile> file = CopyStateFile::Open(
      flags_.state_dir, flags_.table.name, description_.identity + "\n" + target_.identity());
  if (file.ok()) {
    file_ = *std::move(file);
    return absl::OkStatus();
  }
  if (absl::IsAlreadyExists(file.status()) || !flags_.state_dir.empty()) return file.status();
  const std::string fault = fmt::format("{}; --state-dir names a folder", MessageOf(file.status()));
  if (flags_.follow) return absl::FailedPreconditionError(fault);
  PrintNote("this copy cannot be resumed: " + fault);
  return absl::OkStatus();
}

absl::StatusOr<transfer::CopyState> CopyRun::FirstState() {
  std::optional<transfer::CopyState> stored;
  if (file_) {
    ASSIGN_OR_RETURN(stored, file_->Read());
  }
  const bool followed = stored && !stored->stream_arn.empty();
  if (stored && !flags_.restart && followed == flags_.follow) {
    PrintNote("going on from " + file_->path().string());
    resumed_ = true;
    return *std::move(stored);
  }
  if (followed && !flags_.restart) {
    return absl::FailedPreconditionError(
        "this copy was begun with --follow; give that to go on, or --restart to copy once");
  }

  transfer::CopyState state;
  state.segments.resize(flags_.table.parallel);
  ASSIGN_OR_RETURN(state.began_empty, target_.IsEmpty());
  if (flags_.follow) {
    if (!description_.stream_enabled) return NoStreamToFollow(source_.name);
    // Nothing would delete the items that the source no longer has.
    if (!state.began_empty) {
      return absl::FailedPreconditionError(fmt::format(
          "--follow must begin with an empty table, and {} has items; delete it, or to go on with "
          "an earlier --follow from the same source table, give that run's --state-dir",
          flags_.table.name));
    }
    state.stream_arn = description_.stream_arn;
  }
  if (stored) {
    state.began_empty = state.began_empty || stored->began_empty;
    state.removed_indexes = std::move(stored->removed_indexes);
  }
  return state;
}

absl::StatusOr<uint64_t> CopyRun::Scan(transfer::Checkpoint& checkpoint) {
  const transfer::CopyState state = checkpoint.state();
  if (std::ranges::all_of(state.segments, &transfer::CopyState::Segment::done)) return 0;
  Progress progress("copying",
                    description_.item_count - std::min(description_.item_count, state.scanned));
  absl::StatusOr<uint64_t> left_out = transfer::CopySegments(
      source_, target_, checkpoint, flags_.table.parallel, flags_.max_errors, progress);
  if (left_out.ok() || progress.items() > 0) PrintNote("copied " + progress.Summary());
  return left_out;
}

absl::Status LeftOut(uint64_t count) {
  return count == 0 ? absl::OkStatus() : Invalid("left out {}", Counted(count, "bad record"));
}

absl::Status CopyRun::CopyOnce(transfer::Checkpoint& checkpoint) {
  // Without this, a run that was killed in its first page would later find the target not empty.
  RETURN_IF_ERROR(checkpoint.Change([](transfer::CopyState& /*state*/) {}));
  ASSIGN_OR_RETURN(const uint64_t left_out, Scan(checkpoint));
  for (;; std::this_thread::sleep_for(100ms)) {
    ASSIGN_OR_RETURN(const bool ready, target_.RestoreIndexes(checkpoint));
    if (ready) break;
  }
  ASSIGN_OR_RETURN(const auto now, transfer::SourceTable(source_).Describe());
  if (file_) RETURN_IF_ERROR(file_->Remove());
  if (now.identity != description_.identity) {
    return absl::FailedPreconditionError(
        "the source table was deleted and created again during the copy");
  }
  return LeftOut(left_out);
}

absl::Status CopyRun::CopyAndFollow(transfer::Checkpoint& checkpoint) {
  transfer::StreamFollower follower(source_, description_, target_, checkpoint,
                                    flags_.table.parallel);
  if (resumed_) {
    // Hours of scanning would be lost if this came out only after them.
    RETURN_IF_ERROR(follower.CheckPlace());
  } else {
    ASSIGN_OR_RETURN(const transfer::ShardFrontier start, follower.FindStart());
    RETURN_IF_ERROR(checkpoint.Change([&](transfer::CopyState& state) { state.frontier = start; }));
  }
  ASSIGN_OR_RETURN(const uint64_t left_out, Scan(checkpoint));
  RETURN_IF_ERROR(LeftOut(left_out));

  LagDisplay display;
  uint64_t changes = 0;
  const absl::Status status = follower.Follow(flags_.until, [&](const transfer::FollowStatus& now) {
    changes = now.changes;
    display.Show(now);
  });
  display.Clear();
  if (status.ok()) PrintNote(fmt::format("caught up, after {}", Counted(changes, "change")));
  return status;
}

absl::Status RunCopy(const CopyFlags& flags) {
  if (!flags.follow && flags.until != transfer::FollowUntil::kStopped) {
    return Invalid("--until needs --follow");
  }
  if (flags.follow && !flags.consistent) {
    return Invalid("--follow needs strong reads, so it does not go with --no-consistent");
  }
  ASSIGN_OR_RETURN(transfer::SourceOptions source, SourceOf(flags));
  return CopyRun(flags, std::move(source)).Run();
}

}  // namespace

void DeclareCopyCommand(Command& root) {
  Command& command = root.Subcommand(
      "copy",
      "Copy a table from any DynamoDB endpoint, and follow its changes\n"
      "A missing table is created with the source's key and indexes. The source is only read.\n"
      "A copy that was stopped goes on where it was when it is run again.",
      R"(
  export AWS_PROFILE=production
  roundel copy music --source-endpoint https://dynamodb.eu-west-1.amazonaws.com
  roundel copy orders --source-endpoint https://dynamodb.eu-west-1.amazonaws.com --follow)");
  auto& flags = command.Runs(RunCopy);
  const Syntax<transfer::Origin> url{"URL", transfer::Origin::Parse};
  DeclareTable(command, flags.table, "The table to write");
  command.Flag("--source-endpoint", url, flags.origin, "Where to read", Command::Required());
  command.Flag("--source-table", Text("NAME"), flags.source_table,
               "The table to read (default: TABLE)");
  command.Switch("--follow", flags.follow, "Then apply the changes in the source's stream");
  command.Flag(
      "--until",
      Choice<transfer::FollowUntil>("WHEN", {{"caught-up", transfer::FollowUntil::kCaughtUp},
                                             {"stream-off", transfer::FollowUntil::kStreamOff}}),
      flags.until,
      "End --follow: caught-up, once changes have stopped coming, or stream-off, at the "
      "end of a stream that was turned off");
  command.Flag("--state-dir", Folder(), flags.state_dir,
               "Where to keep the copy's place (default: ~/.local/state/roundel/copy)");
  command.Switch("--restart", flags.restart, "Begin again, even if an earlier run did not finish");
  command.Flag("--source-streams-endpoint", url, flags.streams_origin,
               "Where to read the stream (default: AWS's for the region, or --source-endpoint)");
  command.Flag("--source-region", Text("REGION"), flags.region,
               "For signing (default: the one in AWS's host name, AWS_REGION, the profile's, or "
               "us-east-1)");
  command.Flag("--source-profile", Text("NAME"), flags.profile,
               "In AWS's config and credentials files (default: AWS_PROFILE)");
  command.Flag("--source-access-key", Text("ID"), flags.key.access_key,
               "(default: AWS_ACCESS_KEY_ID, with AWS_SESSION_TOKEN, or the profile's)");
  command.Flag("--source-secret-key", Text("SECRET"), flags.key.secret_key,
               "Best given as a variable (default: AWS_SECRET_ACCESS_KEY, or the profile's)");
  command.Flag("--source-ca", Path(), flags.ca_file,
               "The authorities to trust for https (default: AWS_CA_BUNDLE, or the system's)");
  command.Switch("--consistent", flags.consistent,
                 "Read strongly, at twice the cost (default: on)");
  DeclareMaxErrors(command, flags.max_errors);
}

}  // namespace roundel::cli
