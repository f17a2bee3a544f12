/* threads openmp             how many threads a parallel region gets
   threads count              what the C library says of the CPUs: sysconf, then get_nprocs
   threads hog COUNT SECONDS  so many threads spin until that much time has passed; then its CPUs and CPU seconds */
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

static double deadline;

static void* spin(void* unused) {
  while (omp_get_wtime() < deadline) continue;
  return unused;
}

static void hog(int count, double seconds) {
  deadline = omp_get_wtime() + seconds;
  pthread_t threads[count];
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, spin, NULL);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) printf("%d ", cpu);
  }
  printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "hog") == 0) {
    hog(atoi(argv[2]), atof(argv[3]));
  } else if (argc == 2 && strcmp(argv[1], "count") == 0) {
    printf("%ld %d\n", sysconf(_SC_NPROCESSORS_ONLN), get_nprocs());
  } else {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads = 1;
    printf("%d\n", threads);
  }
  return 0;
}
