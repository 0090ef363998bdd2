#include <absl/cleanup/cleanup.h>
#include <absl/status/status.h>
#include <absl/time/time.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/secret_files.h"
#include "net/descriptor.h"
#include "transfer/files.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

absl::StatusOr<pid_t> SpawnShell(std::string command, int input) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup tidy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  // A library may have ignored this signal, and the command's own pipelines rely on it.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  // A handler that dies inside a pipeline must fail the command, and Debian 12's sh cannot say so.
  std::array<std::string, 4> words{"bash", "-o", "pipefail", "-c"};
  const std::array<char*, 6> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), command.data(),  nullptr};
  pid_t child = 0;
  errno = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  if (errno != 0) return transfer::SystemError("cannot run bash");
  return child;
}

// The input is a file and not a pipe, so the command gets all of it even if this process is killed,
// and the file's offset shows how far the command has read.
// Runs a user's command in bash, with `records` on its standard input, and waits for it. It fails
// if any part of a pipeline does, or if the command has evidently stopped reading part of the way.
absl::Status RunShellHandler(const std::string& command, std::string_view records) {
  ASSIGN_OR_RETURN(const transfer::File file, transfer::TemporaryFile());
  RETURN_IF_ERROR(transfer::WriteAll(*file, records, "a temporary file"));
  const int input = fileno(file.get());
  if (lseek(input, 0, SEEK_SET) != 0) return transfer::SystemError("cannot read a temporary file");

  ASSIGN_OR_RETURN(const pid_t child, SpawnShell(command, input));
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return transfer::SystemError("cannot wait for the command");
  }
  if (WIFSIGNALED(status)) return Invalid("the command was ended by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return Invalid("the command exited with {}", WEXITSTATUS(status));
  // One that opens /dev/stdin, or only wants to know that something has changed, leaves it at zero.
  const off_t offset = lseek(input, 0, SEEK_CUR);
  if (offset == 0 || offset >= std::ssize(records)) return absl::OkStatus();
  return Invalid("the command exited before it had read all of its input");
}

constexpr std::streamsize kMaxPositionBytes = 1 << 20;

struct WatchFlags {
  std::string table;
  std::string label;
  bool from_oldest = false;
  std::string position_file;
  std::optional<std::string> command;
  Remote remote;
};

// Empty if there is no such file.
absl::StatusOr<std::string> LoadPosition(const std::string& path) {
  std::string position;
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) return position;
  std::ifstream file(path);
  file.width(kMaxPositionBytes);
  if (!(file >> position)) return Invalid("cannot read a position from {}", path);
  return position;
}

// Nothing tells the writer of a pipe which of the lines that were read have been dealt with.
bool OutputIsPipe() {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 &&
         (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
}

// Handlers inherit the descriptor, so the lock lasts for as long as one outlives this process.
absl::StatusOr<net::Descriptor> LockPosition(const std::string& path) {
  net::Descriptor lock(open((path + ".lock").c_str(), O_RDWR | O_CREAT, 0644));
  if (!lock.valid()) return transfer::SystemError("cannot save the position in " + path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    PrintNote(fmt::format("waiting for another watch of {}, or its command, to end", path));
    if (flock(lock.get(), LOCK_EX) != 0) return transfer::SystemError("cannot lock " + path);
  }
  return lock;
}

// The record that a full disk has cut short comes again, and must begin a line of its own.
void EndTornLine() {
  struct stat output{};
  if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISREG(output.st_mode) || output.st_size == 0) return;
  std::ifstream file("/dev/stdout");
  if (file.seekg(-1, std::ios::end) && file.get() != '\n') PrintLine("");
}

const char* NameOfEvent(v1::StreamRecord::Event event) {
  if (event == v1::StreamRecord::EVENT_INSERT) return "insert";
  return event == v1::StreamRecord::EVENT_MODIFY ? "modify" : "remove";
}

