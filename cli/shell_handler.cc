#include "cli/shell_handler.h"

#include <absl/cleanup/cleanup.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/status.h"
#include "transfer/files.h"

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

}  // namespace

// The input is a file and not a pipe, so the command gets all of it even if this process is killed,
// and the file's offset shows how far the command has read.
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

}  // namespace roundel::cli
