// Reads into the iovec itself, as UCX does to test its access. What arrives looks like a longer copy that was cut short.
#define _GNU_SOURCE
#include <sys/uio.h>
#include <unistd.h>

static char bystander[64];

int main(void) {
    static char source[64] = {[16 ... 63] = 1};
    struct iovec both = {bystander, sizeof bystander}, local = {&local, sizeof local}, remote = {source, sizeof source};
    *(struct iovec *)source = both;
    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) != sizeof local || bystander[16] != 0;
}
