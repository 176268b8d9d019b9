/* Heap faults that a plain run mostly survives, on every rank but 0. Usage: heap_faults CASE. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define IS(name) (rank > 0 && !strcmp(argv[1], name))
#define MANY 50000

struct node {
  struct node *next;
  double value;
};

static volatile double sink;
static int rank, table[8];
static void *kept[MANY];
static char *held;

static void *block(size_t bytes) {
  return malloc(bytes); /* @allocate */
}

static void *in_thread(void *cells) {
  ((double *)cells)[100] = 1; /* @thread */
  return NULL;
}

static struct node *list(int length) {
  struct node *first = NULL;
  while (length--) {
    struct node *node = malloc(sizeof *node); /* @node */
    *node = (struct node){first, 1};
    first = node;
  }
  return first;
}

static void lose(void) {
  for (int i = 0; i < 10; i++) sink = list(10)->value;
}

/* No copy of a lost pointer must be left in a dead frame. */
static void wipe_stack(void) {
  volatile char area[1 << 16];
  for (size_t i = 0; i < sizeof area; i++) area[i] = 0;
}

/* A block from a line that has used up its guard pages. */
static double *unguarded(void) {
  for (int i = 0; i < MANY; i++) kept[i] = calloc(4, sizeof(double)); /* @many */
  int last = MANY - 3;
  while ((size_t)kept[last] % 4096 == 4096 - 32) last--;
  return kept[last];
}

/* Rank 0 or 1, whichever is not `receives`, sends more than rank 1's buffer holds. */
static void pass_large(int receives) {
  double *buffer = kept[0] = calloc((1 << 20) - 2 * rank, sizeof *buffer);                    /* @inbox */
  if (receives) MPI_Recv(buffer, 1 << 20, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @receive */
  else MPI_Send(buffer, 1 << 20, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);                       /* @send_large */
}

/* What follows a block's guard is not known, so this takes the page away. */
static char *unmapped(char *address) {
  munmap(address - (size_t)address % getpagesize(), 1);
  return address;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *cells = block(100 * sizeof *cells), *odd = block(101 * sizeof *odd), *other;
  for (int i = 0; i < 100; i++) cells[i] = odd[i] = i;
  if (IS("write")) cells[100] = 1;             /* @write */
  if (IS("read")) sink = cells[100];           /* @read */
  if (IS("write_before")) cells[-1] = 0;       /* @write_before */
  if (IS("read_before")) sink = cells[-1] + 1; /* @read_before */
  if (IS("write_odd")) odd[101] = 1;           /* @write_odd */
  if (IS("read_odd")) sink = odd[101] * 2; /* @read_odd */
  if (IS("unset")) sink = odd[100] * 2;    /* @unset */
  if (IS("unset_float")) sink = ((float *)(kept[0] = block(400)))[50] * 2.0f; /* @unset_float */
  if (IS("unset_large")) sink = ((double *)(kept[0] = block(8 << 20)))[500000] + 1; /* @unset_large */
  if (IS("read_bytes")) sink = ((char *)odd)[808];               /* @read_bytes */
  if (IS("unset_integer") && ((long *)odd)[100] > 0) puts("set"); /* @unset_integer */
  if (IS("stack_array")) sink = (double[2]){0}[rank + 1];         /* @stack_array */
  if (IS("global_array")) sink = table[rank + 7];                 /* @global_array */
  if (IS("copy")) memcpy(cells, odd, 808 + (size_t)!rank); /* @copy */
  if (IS("string")) strcpy(kept[0] = block(strlen(argv[1])), argv[1]);
  if (IS("send")) MPI_Sendrecv(odd, 101, MPI_DOUBLE, 0, 0, cells, 101, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); /* @send */
  if (!strcmp(argv[1], "receive") && rank < 2) pass_large(rank == 1);
  if (!strcmp(argv[1], "send_large") && rank < 2) pass_large(rank == 0);
  if (IS("huge")) ((char *)(kept[0] = block(1L << 32)))[1L << 32] = 1; /* @huge */
  if (IS("aligned")) ((char *)(kept[0] = aligned_alloc(4096, 8192)))[8192] = 1; /* @aligned */
  if (IS("loop"))
    for (int i = 0; i < 400; i++) cells[i] = 0; /* @loop */
  if (IS("by_rank")) ((char *)(kept[0] = block(16 * rank)))[16 * rank] = 0; /* @by_rank */
  if (IS("two")) {
    cells[100] = 7;    /* @first_of_two */
    sink = cells[100]; /* @second_of_two */
    printf("kept %g\n", sink);
  }
  if (IS("thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, cells);
    pthread_join(thread, NULL);
  }
  if (IS("moved")) {
    other = block(80);
    kept[0] = realloc(other, 160); /* @realloc */
    other[0] = 1;                  /* @moved */
  }
  if (IS("walk"))
    for (struct node *node = list(5); node; node = node->next) /* @walk */
      free(node);                                              /* @walk_free */
  if (IS("inside")) free(cells + 1);  /* @inside */
  if (IS("stack")) free(&other);      /* @stack */
  if (IS("global")) free(table + 4);  /* @global */
  if (IS("leak")) lose(), wipe_stack();
  if (IS("hot_write")) unguarded()[4] = 1; /* @hot_write */
  if (IS("hot_run")) memset(unguarded(), 0, 120);
  if (IS("hot_freed")) free(other = unguarded()), other[1] = 1; /* @hot_freed */
  if (IS("mpi") || IS("mpi_freed") || IS("mpi_free")) {
    MPI_Alloc_mem(800, MPI_INFO_NULL, &other); /* @alloc_mem */
    if (IS("mpi")) other[100] = 1;             /* @mpi */
    if (IS("mpi_free")) free(other);           /* @mpi_free */
    else MPI_Free_mem(other);                  /* @free_mem */
    if (IS("mpi_freed")) other[0] = 1;         /* @mpi_freed */
  }
  if (IS("wild")) *unmapped((char *)block(64 << 20) + (64 << 20) + 500000) = 1;    /* @wild */
  if (IS("abort")) odd[101] = 1, abort();
  if (IS("null")) *(volatile int *)kept[0] = 1;                                   /* @null */
  if (IS("unset_pointer")) sink = ((struct node *)block(16))->next->value;        /* @unset_pointer */
  held = block(rank == 3 ? 8000000 : 8000); /* @held */
  free(odd);                                   /* @free_odd */
  free(cells);                                 /* @free */
  if (IS("freed")) sink = cells[50];           /* @freed */
  if (IS("twice")) free(cells);                /* @twice */
  MPI_Finalize();                              /* @finalize */
  if (IS("late")) held[-1] = 0;
  puts("done");
  return 0;
}
