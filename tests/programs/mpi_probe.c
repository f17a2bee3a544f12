/* Uses one part of MPI, named by its first argument, and prints what each rank saw. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;
static int size;
static char host[MPI_MAX_PROCESSOR_NAME];

static void layout(void) {
  MPI_Comm shared;
  int shared_size = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
  MPI_Comm_size(shared, &shared_size);
  int left = -1;
  MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  printf("rank %d size %d host %s shared %d left %d\n", rank, size, host, shared_size, left);
  MPI_Comm_free(&shared);
}

static int attribute(int key) {
  int* value = NULL;
  int present = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &present);
  return present ? *value : -1;
}

/* Parents and children count themselves together. */
static void count_both_sides(const char* role, MPI_Comm other_side, int is_second) {
  MPI_Comm all;
  const int one = 1;
  int total = 0;
  MPI_Intercomm_merge(other_side, is_second, &all);
  MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, all);
  printf("%s %d of %d on %s sees %d\n", role, rank, size, host, total);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&other_side);
}

static void spawn(char* program, int count) {
  char* arguments[] = {"child", NULL};
  MPI_Comm children;
  MPI_Comm_spawn(program, arguments, count, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  count_both_sides("parent", children, 0);
}

/* Rank 0 serves, and rank 1 finds it by name. */
static void serve_by_name(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm other_side;
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("probe", MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other_side);
    MPI_Unpublish_name("probe", MPI_INFO_NULL, port);
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Lookup_name("probe", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other_side);
  }
  count_both_sides(rank == 0 ? "server" : "client", other_side, rank);
}

static void names_only(void) {
  char port[MPI_MAX_PORT_NAME] = "somewhere";
  if (rank == 0) MPI_Publish_name("probe", MPI_INFO_NULL, port);
  MPI_Barrier(MPI_COMM_WORLD);
  port[0] = '\0';
  MPI_Lookup_name("probe", MPI_INFO_NULL, port);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  char unknown[MPI_MAX_PORT_NAME];
  const int found_unknown = MPI_Lookup_name("nobody", MPI_INFO_NULL, unknown) == MPI_SUCCESS;
  printf("rank %d found %s, unknown %d\n", rank, port, found_unknown);
}

#ifdef MPI_SESSION_NULL
static int use_session(int make_communicator) {
  MPI_Session session;
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Group_rank(group, &rank);
  MPI_Group_size(group, &size);
  if (make_communicator) {
    MPI_Comm all;
    const int one = 1;
    MPI_Comm_create_from_group(group, "probe", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, all);
    MPI_Comm_free(&all);
  }
  printf("session rank %d of %d\n", rank, size);
  MPI_Group_free(&group);
  return MPI_Session_finalize(&session);
}
#endif

int main(int argc, char** argv) {
  const char* part = argc > 1 ? argv[1] : "";
#ifdef MPI_SESSION_NULL
  if (strncmp(part, "session", strlen("session")) == 0) return use_session(strcmp(part, "session-comm") == 0);
#endif
  int length = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_processor_name(host, &length);
  if (strcmp(part, "layout") == 0) {
    layout();
  } else if (strcmp(part, "attributes") == 0) {
    printf("rank %d of %d program %d universe %d\n", rank, size, attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
  } else if (strcmp(part, "spawn") == 0 && argc > 2) {
    spawn(argc > 3 ? argv[3] : argv[0], (int)strtol(argv[2], NULL, 10));
  } else if (strcmp(part, "child") == 0) {
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    count_both_sides("child", parents, 1);
  } else if (strcmp(part, "connect") == 0) {
    serve_by_name();
  } else if (strcmp(part, "names") == 0) {
    names_only();
  } else {
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  return MPI_Finalize();
}