std::string RecordToJson(const v1::StreamRecord& record) {
  std::string json = fmt::format(R"({{"event":"{}","key":{})", NameOfEvent(record.event()),
                                 transfer::ItemToJson(record.key()));
  if (record.has_old_image()) json += R"(,"old":)" + transfer::ItemToJson(record.old_image());
  if (record.has_new_image()) json += R"(,"new":)" + transfer::ItemToJson(record.new_image());
  if (record.expired()) json += R"(,"expired":true)";
  const absl::Time written = absl::FromUnixMillis(record.written_unix_millis());
  return json + fmt::format(R"(,"time":"{}","id":{}}})",
                            absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", written, absl::UTCTimeZone()),
                            transfer::JsonString(record.event_id()));
}

absl::Status HandOver(const v1::SubscribeResponse& response, const WatchFlags& flags) {
  if (response.records().empty()) return absl::OkStatus();
  if (!flags.command) {
    for (const v1::StreamRecord& record : response.records()) PrintLine(RecordToJson(record));
    return OutputStatus();
  }
  std::string lines;
  for (const v1::StreamRecord& record : response.records()) lines += RecordToJson(record) + '\n';
  return WithContext(RunShellHandler(*flags.command, lines), "the records were not taken");
}

// The position is saved last, so that a crash can repeat records but not lose them.
absl::Status TakeRecords(const v1::SubscribeResponse& response, const WatchFlags& flags) {
  RETURN_IF_ERROR(HandOver(response, flags));
  if (flags.position_file.empty()) return absl::OkStatus();
  // A terminal or a pipe has nothing to sync, and says so with EINVAL.
  if (!response.records().empty() && fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL) {
    return absl::DataLossError("cannot sync standard output, so the position was not saved");
  }
  return server::WriteSmallFile(flags.position_file, response.position() + '\n',
                                server::Readers::kEveryone);
}

absl::Status RunWatch(const WatchFlags& flags) {
  // As from an unset variable. The shell would take every record, and do nothing.
  if (flags.command && flags.command->find_first_not_of(" \t\n") == std::string::npos) {
    return Invalid("--exec needs a command");
  }
  if (!flags.position_file.empty() && !flags.command && OutputIsPipe()) {
    return Invalid(
        "with --position-file, a pipe would lose records if its reader died; give the reader as "
        "--exec COMMAND, or send the output to a file");
  }
  v1::SubscribeRequest request;
  request.mutable_stream()->set_table_name(flags.table);
  request.mutable_stream()->set_label(flags.label);
  request.set_from_oldest(flags.from_oldest);
  std::optional<net::Descriptor> lock;
  if (!flags.position_file.empty()) {
    ASSIGN_OR_RETURN(net::Descriptor locked, LockPosition(flags.position_file));
    lock.emplace(std::move(locked));
    EndTornLine();
    ASSIGN_OR_RETURN(*request.mutable_position(), LoadPosition(flags.position_file));
  }

  bool begun = false;
  absl::Status taken;
  const auto take = [&](const v1::SubscribeResponse& response) {
    taken = TakeRecords(response, flags);
    if (taken.ok() && !std::exchange(begun, true)) PrintNote("watching " + flags.table);
    return taken.ok();
  };
  RETURN_IF_ERROR(Explain(flags.remote.Connect().Subscribe(request, take)));
  if (taken.ok()) PrintNote("the stream is disabled, and has no more records");
  return taken;
}

}  // namespace

void DeclareWatchCommand(Command& root) {
  Command& command = root.Subcommand("watch", "Print a table's changes as they happen", R"(
  roundel table update music --stream new-and-old
  roundel watch music
  roundel watch music --from-oldest --position-file music.position --exec ./handle-changes)");
  WatchFlags& flags = command.Runs(RunWatch);
  command.Flag("TABLE", Text(""), flags.table, "A table with a stream", Command::Required());
  command.Flag("--label", Text("LABEL"), flags.label, "Of an earlier stream (default: the latest)");
  command.Switch("--from-oldest", flags.from_oldest, "Start with the oldest records that are kept");
  command.Flag("--position-file", Path("FILE"), flags.position_file,
               "Resume from this file if it exists, and keep it up to date");
  command.Flag("--exec", Text("COMMAND"), flags.command,
               "Give each batch to this shell command's standard input; stop if it fails");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
