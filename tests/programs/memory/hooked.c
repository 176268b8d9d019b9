/* Has UCX watch the allocator, as it does for pinned memory, and then overruns a block. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucm/api/ucm.h>

static char *volatile watched;
static volatile int was_told;

static void on_unmapped(ucm_event_type_t type, ucm_event_t *event, void *unused) {
  char *start = event->vm_unmapped.address;
  was_told |= start <= watched && watched < start + event->vm_unmapped.size;
}

int main(void) {
  if (ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 1000, on_unmapped, NULL) != UCS_OK) return 2;
  char *large = memset(malloc(8 << 20), 1, 8 << 20), *small = malloc(800); /* @allocate */
  watched = large + (4 << 20);
  free(large);
  small[800] = 1; /* @write */
  free(small);
  printf("told=%d\n", was_told);
  return 0;
}
