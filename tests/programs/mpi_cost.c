/* Starts and ends MPI without a message between ranks, and prints what that cost this rank and its parent, the agent.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long cpu_ms(pid_t pid) {
  clockid_t clock = 0;
  struct timespec used = {0};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) abort();
  return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static long kilobytes(pid_t pid, const char* field) {
  char line[256];
  snprintf(line, sizeof line, "/proc/%d/status", pid);
  FILE* status = fopen(line, "r");
  do {
    if (status == NULL || fgets(line, sizeof line, status) == NULL) abort();
  } while (strncmp(line, field, strlen(field)) != 0);
  fclose(status);
  return strtol(line + strlen(field), NULL, 10);
}

int main(int argc, char** argv) {
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const long own = kilobytes(getpid(), "RssAnon:");
  MPI_Finalize();
  printf("size %d\nrank %ld ms %ld kB\n", size, cpu_ms(getpid()), own);
  printf("agent %ld ms %ld kB\n", cpu_ms(getppid()), kilobytes(getppid(), "VmHWM:"));
  return 0;
}
