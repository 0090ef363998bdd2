// With LD_PRELOAD, this makes a local disk answer as late as a cloud's network volume: a pread that
// the kernel's cache cannot serve takes half a millisecond more.

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <chrono>
#include <thread>

extern "C" ssize_t pread(int file, void* into, size_t size, off_t offset) {
  const iovec buffer{into, size};
  const ssize_t cached = preadv2(file, &buffer, 1, offset, RWF_NOWAIT);
  if (cached == static_cast<ssize_t>(size)) return cached;
  std::this_thread::sleep_for(std::chrono::microseconds(500));
  return syscall(SYS_pread64, file, into, size, offset);
}

extern "C" ssize_t pread64(int file, void* into, size_t size, off64_t offset) {
  return pread(file, into, size, offset);
}
