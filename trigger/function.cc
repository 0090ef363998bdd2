#include "trigger/function.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <thread>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "transfer/files.h"
#include "transfer/http_client.h"
#include "trigger/event.h"
#include "trigger/lease.h"

namespace roundel::trigger {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{64} << 20;
constexpr Duration kOutputCheckInterval = 20ms;

Invocation Unreached(absl::Status why) { return {std::move(why), /*reached=*/false}; }

// A wrong address, a wrong key, or a server that is busy or has no function behind it.
bool StatusTurnsAway(int status) {
  constexpr std::array kStatuses = {401, 403, 404, 405, 429, 503};
  return status / 100 == 3 || std::ranges::count(kStatuses, status) > 0;
}

Invocation Post(const transfer::AwsEndpoint& endpoint, const transfer::HttpRequest& request,
                const std::stop_token& stop) {
  transfer::HttpClient client(endpoint);
  const auto accept = [](const transfer::HttpResponse&) { return transfer::HttpVerdict(); };
  absl::StatusOr<transfer::HttpResponse> response = client.Call(request, accept, stop);
  if (!response.ok()) return {response.status(), client.has_sent()};
  Invocation call{RuntimeErrorIn(response->body), !StatusTurnsAway(response->status),
                  std::move(response->body)};
  if (response->status / 100 != 2) {
    call.status.Update(Invalid("the function answered with the status {}", response->status));
  } else if (response->headers.Find("x-amz-function-error")) {
    call.status.Update(Invalid("the function answered with X-Amz-Function-Error"));
  }
  return call;
}

// `output` may be null.
absl::StatusOr<pid_t> SpawnShell(std::string command, std::FILE* input, std::FILE* output) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup tidy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
  if (output != nullptr) posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
  // A library may have ignored this signal, and the command's own pipelines rely on it.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, output != nullptr
                                            ? POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP
                                            : POSIX_SPAWN_SETSIGDEF);

  // A handler that dies inside a pipeline must fail the command, and Debian 12's sh cannot say so.
  std::array<std::string, 4> words{"bash", "-o", "pipefail", "-c"};
  const std::array<char*, 6> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), command.data(),  nullptr};
  pid_t child = 0;
  errno = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  if (errno != 0) return transfer::SystemError("cannot run bash");
  return child;
}

bool IsTooLong(std::FILE& output) {
  struct stat file{};
  return fstat(fileno(&output), &file) == 0 && std::cmp_greater(file.st_size, kMaxAnswerBytes);
}

