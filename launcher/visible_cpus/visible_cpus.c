// Preloaded into a rank, this makes the C library count the rank's CPUs instead of the host's.
// _SC_NPROCESSORS_CONF stays as it is: programs size arrays by it, and index them by CPU number.
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

// glibc's other name for sysconf. Allocators call sysconf as they start, when dlsym cannot be used yet.
extern long __sysconf(int name);  // NOLINT(bugprone-reserved-identifier)

int get_nprocs(void) {
  const char* text = getenv("MUSTER_CPUS");
  const long count = text != NULL ? strtol(text, NULL, 10) : 0;
  return (int)(count > 0 ? count : __sysconf(_SC_NPROCESSORS_ONLN));
}

long sysconf(int name) { return name == _SC_NPROCESSORS_ONLN ? get_nprocs() : __sysconf(name); }
