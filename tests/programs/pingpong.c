/* pingpong BYTES ROUNDS   Ranks pair off and pass a message to and fro. Rank 0 prints the one-way microseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void play(char* message, int bytes, int rounds, int rank) {
  for (int round = 0; round < rounds; ++round) {
    if (rank % 2 == 0) MPI_Send(message, bytes, MPI_CHAR, rank ^ 1, 0, MPI_COMM_WORLD);
    MPI_Recv(message, bytes, MPI_CHAR, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank % 2 == 1) MPI_Send(message, bytes, MPI_CHAR, rank ^ 1, 0, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int bytes = atoi(argv[1]), rounds = atoi(argv[2]);
  char* message = calloc(bytes, 1);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  play(message, bytes, rounds / 10 + 1, rank);
  const double start = MPI_Wtime();
  play(message, bytes, rounds, rank);
  if (rank == 0) printf("%f\n", (MPI_Wtime() - start) * 1e6 / rounds / 2);
  free(message);
  return MPI_Finalize();
}
