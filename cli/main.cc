#include <absl/synchronization/mutex.h>
#include <malloc.h>
#include <openssl/crypto.h>

#include <cstdlib>

#include "cli/commands.h"

extern "C" {
// jemalloc reads this, and then MALLOC_CONF. Memtables come and go every few seconds, and without
// it nearly every put takes a page fault, which is dear in a virtual machine.
// Requests come and go in batches, which a thread's cache must hold. By default it has room for
// only 20 blocks of a kilobyte. Huge pages for the memtables gain 5% at most.
const char* malloc_conf = "dirty_decay_ms:60000,tcache_nslots_small_min:160";

// conda-forge's jemalloc replaces `free` but not this, so it would be given memory of glibc's.
void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }
}

namespace roundel::cli {
namespace {

// In the order of --help.
void DeclareAll(Command& root) {
  DeclareDevCommand(root);
  DeclareNodeCommand(root);
  DeclareInitCommand(root);
  DeclareRouterCommand(root);
  DeclareCertsCommand(root);
  DeclareKeyCommands(root);
  DeclarePolicyCommands(root);
  DeclareEncryptionCommands(root);
  DeclareEnvCommand(root);
  DeclarePingCommand(root);
  DeclareStatusCommand(root);
  DeclareTopCommand(root);
  DeclareClusterCommands(root);
  DeclareDecommissionCommand(root);
  DeclareVerifyCommand(root);
  DeclareRecoverCommand(root);
  DeclareUpgradeCommands(root);
  DeclareTableCommands(root);
  DeclareItemCommands(root);
  DeclarePageCommands(root);
  DeclareSearchCommand(root);
  DeclareTransactCommands(root);
  DeclareSqlCommand(root);
  DeclareWatchCommand(root);
  DeclareTriggerCommands(root);
  DeclareHistoryCommand(root);
  DeclareImportCommand(root);
  DeclareExportCommand(root);
  DeclareCopyCommand(root);
  DeclareBackupCommand(root);
  DeclareRestoreCommand(root);
  DeclareBenchCommand(root);
  DeclareCompletionCommand(root);
}

}  // namespace
}  // namespace roundel::cli

int main(int argc, char** argv) {
  // Debian's abseil tracks the order of every lock that gRPC takes, even in a release build.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Otherwise OpenSSL frees its state at exit, while gRPC's threads may still use it.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // Names are to mean what they mean to every other program on the host, so gRPC must use
  // getaddrinfo and not c-ares. Only a variable says so.
  setenv("GRPC_DNS_RESOLVER", "native", 0);  // NOLINT(concurrency-mt-unsafe): no thread has begun.
  return roundel::cli::Command::Main(argc, argv, roundel::cli::DeclareAll);
}
