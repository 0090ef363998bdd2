#include "cli/remote.h"

#include "cli/secret_files.h"

namespace roundel::cli {
void DeclareRemote(Command& command, Remote& remote) {
  command.Flag("--endpoint", Address(), remote.endpoint, "A router",
               Command::Default(kDefaultEndpoint));
  command.Flag("--timeout", Timeout(client::kLongestTimeout), remote.timeout,
               "For each request, with its retries", Command::Default("10"));
  command.Switch("--no-retry", remote.no_retry,
                 "Fail at once if throttled or the cluster is unavailable");
  DeclareSecurity(command, remote.security);
}

}  // namespace roundel::cli