// If the command has an `output`, nothing of it may fill the disk: it is killed if it writes too
// much, and its children end with it.
absl::StatusOr<siginfo_t> AwaitExit(pid_t child, std::FILE* output, const std::stop_token& stop) {
  siginfo_t ending{};
  // Until it is reaped, no other process can take its id.
  const absl::Cleanup reap = [child, output] {
    if (output != nullptr) kill(-child, SIGKILL);
    waitpid(child, nullptr, 0);
  };
  const std::stop_callback killer(stop, [child] { kill(-child, SIGKILL); });
  const std::jthread output_watcher([child, output](const std::stop_token& over) {
    while (output != nullptr && SleepUnlessStopped(kOutputCheckInterval, over)) {
      if (IsTooLong(*output)) kill(-child, SIGKILL);
    }
  });
  while (waitid(P_PID, child, &ending, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return transfer::SystemError("cannot wait for the command");
  }
  return ending;
}

absl::StatusOr<std::string> ReadAnswer(std::FILE& output) {
  const off_t bytes = lseek(fileno(&output), 0, SEEK_END);
  std::string answer(std::max<off_t>(bytes, 0), '\0');
  if (pread(fileno(&output), answer.data(), answer.size(), 0) != bytes) {
    return transfer::SystemError("cannot read a temporary file");
  }
  return answer;
}

// The input is a file and not a pipe, so the command gets all of it even if this process is killed,
// and the file's offset shows how far the command has read. It is in memory, so that items reach no
// disk unencrypted. An error is our own.
absl::StatusOr<Invocation> RunShell(const std::string& command, CommandOutput kind,
                                    std::string_view text, const std::stop_token& stop) {
  const transfer::File input(fdopen(memfd_create("event", MFD_CLOEXEC), "w+b"));
  if (!input) return transfer::SystemError("cannot make a file in memory");
  RETURN_IF_ERROR(transfer::WriteAll(*input, text, "a temporary file"));
  if (lseek(fileno(input.get()), 0, SEEK_SET) != 0) {
    return transfer::SystemError("cannot read a temporary file");
  }
  transfer::File output;
  if (kind == CommandOutput::kAnswer) {
    ASSIGN_OR_RETURN(output, transfer::TemporaryFile());
  }
  ASSIGN_OR_RETURN(const pid_t child, SpawnShell(command, input.get(), output.get()));
  ASSIGN_OR_RETURN(const siginfo_t ending, AwaitExit(child, output.get(), stop));

  Invocation call;
  if (output) {
    if (IsTooLong(*output)) {
      call.status = Invalid("the command wrote over {} MB", kMaxAnswerBytes >> 20);
      return call;
    }
    ASSIGN_OR_RETURN(call.answer, ReadAnswer(*output));
    const std::string_view answer = call.answer;
    if (!answer.empty())
      PrintLine(answer.substr(0, answer.size() - (answer.ends_with('\n') ? 1 : 0)));
  }
  // One that opens /dev/stdin, or only wants to know that something has changed, leaves it at zero.
  const off_t offset = lseek(fileno(input.get()), 0, SEEK_CUR);
  if (ending.si_code != CLD_EXITED) {
    call.status = Invalid("the command was ended by signal {}", ending.si_status);
  } else if (ending.si_status != 0) {
    call.status = Invalid("the command exited with {}", ending.si_status);
    // These are bash's, for a program that it cannot run or cannot find.
    call.reached = ending.si_status != 126 && ending.si_status != 127;
  } else if (offset != 0 && offset < std::ssize(text)) {
    call.status = Invalid("the command exited before it had read all of its input");
  }
  return call;
}

}  // namespace

absl::StatusOr<Function> FunctionAtUrl(std::string_view url,
                                       std::map<std::string, std::string> headers,
                                       Duration timeout) {
  const size_t path = std::min(url.find_first_of("/?", url.find("://") + 3), url.size());
  const absl::StatusOr<transfer::Origin> origin = transfer::Origin::Parse(url.substr(0, path));
  if (!origin.ok() || !std::ranges::all_of(url, absl::ascii_isgraph)) {
    return Invalid("--url takes http:// or https://, a host, and perhaps a port and a path");
  }
  const transfer::AwsEndpoint endpoint{.origin = *origin,
                                       .ca_setting = "the system's store of certificates",
                                       .patience = {.retry = false, .timeout = timeout}};
  headers.emplace("content-type", "application/json");
  const transfer::HttpRequest model{.method = "POST",
                                    .target = std::string(url.substr(path)),
                                    .headers = std::move(headers),
                                    .max_response_bytes = kMaxAnswerBytes};
  return Function([endpoint, model](std::string_view input, const std::stop_token& stop) {
    transfer::HttpRequest request = model;
    request.body = input;
    return Post(endpoint, request, stop);
  });
}

absl::StatusOr<Function> FunctionOfCommand(std::string command, CommandOutput output) {
  // As from an unset variable. The shell would take every record, and do nothing.
  if (command.find_first_not_of(" \t\n") == std::string::npos) {
    return Invalid("--exec needs a command");
  }
  return Function(
      [command = std::move(command), output](std::string_view input, const std::stop_token& stop) {
        absl::StatusOr<Invocation> call = RunShell(command, output, input, stop);
        return call.ok() ? *std::move(call) : Unreached(call.status());
      });
}

}  // namespace roundel::trigger
