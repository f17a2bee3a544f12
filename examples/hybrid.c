/* MPI with OpenMP inside each rank: says how many threads each rank has, and which CPUs they may run on.
   Build it with: mpicc -fopenmp hybrid.c -o hybrid */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char host[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(host, &length);

  int threads = 0;
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
#pragma omp parallel
  {
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
#pragma omp critical
    {
      ++threads;
      CPU_OR(&cpus, &cpus, &own);
    }
  }

  printf("rank %d on %s: %d threads on CPUs", rank, host, threads);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) printf(" %d", cpu);
  }
  printf("\n");
  MPI_Finalize();
  return 0;
}
