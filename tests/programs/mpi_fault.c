/* mpi_fault FAULT RANK GATE: the ranks keep talking until the file GATE exists, and then RANK commits FAULT.
   FAULT is none, crash, abort, exit, no-finalize, no-init, or late: waiting for the gate before MPI_Init. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { kPauseMicroseconds = 2000, kIdleMicroseconds = 50000 };

static void say_signal(int number) {
  const char* line = number == SIGUSR1 ? "got USR1\n" : "got USR2\n";
  if (write(STDOUT_FILENO, line, strlen(line)) < 0) _exit(99);
}

static void say_last_words(const char* host) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  fprintf(stderr, "last words on %s at %ld.%09ld\n", host, (long)now.tv_sec, now.tv_nsec);
}

/* A blocking call would spin, and tests run many of these at once. */
static int true_for_all(int mine) {
  int all = 0;
  int done = 0;
  MPI_Request request;
  MPI_Iallreduce(&mine, &all, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD, &request);
  while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) usleep(kPauseMicroseconds);
  return all;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const char* own_rank = getenv("MUSTER_RANK");
  const char* fault = own_rank != NULL && strcmp(own_rank, argv[2]) == 0 ? argv[1] : "none";
  const char* gate = argv[3];
  char host[256];
  gethostname(host, sizeof host);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setvbuf(stdout, NULL, _IOLBF, 0);
  signal(SIGUSR1, say_signal);
  signal(SIGUSR2, say_signal);

  if (strcmp(fault, "no-init") == 0) {
    say_last_words(host);
    return 0;
  }
  if (strcmp(fault, "late") == 0) {
    printf("late on %s\n", host);
    while (access(gate, F_OK) != 0) usleep(kIdleMicroseconds);
    fault = "none";
  }

  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  printf("ready %d %s %d\n", rank, host, (int)getpid());
  while (!true_for_all(access(gate, F_OK) == 0)) usleep(kIdleMicroseconds);

  if (strcmp(fault, "none") != 0) say_last_words(host);
  if (strcmp(fault, "crash") == 0) raise(SIGSEGV), raise(SIGSEGV); /* Libraries catch the first, to print a trace. */
  if (strcmp(fault, "abort") == 0) {
    MPI_Abort(MPI_COMM_WORLD, 7);
    pause(); /* In MPICH 5 it returns. */
  }
  if (strcmp(fault, "exit") == 0) return 3;
  if (strcmp(fault, "no-finalize") == 0) return 0;
  true_for_all(1);
  printf("done %d\n", rank);
  return MPI_Finalize();
}
