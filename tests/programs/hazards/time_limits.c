#include "../time_limits.h"

double watched[100];

int main(void) { wait_out_each_limit(); }
