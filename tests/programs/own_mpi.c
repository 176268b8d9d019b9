// An MPI of no known family with LIBRARY, a program that uses it with PROGRAM, and with both a static link.
#include <unistd.h>

int MPI_Init(int *argc, char ***argv);

#ifdef LIBRARY
int PMPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Init(int *argc, char ***argv) { return 0; }
#endif

#ifdef PROGRAM
int main(int argc, char **argv) { return MPI_Init(&argc, &argv) + sleep(1); }
#endif
