// Asks in every way which functions its libraries have.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

extern void large_bcast(void) __asm__("MPI_Bcast_c") __attribute__((weak));
extern void exchange(void) __asm__("PMPI_Isendrecv") __attribute__((weak));
extern void fortran_send(void) __asm__("mpi_send_") __attribute__((weak));
void (*volatile stored)(void) = exchange;

static void look(void) {
  const char *names[] = {"MPI_Send",      "MPI_Send_c",          "MPI_Comm_idup_with_info", "mpi_init_",
                         "mpi_recv_f08_", "ucp_worker_progress", "hpd_recorder"};
  printf("weak: %d %d %d %d; found:", !!large_bcast, !!exchange, !!fortran_send, !!stored);
  for (int i = 0; i < sizeof names / sizeof *names; i++)
    printf(" %d", !!dlsym(RTLD_DEFAULT, names[i]));
  puts("");
}

int main(int argc, char **argv) {
  printf("earlier error: %d\n", !!dlerror());
  look();
  MPI_Init(&argc, &argv);
  look();
  return MPI_Finalize();
}
