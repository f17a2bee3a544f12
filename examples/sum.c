/* sum INPUT OUTPUT: every rank adds up its share of a file's numbers, and rank 0 writes the total. */
#include <mpi.h>
#include <stdio.h>

static FILE* open_or_abort(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  if (file == NULL) {
    perror(path);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return file;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: sum INPUT OUTPUT\n", stderr);
    return 2;
  }
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  FILE* input = open_or_abort(argv[1], "r");
  long share = 0;
  for (long index = 0, number = 0; fscanf(input, "%ld", &number) == 1; ++index) {
    if (index % size == rank) share += number;
  }
  fclose(input);
  printf("rank %d has %ld\n", rank, share);

  long total = 0;
  MPI_Reduce(&share, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    FILE* output = open_or_abort(argv[2], "w");
    fprintf(output, "%ld\n", total);
    fclose(output);
  }
  return MPI_Finalize();
}
