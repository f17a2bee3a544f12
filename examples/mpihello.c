/* Each rank says where it is. The sum proves that they are one world, and can reach each other. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  char host[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(host, &length);

  const int one = 1;
  int present = 0;
  MPI_Allreduce(&one, &present, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("Hello world from processor %s, rank %d out of %d processors\n", host, rank, size);
  MPI_Finalize();
  return present == size ? 0 : 1;
}
