// With LD_PRELOAD, this makes a local disk answer as late as a cloud's network volume: a pread that
// the kernel's cache cannot serve takes half a millisecond more.

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <chrono>
#include <thread>

extern "C" ssize_t pread(int fd, void* buf, size_t nbytes, off_t offset) {
  const iovec buffer{buf, nbytes};
  const ssize_t cached = preadv2(fd, &buffer, 1, offset, RWF_NOWAIT);
  if (cached == static_cast<ssize_t>(nbytes)) return cached;
  std::this_thread::sleep_for(std::chrono::microseconds(500));
  return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

extern "C" ssize_t pread64(int fd, void* buf, size_t nbytes, off64_t offset) {
  return pread(fd, buf, nbytes, offset);
}
